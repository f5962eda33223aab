package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/record"
)

// initProducerID serves InitProducerId 0 to 5 for idempotent producers. One that
// sends its present id and epoch (KIP-360) gets a new id at epoch 0, as in Kafka:
// without a transactional id, clients raise their epochs by themselves.
func initProducerID(ctx context.Context, c *client, req *kmsg.InitProducerIDRequest) kmsg.Response {
	resp := kmsg.NewPtrInitProducerIDResponse()
	resp.ProducerID, resp.ProducerEpoch = record.NoProducer, -1
	switch {
	case req.TransactionalID != nil && *req.TransactionalID == "",
		(req.ProducerID == record.NoProducer) != (req.ProducerEpoch == -1):
		resp.ErrorCode = kerr.InvalidRequest.Code
	case req.TransactionalID != nil:
		resp.ErrorCode = errorCode(broker.ErrNoTransactions)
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
