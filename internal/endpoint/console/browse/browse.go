// Package browse reads a topic for people: a page of events at a time, in either
// direction, across its partitions, and perhaps only those that match.
//
// Following the cursors gives every committed event once, and each partition's in
// order. Within a page, the partitions are merged by time. A page takes bounded
// work, so one of a search may be empty and still have a successor.
package browse

import (
	"context"
	"errors"
	"fmt"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// The limits of a page. It always gets through one batch, whatever that takes.
const (
	MaxEvents = 500

	maxPageBytes = 4 << 20
	maxWorkBytes = 8 << 20 // read, or expanded
	maxWorkTime  = 2 * time.Second
)

// pages bounds the memory of all that are being read.
var pages = make(chan struct{}, 8)

// Query asks for a page.
type Query struct {
	// Partition is nil for all.
	Partition *int32
	// Forward reads towards the newest event, and otherwise a page goes back in time.
	Forward bool
	// Offset or Time, unless nil, is where to begin. An event that is just there is included.
	Offset *record.Offset
	Time   *time.Time
	// Matches is nil for every event. It borrows the record.
	Matches func(*record.Record) bool
	// Limit is from 1 to MaxEvents.
	Limit int
	// Cursor is the Next of the page before, which had the same query otherwise.
	Cursor string
	// After is the End of any earlier page, and leaves out what the topic held then.
	After string
}

// Page is a query's answer.
type Page struct {
	Events []Event
	// Next is empty once there is no more to read.
	Next, End string
	// Scanned counts the events that were looked at, and that the next page does not look at again.
	Scanned int
	// Unavailable are the partitions that were left out for want of a leader.
	Unavailable []int32
}

// reading is the work on one page.
type reading struct {
	Query
	session *broker.Session
	topic   *cluster.Topic
	page    Page
	// next and ends have an offset for each partition.
	next, ends cursor
	work       int
	deadline   time.Time
}

// Read returns a page of a topic that the session has found.
func Read(ctx context.Context, session *broker.Session, topic *cluster.Topic, q Query) (Page, error) {
	if err := session.Authorize(access.Consume, topic.Name); err != nil {
		return Page{}, err
	}
	select {
	case pages <- struct{}{}:
		defer func() { <-pages }()
	case <-ctx.Done():
		return Page{}, ctx.Err()
	}
	r := &reading{Query: q, session: session, topic: topic}
	walks, err := r.plan(ctx)
	if err != nil {
		return Page{}, err
	}
	r.deadline = time.Now().Add(maxWorkTime)
	for i, w := range walks {
		if i > 0 && r.exhausted() {
			r.next.first = w.partition // or the last partitions would wait for the end of the first
			break
		}
		found, err := w.run(ctx, maxWorkBytes/len(walks))
		if err := r.passOver(w.partition, err); err != nil {
			return Page{}, err
		}
		r.merge(found)
	}
	r.finish(walks)
	return r.page, nil
}

func (r *reading) exhausted() bool { return r.work >= maxWorkBytes || time.Now().After(r.deadline) }

// passOver lets a page do without a partition that has no leader.
func (r *reading) passOver(partition int32, err error) error {
	if errors.Is(err, replica.ErrNotLeader) {
		r.page.Unavailable = append(r.page.Unavailable, partition)
		return nil
	}
	return err
}

// plan has a walk for each partition that has something left to read.
func (r *reading) plan(ctx context.Context) (walks []*walk, err error) {
	if r.next, err = parseCursor(r.Cursor, r.topic); err != nil {
		return nil, err
	}
	if r.ends, err = parseCursor(r.After, r.topic); err != nil {
		return nil, err
	}
	queries, err := r.extents()
	if err != nil {
		return nil, err
	}
	r.session.Lookup(ctx, queries)
	for _, q := range queries {
		if q.Err != nil {
			if err := r.passOver(q.Partition, q.Err); err != nil {
				return nil, err
			}
			continue
		}
		w := &walk{reading: r, partition: q.Partition, low: q.Status.Start, high: q.Status.Stable}
		from := r.beginning(q)
		if seen := r.ends.offsets[q.Partition]; r.After != "" && seen == unknown {
			w.low = w.high
		} else {
			w.low = max(w.low, seen)
		}
		w.high = max(w.high, w.low)
		r.ends.offsets[q.Partition] = w.high
		w.advance(min(max(from, w.low), w.high))
		if r.next.offsets[q.Partition] = w.position(); !w.done() {
			walks = append(walks, w)
		}
	}
	return walks, nil
}

// extents asks each partition for its bounds and, where the page begins by time, for that place.
func (r *reading) extents() (queries []peer.Query, _ error) {
	count := int32(len(r.topic.Partitions))
	if p := r.Partition; p != nil && (*p < 0 || *p >= count) {
		return nil, fmt.Errorf("%w: %s has no partition %d", cluster.ErrUnknownPartition, r.topic.Name, *p)
	}
	for i := range count {
		q := peer.Query{Topic: broker.TopicRef{ID: r.topic.ID}, Partition: (r.next.first + i) % count, Epoch: record.NoEpoch, Ask: peer.AskSize}
		if r.Time != nil && r.next.offsets[q.Partition] == unknown {
			if q.Ask, q.Timestamp = peer.AskTime, max(r.Time.UnixMilli(), 0); !r.Forward {
				q.Timestamp++
			}
		}
		if r.Partition == nil || *r.Partition == q.Partition {
			queries = append(queries, q)
		}
	}
	return queries, nil
}

// beginning is the boundary between offsets from which a partition is read.
func (r *reading) beginning(q peer.Query) record.Offset {
	switch at := r.next.offsets[q.Partition]; {
	case at != unknown:
		return at
	case r.Time != nil && q.Found:
		return q.Position.Offset
	case r.Time != nil:
		return q.Status.Stable
	case r.Offset != nil && r.Forward:
		return *r.Offset
	case r.Offset != nil:
		return min(*r.Offset, q.Status.Stable) + 1
	case r.Forward:
		return q.Status.Start
	}
	return q.Status.Stable
}

// precedes reports whether a belongs before b in a page.
func (r *reading) precedes(a, b *Event) bool {
	if r.Forward {
		return a.Timestamp < b.Timestamp
	}
	return a.Timestamp > b.Timestamp
}

// merge adds a partition's events to the page. What no longer fits is left for the next.
func (r *reading) merge(found []Event) {
	kept, merged := r.page.Events, make([]Event, 0, len(r.page.Events)+len(found))
	for len(kept) > 0 && len(found) > 0 {
		if r.precedes(&found[0], &kept[0]) {
			merged, found = append(merged, found[0]), found[1:]
		} else {
			merged, kept = append(merged, kept[0]), kept[1:]
		}
	}
	merged = append(append(merged, kept...), found...)
	fitting, size := 0, 0
	for ; fitting < min(len(merged), r.Limit) && size < maxPageBytes; fitting++ {
		size += merged[fitting].size
	}
	for i := len(merged) - 1; i >= fitting; i-- {
		merged[i].walk.giveBack(&merged[i])
	}
	clear(merged[fitting:])
	r.page.Events = merged[:fitting]
}

func (r *reading) finish(walks []*walk) {
	more := false
	for _, w := range walks {
		r.next.offsets[w.partition] = w.position()
		r.page.Scanned += w.scanned
		more = more || !w.done()
	}
	if r.page.End = r.ends.String(); more {
		r.page.Next = r.next.String()
	}
}
