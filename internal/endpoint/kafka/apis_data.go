package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage"
)

var dataAPIs = []api{
	// Listed from 0 but served from 3, as in Kafka: librdkafka before 2.11.1
	// compresses only if it sees version 0.
	{key: kmsg.Produce, min: 0, max: 13, answer: answerProduce},
	{key: kmsg.Fetch, min: 4, max: 18, answer: answerFetch},
	serve(1, 11, listOffsets),
	serve(0, 4, offsetForLeaderEpoch),
	serve(0, 5, initProducerID),
	serve(0, 4, apiVersions),
	serve(0, 1, saslHandshake),
	serve(0, 2, saslAuthenticate),
}

var dataErrors = []errorMapping{
	{access.ErrBadCredential, kerr.SaslAuthenticationFailed},
	{access.ErrTopicDenied, kerr.TopicAuthorizationFailed},
	{access.ErrGroupDenied, kerr.GroupAuthorizationFailed},
	{access.ErrClusterDenied, kerr.ClusterAuthorizationFailed},
	{cluster.ErrUnknownTopic, kerr.UnknownTopicOrPartition},
	{cluster.ErrUnknownPartition, kerr.UnknownTopicOrPartition},
	{cluster.ErrUnknownTopicID, kerr.UnknownTopicID},
	{broker.ErrBatchTooLarge, kerr.MessageTooLarge},
	{broker.ErrTimestamp, kerr.InvalidTimestamp},
	{peer.ErrStaleEpoch, kerr.FencedLeaderEpoch},
	{peer.ErrFutureEpoch, kerr.UnknownLeaderEpoch},
	{record.ErrCorrupt, kerr.CorruptMessage},
	{record.ErrInvalid, kerr.InvalidRecord},
	{record.ErrTooLarge, kerr.MessageTooLarge},
	{record.ErrCodec, kerr.UnsupportedCompressionType},
	{partition.ErrOutOfRange, kerr.OffsetOutOfRange},
	{partition.ErrOutOfOrderSequence, kerr.OutOfOrderSequenceNumber},
	{partition.ErrUnknownProducer, kerr.UnknownProducerID},
	{partition.ErrStaleProducerEpoch, kerr.InvalidProducerEpoch},
	{replica.ErrNotEnoughReplicasAfterAppend, kerr.NotEnoughReplicasAfterAppend},
	{replica.ErrNotEnoughReplicas, kerr.NotEnoughReplicas},
	{replica.ErrNotLeader, kerr.NotLeaderForPartition},
	{replica.ErrClosed, kerr.NotLeaderForPartition},
	{context.Canceled, kerr.RequestTimedOut},
	{context.DeadlineExceeded, kerr.RequestTimedOut},
}

func isStorageError(err error) bool {
	return peer.IsDamage(err) || errors.Is(err, storage.ErrDiskFull) || errors.Is(err, storage.ErrFailed)
}

// logErrorCode is errorCode for the versions of Produce and Fetch that may not
// know the storage error. They get another that is also worth a retry.
func logErrorCode(err error, knowsStorageError bool) int16 {
	code := errorCode(err)
	if code == kerr.KafkaStorageError.Code && !knowsStorageError {
		return kerr.NotLeaderForPartition.Code
	}
	return code
}
