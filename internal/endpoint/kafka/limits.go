package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/group"
)

// Sizes of requests. A larger one closes the connection before its body is read.
const (
	maxProduceBytes = 100 << 20 // Kafka's socket.request.max.bytes
	maxListingBytes = 4 << 20   // requests that list a client's partitions
	maxRequestBytes = 1 << 20   // all others
	maxLoginBytes   = 16 << 10  // before authentication; it has room for oidc.MaxToken

	// maxMembershipBytes leaves room for member ids around the most that a group may store.
	maxMembershipBytes = group.MaxGroupBytes + maxRequestBytes

	// smallRequestBytes is what a connection may have in flight without drawing
	// on the budget, so heartbeats and lone events pass however full it is.
	smallRequestBytes = 8 << 10

	// decodeFactor is the most that kmsg allocates for each byte of a request, and
	// taggedDecodeFactor the same with an unknown tag in every entry.
	decodeFactor       = 40
	taggedDecodeFactor = 100
)

// Counts. Package socket bounds connections.
const (
	maxPipelineDepth     = 64      // requests read and not yet answered, per connection
	maxRequestPartitions = 100_000 // named by one Produce or Fetch
	maxFetchBytes        = 55 << 20
	maxFetchSessions     = 20_000
	maxFetchSessionBytes = 32 << 20 // all sessions together
)

// Times. The watchdog enforces those of connections to within a second.
const (
	loginTimeout = 10 * time.Second // from connecting, with the TLS handshake
	idleTimeout  = 10 * time.Minute
	readTimeout  = 30 * time.Second // for a request once begun, or for each progressBytes of it
	// A Java consumer reads its socket only while it polls, and may pause this long.
	writeTimeout = 5 * time.Minute
	// urgentTimeout replaces the last two for a connection that holds memory
	// while others wait for some.
	urgentTimeout = 5 * time.Second
	progressBytes = 1 << 20

	maxFetchWait         = time.Minute
	fetchSessionEviction = 2 * time.Minute // unused for this long, a session gives way to a new one
	acceptRetryDelay     = 100 * time.Millisecond
)

func requestLimit(key kmsg.Key) int {
	switch key {
	case kmsg.Produce:
		return maxProduceBytes
	case kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.OffsetCommit, kmsg.OffsetFetch,
		kmsg.TxnOffsetCommit, kmsg.AddPartitionsToTxn:
		return maxListingBytes
	case kmsg.JoinGroup, kmsg.SyncGroup:
		return maxMembershipBytes
	default:
		return maxRequestBytes
	}
}
