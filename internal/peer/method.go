package peer

import (
	"cmp"
	"context"

	"caudal/internal/cluster"
	"caudal/internal/partition"
)

// Led is a partition that this node led a moment ago.
type Led struct {
	*partition.Partition
	Topic *cluster.Topic
	Index int32
}

// Method is a call at a partition's leader. Between nodes, Q and R travel as
// gob, so only exported fields count and their names must not change.
type Method[Q, R any] struct {
	router *Router
	name   string
	handle func(context.Context, Led, Q) (R, error)
}

// Register names a method, on every node alike. The handler's context ends with
// the caller's, or when the caller's node is lost. Its result reaches the caller
// even beside an error. With replica.ErrNotLeader it says that it did nothing,
// and the call is made again.
func Register[Q, R any](r *Router, name string, handle func(context.Context, Led, Q) (R, error)) *Method[Q, R] {
	m := &Method[Q, R]{r, name, handle}
	handleGob(r, name, func(ctx context.Context, q request[Q]) (reply result[R]) {
		t, err := (*byID)(r).Find(TopicRef{ID: q.Topic}, q.Partition)
		if err == nil {
			reply.Value, err = m.callOnce(ctx, HereOnly, t, q.Partition, q.Value)
		}
		reply.Outcome.Err = err
		return reply
	})
	return m
}

type request[Q any] struct {
	Topic     [16]byte
	Partition int32
	Value     Q
}

type result[R any] struct {
	Value   R
	Outcome Outcome
}

// Call runs the method wherever the partition's leader is.
func (m *Method[Q, R]) Call(ctx context.Context, t *cluster.Topic, index int32, q Q) (R, error) {
	return m.CallWithin(ctx, Anywhere, t, index, q)
}

// CallWithin is Call with a choice of reach.
func (m *Method[Q, R]) CallWithin(ctx context.Context, reach Reach, t *cluster.Topic, index int32, q Q) (value R, err error) {
	persist(ctx, reach, func() bool {
		value, err = m.callOnce(ctx, reach, t, index, q)
		if !wasRefused(err) {
			return true
		}
		// The partition may be moving to this node.
		t = m.router.refresh(t)
		return false
	})
	return value, err
}

func (m *Method[Q, R]) callOnce(ctx context.Context, reach Reach, t *cluster.Topic, index int32, q Q) (none R, _ error) {
	local, node, err := m.router.leader(t.Partitions[index], reach)
	switch {
	case err != nil:
		return none, err
	case local != nil:
		return m.handle(ctx, Led{local, t, index}, q)
	}
	reply, err := callGob[result[R]](ctx, m.router, node, m.name, request[Q]{t.ID, index, q})
	return reply.Value, cmp.Or(err, reply.Outcome.Err)
}

// refresh returns a topic as it is now, or as it was if it is gone.
func (r *Router) refresh(t *cluster.Topic) *cluster.Topic {
	if now := r.cluster.View().TopicByID(t.ID); now != nil {
		return now
	}
	return t
}
