package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/peer"
	"caudal/internal/record"
)

// Fetch 4 to 18. Every caller is a consumer, so what only followers send (replica
// ids, directories, their high watermarks) is not used.
const (
	firstFetchLogStart     = 5
	firstFetchStorageError = 6
	firstFetchSession      = 7  // KIP-227
	firstFetchReadReplica  = 11 // KIP-392
	firstFetchTopicID      = 13 // KIP-516
	firstFetchEndpoints    = 16 // KIP-951

	readCommitted = 1
)

// A fetch is one request being answered.
type fetch struct {
	*kmsg.FetchRequest
	client  *client
	reading *peer.Fetch // has a read for each partition of the session, in its order
	hints   leaderHints
}

func answerFetch(c *client, call *call) error {
	f := fetch{FetchRequest: call.request.(*kmsg.FetchRequest), client: c, reading: &call.reading}
	named := 0
	for _, t := range f.Topics {
		named += len(t.Partitions)
	}
	if named > maxRequestPartitions {
		return errTooManyParts
	}
	sessions := &c.server.sessions
	session, err := sessions.open(f.FetchRequest, c.session.Identity(), c.server.now())
	if err != nil {
		return f.send(call, noFetchSession, err)
	}
	// The session has all that is still needed, so the worst case of decoding is over.
	f.Topics, f.ForgottenTopics, f.UnknownTags, call.body = nil, nil, kmsg.Tags{}, nil
	call.keepCharged(3 * session.bytes) // twice as much again for the reads and the reply
	reads := takeReads(len(session.parts))
	defer returnReads(reads)
	call.reading = peer.Fetch{
		Reads: *reads, MaxBytes: min(int(f.MaxBytes), maxFetchBytes), MinBytes: int(f.MinBytes),
		// Only partitions that exist are waited for, which bounds what a wait holds.
		Wait: min(time.Duration(f.MaxWaitMillis)*time.Millisecond, maxFetchWait), Rack: f.Rack, Lease: (*fetchLease)(call),
		Uncommitted: f.IsolationLevel != readCommitted,
	}
	for i, part := range session.parts {
		f.reading.Reads[i] = peer.Read{Topic: part.topic, Partition: part.index, Want: part.Want}
	}
	c.session.Fetch(c.ctx, f.reading)
	f.reading.Reads = session.report(f.reading.Reads)
	return f.send(call, sessions.release(session, c.server.now()), nil)
}

// A consumer at the end of its partitions asks a thousand times a second, and its reads are most of what that allocates.
var spareReads = sync.Pool{New: func() any { return new([]peer.Read) }}

func takeReads(count int) *[]peer.Read {
	reads := spareReads.Get().(*[]peer.Read)
	*reads = slices.Grow((*reads)[:0], count)[:count]
	return reads
}

func returnReads(reads *[]peer.Read) {
	const largestKept = 4096
	if clear(*reads); cap(*reads) <= largestKept {
		spareReads.Put(reads)
	}
}

// fetchLease is a call's share of the budget, as the router sees it.
type fetchLease call

func (l *fetchLease) Grow(_ context.Context, n int) error { return (*call)(l).charge(n) }

func (l *fetchLease) Shrink(keep int) {
	if keep == 0 {
		(*call)(l).refund()
	} else {
		(*call)(l).keepCharged(keep)
	}
}

// bounds are a log's offsets as the reply states them.
type bounds struct{ start, stable, end record.Offset }

func boundsOf(r *peer.Read) bounds {
	if r.Err != nil {
		return bounds{-1, -1, -1}
	}
	return bounds{r.Status.Start, r.Status.Stable, r.Status.End}
}
