package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

// Fetch 4 to 18. Every caller is a consumer, so what only followers send (replica
// ids, directories, their high watermarks) is not used. Both isolation levels
// read the same events, since every stored event is committed.
const (
	firstFetchLogStart     = 5
	firstFetchStorageError = 6
	firstFetchSession      = 7  // KIP-227
	firstFetchReadReplica  = 11 // KIP-392
	firstFetchTopicID      = 13 // KIP-516

	readCommitted = 1
)

// A fetch is one request being answered.
type fetch struct {
	*kmsg.FetchRequest
	client  *client
	results []fetchResult // one for each partition of the session, in its order
}

type fetchResult struct {
	*fetchPart
	log    broker.Log
	span   segment.Span
	status partition.Status
	err    error

	// Where the log parts from the history that the client knows (KIP-595).
	diverged      bool
	divergedEpoch record.Epoch
	divergedEnd   record.Offset
}

func answerFetch(c *client, call *call) error {
	f := fetch{FetchRequest: call.request.(*kmsg.FetchRequest), client: c}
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
	call.keepCharged(2 * session.bytes) // as much again for the results and the reply
	f.results = make([]fetchResult, len(session.parts))
	for i, part := range session.parts {
		f.results[i].fetchPart = part
	}
	if !f.read() && f.MaxWaitMillis > 0 {
		// What it waits for may need the memory. Only partitions that exist
		// are waited for, which bounds what it holds.
		call.refund()
		f.poll()
	}
	f.results = session.report(f.results)
	return f.send(call, sessions.release(session, c.server.now()), nil)
}

// poll reads after each commit until there is enough, or no time or client left.
func (f *fetch) poll() {
	changed := make(chan struct{}, 1)
	watched := make([]broker.Log, len(f.results))
	for i := range f.results {
		watched[i] = f.results[i].log
		watched[i].Watch(changed)
	}
	defer func() {
		for _, log := range watched {
			log.Unwatch(changed)
		}
	}()
	timer := time.NewTimer(min(time.Duration(f.MaxWaitMillis)*time.Millisecond, maxFetchWait))
	defer timer.Stop()
	// The first read here finds what was committed before the watches were set.
	for !f.read() {
		select {
		case <-changed:
		case <-timer.C:
			return
		case <-f.client.ctx.Done():
			return
		}
	}
}

// read fills the results afresh, and reports whether they are worth sending now.
func (f *fetch) read() bool {
	room := min(int(f.MaxBytes), maxFetchBytes)
	total, urgent := 0, len(f.results) == 0
	for i := range f.results {
		r := &f.results[i]
		*r = fetchResult{fetchPart: r.fetchPart}
		// The first batch goes out whatever its size, or its reader would be stuck (KIP-74).
		r.err = r.read(f.client.session, max(min(int(r.maxBytes), room-total), 0), total == 0)
		if r.err != nil {
			f.client.logReadFault(r.topicPartition, r.err)
		}
		total += r.span.Len()
		// Waiting cannot add to a span that a size limit or a segment's end cut short.
		cutShort := r.span.Len() > 0 && r.span.End() < r.status.End
		urgent = urgent || r.err != nil || r.diverged || cutShort
	}
	return urgent || total >= int(f.MinBytes)
}

func (r *fetchResult) read(session *broker.Session, maxBytes int, atLeastOne bool) (err error) {
	if r.log, err = session.Log(r.topic, r.index, r.leaderEpoch); err != nil {
		return err
	}
	if r.lastEpoch >= 0 {
		epoch, end := r.log.EndOfEpoch(r.lastEpoch)
		r.status = r.log.Status()
		if end < 0 || r.offset < r.status.Start {
			return kerr.OffsetOutOfRange
		}
		if epoch < r.lastEpoch || end < r.offset {
			r.diverged, r.divergedEpoch, r.divergedEnd = true, epoch, end
			return nil
		}
	}
	span, status, err := r.log.Read(r.offset, maxBytes, atLeastOne)
	if err == nil {
		r.span, r.status = span, status
	}
	return err
}

// bounds are the log's start and end as the reply states them.
func (r *fetchResult) bounds() (start, end record.Offset) {
	if r.err != nil {
		return -1, -1
	}
	return r.status.Start, r.status.End
}
