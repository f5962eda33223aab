package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/txn"
)

// endTxn serves EndTxn 0 to 5. Version 5 is KIP-890's second version, and gives
// the producer a new epoch.
func endTxn(ctx context.Context, c *client, req *kmsg.EndTxnRequest) kmsg.Response {
	next, err := c.session.EndTransaction(ctx, req.TransactionalID, txn.EndRequest{
		Producer: txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, Commit: req.Commit, NewEpoch: req.Version >= 5,
	})
	if err != nil {
		next = txn.NoProducer
	}
	return &kmsg.EndTxnResponse{ErrorCode: coordinatorCode(err, req.Version >= 2), ProducerID: next.ID, ProducerEpoch: next.Epoch}
}
