package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/coordinator/txn"
)

// writeTxnMarkers serves WriteTxnMarkers 0 and 1, for operators. Kafka's
// coordinators use it too, but Caudal's do not, so nobody may commit with it.
func writeTxnMarkers(ctx context.Context, c *client, req *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, m := range req.Markers {
		marker := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		for _, t := range m.Topics {
			topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				var err error = kerr.ClusterAuthorizationFailed
				if !m.Committed {
					at := broker.TopicPartition{Topic: t.Topic, Partition: index}
					err = c.session.AbortTransaction(ctx, at, txn.Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch})
				}
				topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{
					Partition: index, ErrorCode: errorCode(err),
				})
			}
			marker.Topics = append(marker.Topics, topic)
		}
		resp.Markers = append(resp.Markers, marker)
	}
	return resp
}
