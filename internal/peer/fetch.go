package peer

import (
	"context"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/partition"
)

// Fetch reads any number of partitions, and may wait for events. It can be used again.
type Fetch struct {
	// Reads are served in order. The first batch that is found is returned
	// whatever its size, or its reader would be stuck (KIP-74).
	Reads    []Read
	MaxBytes int
	// The fetch waits up to Wait for MinBytes. It ends sooner when a partition
	// has an error or changes leader.
	MinBytes int
	Wait     time.Duration
	// Uncommitted reads past the stable offset, and learns of no aborted transaction.
	Uncommitted bool
	// Rack is the reader's, if it can be sent to a follower.
	Rack string
	// Lease, unless nil, is emptied before a wait, since what the fetch waits for
	// may need the memory. Afterwards it covers the events from other nodes.
	Lease Lease
}

// Lease is a share of a memory budget.
type Lease interface {
	Grow(ctx context.Context, n int) error
	Shrink(keep int)
}

// fetching is one run of a Fetch.
type fetching struct {
	*Router
	*Fetch
	finder Finder
	reach  Reach

	// What the last pass found.
	enough, moved, doubts bool
	hasRemote             bool
	followsLeaders        bool // a partition is not led here

	// found is the topic of the pass's last read, since a topic's partitions come together.
	found    *cluster.Topic
	foundRef TopicRef
}

// Fetch sets the outcome of every read. The end of ctx ends its waiting.
func (r *Router) Fetch(ctx context.Context, fetch *Fetch, finder Finder, reach Reach) {
	for i := range fetch.Reads {
		read := &fetch.Reads[i]
		*read = Read{Topic: read.Topic, Partition: read.Partition, Want: read.Want}
	}
	f := fetching{Router: r, Fetch: fetch, finder: finder, reach: reach}
	f.read(ctx)
	if !f.enough && f.Wait > 0 {
		if f.Lease != nil {
			f.Lease.Shrink(0)
		}
		f.poll(ctx)
	}
	if f.hasRemote {
		f.readRemote(ctx)
		f.read(ctx) // so that all partitions share MaxBytes in their order
	}
}

func (f *fetching) read(ctx context.Context) {
	for f.pass(); f.doubts; f.pass() {
		f.confirm(ctx)
	}
}

// pass reads afresh all that can be read without waiting.
func (f *fetching) pass() {
	total, urgent := 0, len(f.Reads) == 0
	f.doubts, f.hasRemote, f.found = false, false, nil
	for i := range f.Reads {
		r := &f.Reads[i]
		room := max(min(r.MaxBytes, f.MaxBytes-total), 0)
		if r.final {
			r.Events = eventsIn(r.remote, room, total == 0)
		} else {
			before := r.source
			r.Got = Got{}
			if r.source, r.Err = f.route(r); r.source.local != nil {
				r.Err = r.readLocal(room, total == 0, f.Uncommitted)
				f.doubts = f.doubts || r.isDoubtful()
			}
			f.moved = f.moved || r.source != before
			f.hasRemote = f.hasRemote || r.source.node != 0
		}
		total += r.Events.Len()
		urgent = urgent || r.isUrgent(f.Uncommitted)
	}
	f.enough = urgent || total >= f.MinBytes
}

// confirm lets the copies that gave doubtful outcomes catch up with their groups.
func (f *fetching) confirm(ctx context.Context) {
	var doubtful []*Read
	var copies []*partition.Partition
	for i := range f.Reads {
		if r := &f.Reads[i]; !r.final && r.isDoubtful() {
			r.confirmed = r.source.local
			doubtful, copies = append(doubtful, r), append(copies, r.confirmed)
		}
	}
	for i, err := range partition.SyncAll(ctx, copies) {
		if err != nil {
			doubtful[i].Got, doubtful[i].final = Got{Err: interrupted(err)}, true
		}
	}
}

// poll reads after each change until there is enough, or no time or caller left.
func (f *fetching) poll(ctx context.Context) {
	changed := make(chan struct{}, 1)
	missed := f.followsLeaders
	for i := range f.Reads {
		if r := &f.Reads[i]; r.source.local != nil {
			r.watched = r.source.local
			r.watched.Watch(changed)
			missed = missed || r.watched.Status() != r.routed
		}
	}
	defer func() {
		for i := range f.Reads {
			if r := &f.Reads[i]; r.watched != nil {
				r.watched.Unwatch(changed)
			}
		}
	}()
	if f.followsLeaders {
		f.cluster.Watch(changed)
		defer f.cluster.Unwatch(changed)
	}
	var remoteReady <-chan struct{}
	if f.hasRemote {
		var stop func()
		remoteReady, stop = f.awaitRemote(ctx)
		defer stop()
	}
	timer := time.NewTimer(f.Wait)
	defer timer.Stop()
	// This finds what was committed before the watches were set.
	if f.moved = false; missed {
		f.read(ctx)
	}
	for ; !f.enough && !f.moved; f.read(ctx) {
		select {
		case <-changed:
		case <-remoteReady:
			return
		case <-timer.C:
			return
		case <-ctx.Done():
			return
		}
	}
}
