package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// describeTransactions serves DescribeTransactions 0 (KIP-664). Kafka lists a
// transaction's groups as partitions of __consumer_offsets, which Caudal lacks.
func describeTransactions(ctx context.Context, c *client, req *kmsg.DescribeTransactionsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	first := firstTimes[string]()
	for _, name := range req.TransactionalIDs {
		if !first(name) {
			continue
		}
		t, partitions, err := c.session.DescribeTransaction(ctx, name)
		answer := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: name, ErrorCode: errorCode(err)}
		if err == nil {
			answer.State, answer.TimeoutMillis, answer.StartTimestamp = t.State.String(), int32(t.Timeout.Milliseconds()), t.Started
			answer.ProducerID, answer.ProducerEpoch = t.Producer.ID, t.Producer.Epoch
		}
		for i, p := range partitions {
			if i == 0 || p.Topic != partitions[i-1].Topic {
				answer.Topics = append(answer.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: p.Topic})
			}
			topic := &answer.Topics[len(answer.Topics)-1]
			topic.Partitions = append(topic.Partitions, p.Partition)
		}
		resp.TransactionStates = append(resp.TransactionStates, answer)
	}
	return resp
}
