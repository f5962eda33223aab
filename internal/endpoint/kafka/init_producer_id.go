package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/txn"
	"caudal/internal/record"
)

// initProducerID serves InitProducerId 0 to 5. Without a transactional id, a producer
// that sends its present id and epoch (KIP-360) gets a new id at epoch 0, as in
// Kafka: such clients raise their epochs by themselves.
func initProducerID(ctx context.Context, c *client, req *kmsg.InitProducerIDRequest) kmsg.Response {
	resp := kmsg.NewPtrInitProducerIDResponse()
	resp.ProducerID, resp.ProducerEpoch = record.NoProducer, -1
	switch {
	case (req.ProducerID == record.NoProducer) != (req.ProducerEpoch == -1):
		resp.ErrorCode = kerr.InvalidRequest.Code
	case req.TransactionalID != nil:
		p, err := c.session.InitProducer(ctx, *req.TransactionalID, txn.InitRequest{
			Timeout: time.Duration(req.TransactionTimeoutMillis) * time.Millisecond,
			Current: txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch},
		})
		if resp.ErrorCode = coordinatorCode(err, req.Version >= 4); err == nil {
			resp.ProducerID, resp.ProducerEpoch = p.ID, p.Epoch
		}
	default:
		id, err := c.session.NewProducerID(ctx)
		if resp.ErrorCode = errorCode(err); err == nil {
			resp.ProducerID, resp.ProducerEpoch = id, 0
		} else if kerr.IsRetriable(kerr.ErrorForCode(resp.ErrorCode)) {
			// Older Java producers take any other passing error as fatal.
			resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code
		}
	}
	return resp
}
