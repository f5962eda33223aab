package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/partition"
	"caudal/internal/record"
)

// ListOffsets 1 to 11. Both isolation levels give the same answers, since every
// stored event is committed. These timestamps ask for something other than a time.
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

var noPosition = partition.Position{Offset: -1, Timestamp: record.NoTimestamp, Epoch: record.NoEpoch}

// A topicPartition names a partition as a client does.
type topicPartition struct {
	topic broker.TopicRef
	index int32
}

func listOffsets(_ context.Context, c *client, req *kmsg.ListOffsetsRequest) kmsg.Response {
	// Refusing repeats also bounds the searches that one request can ask for.
	mentions := map[topicPartition]int{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			mentions[topicPartition{broker.TopicRef{Name: t.Topic}, p.Partition}]++
		}
	}
	resp := kmsg.NewPtrListOffsetsResponse()
	for _, t := range req.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			id := topicPartition{broker.TopicRef{Name: t.Topic}, p.Partition}
			at, err := noPosition, error(kerr.InvalidRequest)
			if mentions[id] == 1 {
				at, err = c.findOffset(id, record.Epoch(p.CurrentLeaderEpoch), p.Timestamp, req.Version)
			}
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: errorCode(err),
				Offset: int64(at.Offset), Timestamp: at.Timestamp, LeaderEpoch: int32(at.Epoch),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (c *client) findOffset(id topicPartition, epoch record.Epoch, timestamp int64, version int16) (partition.Position, error) {
	if first, known := firstVersionWith[timestamp]; timestamp < 0 && (!known || version < first) {
		return noPosition, kerr.UnsupportedVersion
	}
	log, err := c.session.Offsets(id.topic, id.index, epoch)
	if err != nil {
		return noPosition, err
	}
	at, found := noPosition, true
	switch status := log.Status(); timestamp {
	case latestOffset:
		at.Offset, at.Epoch = status.End, status.Epoch
	case earliestOffset, earliestLocalOffset:
		at.Offset, at.Epoch = status.Start, log.EpochAt(status.Start)
	case latestTieredOffset, earliestNotUploaded: // nothing is tiered
	case newestRecord:
		at, found, err = log.Newest()
	default:
		at, found, err = log.OffsetAt(timestamp)
	}
	if err != nil || !found {
		c.logReadFault(id, err)
		return noPosition, err
	}
	return at, nil
}
