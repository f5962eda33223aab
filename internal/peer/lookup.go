package peer

import (
	"context"
	"errors"
	"sync"

	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// Ask is a kind of Query. The values travel between nodes.
type Ask int8

// What Position is to be.
const (
	AskEnd        Ask = 0 // the log's end
	AskStart      Ask = 1 // the log's start
	AskTime       Ask = 2 // the first event at or after Timestamp
	AskNewest     Ask = 3 // the first of the events with the largest timestamp
	AskEndOfEpoch Ask = 4 // the newest epoch up to OfEpoch, and the offset after its last
	// AskSize wants only Status and Bytes, for people to look at. It alone neither
	// waits for a leader nor has the leader prove that it still is one.
	AskSize Ask = 5
)

// NoPosition is the Position of a query that found none.
var NoPosition = partition.Position{Offset: -1, Timestamp: record.NoTimestamp, Epoch: record.NoEpoch}

// Query is a question to a partition's leader, and its answer.
type Query struct {
	Topic     TopicRef
	Partition int32
	// Epoch must be the leader epoch, or record.NoEpoch.
	Epoch     record.Epoch
	Ask       Ask
	Timestamp int64
	OfEpoch   record.Epoch

	Answer
	Err error
}

// Answer is what a leader says to a Query.
type Answer struct {
	Position partition.Position
	Found    bool
	Status   partition.Status
	Bytes    int64
}

// Lookup answers the queries, with one call to each node that is concerned.
func (r *Router) Lookup(ctx context.Context, queries []Query, finder Finder, reach Reach) {
	open := make([]*Query, 0, len(queries))
	for i := range queries {
		open = append(open, &queries[i])
	}
	persist(ctx, reach, func() bool {
		r.lookupOnce(ctx, open, finder, reach)
		asked := open
		open = nil
		for _, q := range asked {
			if errors.Is(q.Err, replica.ErrNotLeader) && q.Ask != AskSize {
				open = append(open, q)
			}
		}
		return len(open) == 0
	})
}

// located is a query whose leader is known.
type located struct {
	*Query
	topic TopicRef             // by id
	local *partition.Partition // if this node leads
}

func (r *Router) lookupOnce(ctx context.Context, queries []*Query, finder Finder, reach Reach) {
	byNode := map[int32][]located{}
	for _, q := range queries {
		q.Answer = Answer{Position: NoPosition}
		t, err := finder.Find(q.Topic, q.Partition)
		if q.Err = err; err != nil {
			continue
		}
		local, node, err := r.leader(t.Partitions[q.Partition], reach)
		if q.Err = err; err == nil {
			byNode[node] = append(byNode[node], located{q, TopicRef{ID: t.ID}, local})
		}
	}
	var others sync.WaitGroup
	for node, queries := range byNode {
		if node != r.self {
			others.Go(func() { r.lookupRemote(ctx, node, queries) })
		}
	}
	lookupLocal(ctx, byNode[r.self])
	others.Wait()
}

// lookupLocal first has the leaders prove that they still lead. One that was
// deposed would give an end that is too low, and its reader would go back.
func lookupLocal(ctx context.Context, queries []located) {
	var unproven []*Query
	var copies []*partition.Partition
	for _, q := range queries {
		if q.Ask != AskSize {
			unproven, copies = append(unproven, q.Query), append(copies, q.local)
		}
	}
	for i, err := range partition.SyncAll(ctx, copies) {
		unproven[i].Err = interrupted(err)
	}
	for _, q := range queries {
		if q.Err != nil {
			continue
		}
		if answer, err := q.answer(q.local); err != nil {
			q.Err = err
		} else {
			q.Answer = answer
		}
	}
}

func (q *Query) answer(p *partition.Partition) (a Answer, err error) {
	a = Answer{Position: NoPosition, Found: true, Status: p.Status()}
	if !a.Status.Leading {
		return a, replica.ErrNotLeader
	}
	if err := checkEpoch(q.Epoch, a.Status.Epoch); err != nil {
		return a, err
	}
	switch at := &a.Position; q.Ask {
	case AskEnd:
		at.Offset, at.Epoch = a.Status.End, a.Status.Epoch
	case AskStart:
		at.Offset, at.Epoch = a.Status.Start, p.EpochAt(a.Status.Start)
	case AskTime:
		*at, a.Found, err = p.OffsetAt(q.Timestamp)
	case AskNewest:
		*at, a.Found, err = p.Newest()
	case AskEndOfEpoch:
		at.Epoch, at.Offset = p.EndOfEpoch(q.OfEpoch)
	case AskSize:
		a.Bytes = p.Bytes()
	default:
		err = errUnknownCall
	}
	if !a.Found {
		a.Position = NoPosition
	}
	return a, err
}
