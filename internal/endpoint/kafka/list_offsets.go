package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// ListOffsets 1 to 11. These timestamps ask for something other than a time.
const (
	latestOffset        = -1
	earliestOffset      = -2
	newestRecord        = -3 // KIP-734
	earliestLocalOffset = -4 // KIP-405
	latestTieredOffset  = -5 // KIP-1005
	earliestNotUploaded = -6 // KIP-1023
)

var firstVersionWith = map[int64]int16{
	latestOffset: 1, earliestOffset: 1, newestRecord: 7,
	earliestLocalOffset: 8, latestTieredOffset: 9, earliestNotUploaded: 11,
}

var questions = map[int64]peer.Ask{
	latestOffset: peer.AskEnd, earliestOffset: peer.AskStart, newestRecord: peer.AskNewest,
	earliestLocalOffset: peer.AskStart, latestTieredOffset: peer.AskSize, earliestNotUploaded: peer.AskSize, // nothing is tiered
}

// A topicPartition names a partition as a client does.
type topicPartition struct {
	topic broker.TopicRef
	index int32
}

func listOffsets(ctx context.Context, c *client, req *kmsg.ListOffsetsRequest) kmsg.Response {
	// Refusing repeats also bounds the searches that one request can ask for.
	mentions := map[topicPartition]int{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			mentions[topicPartition{broker.TopicRef{Name: t.Topic}, p.Partition}]++
		}
	}
	resp := kmsg.NewPtrListOffsetsResponse()
	var queries []peer.Query
	var answers []*kmsg.ListOffsetsResponseTopicPartition // one for each query
	for _, t := range req.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: make([]kmsg.ListOffsetsResponseTopicPartition, len(t.Partitions))}
		for i, p := range t.Partitions {
			answer := &topic.Partitions[i]
			*answer = kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: -1, Timestamp: -1, LeaderEpoch: -1}
			q := peer.Query{
				Topic: broker.TopicRef{Name: t.Topic}, Partition: p.Partition, Epoch: record.Epoch(p.CurrentLeaderEpoch),
				Ask: peer.AskTime, Timestamp: p.Timestamp,
			}
			if p.Timestamp < 0 {
				q.Ask = questions[p.Timestamp]
			}
			switch first, known := firstVersionWith[p.Timestamp]; {
			case mentions[topicPartition{q.Topic, q.Partition}] > 1:
				answer.ErrorCode = kerr.InvalidRequest.Code
			case p.Timestamp < 0 && (!known || req.Version < first):
				answer.ErrorCode = kerr.UnsupportedVersion.Code
			default:
				queries, answers = append(queries, q), append(answers, answer)
			}
		}
		resp.Topics = append(resp.Topics, topic)
	}
	c.session.Lookup(ctx, queries)
	for i, q := range queries {
		c.logReadFault(topicPartition{q.Topic, q.Partition}, q.Err)
		answer, at := answers[i], q.Position
		if req.IsolationLevel == readCommitted {
			at = stablePosition(&q)
		}
		answer.ErrorCode, answer.Offset, answer.Timestamp, answer.LeaderEpoch = errorCode(q.Err), int64(at.Offset), at.Timestamp, c.listener.showsEpoch(at.Epoch)
	}
	return resp
}

// stablePosition is an answer for a reader whose log ends at the stable offset.
func stablePosition(q *peer.Query) partition.Position {
	at := q.Position
	switch {
	case q.Err != nil, q.Ask == peer.AskStart, at.Offset < q.Status.Stable:
	case q.Ask == peer.AskEnd:
		at.Offset = q.Status.Stable
	default:
		at = peer.NoPosition
	}
	return at
}
