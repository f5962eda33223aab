package peer

import (
	"context"
	"errors"
	"fmt"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/segment"
)

// A cluster has one node, which leads every partition that has a leader.

var (
	errNoLeader    = fmt.Errorf("%w: the partition has no leader", replica.ErrNotLeader)
	errUnknownCall = errors.New("unknown kind of call")
)

func wasRefused(err error) bool { return errors.Is(err, replica.ErrNotLeader) }

func syncAll(context.Context, []*partition.Partition) []error { return nil }

func readCopy(p *partition.Partition, from record.Offset, maxBytes int, atLeastOne bool) (segment.Span, partition.Status, error) {
	return p.Read(from, maxBytes, atLeastOne)
}

func (f *fetching) readRemote(context.Context) {
	for i := range f.Reads {
		if r := &f.Reads[i]; r.source.node != 0 {
			r.Err, r.final = replica.ErrNotLeader, true
		}
	}
}

func (f *fetching) awaitRemote(context.Context) (<-chan struct{}, func()) { return nil, func() {} }

func (r *Router) lookupRemote(_ context.Context, _ int32, queries []located) {
	for _, q := range queries {
		q.Err = replica.ErrNotLeader
	}
}

func (m *Method[Q, R]) expose() {}

func (m *Method[Q, R]) callRemote(context.Context, int32, cluster.ID, int32, Q) (none R, _ error) {
	return none, replica.ErrNotLeader
}
