package cluster

import (
	"context"
	"encoding/json"
	"sync"

	"caudal/internal/replica"
	"caudal/internal/replica/transport"
)

// A call is a question that one member asks of another. Its name and its JSON are
// a protocol between releases.
type call[Q, R any] string

var (
	commitCall   call[json.RawMessage, receipt] = "cluster.commit"
	standingCall call[struct{}, roster]         = "cluster.standing"
	workloadCall call[struct{}, workload]       = "cluster.workload"
	handBackCall call[[]PartitionRef, [][]byte] = "cluster.hand-back"
	surveyCall   call[struct{}, survey]         = "cluster.survey"
	copiesCall   call[[]replica.ID, []copyAge]  = "cluster.copies"
	recoverCall  call[Recovery, Recovered]      = "cluster.recover"
)

func (c *Cluster) serveCalls() {
	commitCall.serve(c, c.commitHere)
	standingCall.serve(c, c.standing)
	workloadCall.serve(c, c.workload)
	handBackCall.serve(c, c.handBackHere)
	surveyCall.serve(c, c.survey)
	copiesCall.serve(c, c.copies)
	recoverCall.serve(c, c.recoverHere)
	namespacesCall.serve(c, func(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil })
	c.network.HandleStream(cutStream, c.serveCut)
	transport.HandleOpen(c.network, joinCall, c.admit)
}

func (name call[Q, R]) serve(c *Cluster, answer func(context.Context, Q) (R, error)) {
	c.answers[string(name)] = answer
	transport.Handle(c.network, string(name), func(ctx context.Context, _ int32, q Q) (R, error) { return answer(ctx, q) })
}

// ask puts the question to a member, which may be this one.
func (name call[Q, R]) ask(ctx context.Context, c *Cluster, node int32, q Q) (R, error) {
	if node == c.node {
		return c.answers[string(name)].(func(context.Context, Q) (R, error))(ctx, q)
	}
	return transport.Call[Q, R](ctx, c.network, node, string(name), q)
}

// reply is what one of many that were asked has said.
type reply[K, R any] struct {
	from  K
	value R
	err   error
}

// askEach asks side by side, and returns the replies in order.
func askEach[K, R any](whom []K, ask func(K) (R, error)) []reply[K, R] {
	replies := make([]reply[K, R], len(whom))
	var asking sync.WaitGroup
	for i, one := range whom {
		asking.Go(func() {
			value, err := ask(one)
			replies[i] = reply[K, R]{one, value, err}
		})
	}
	asking.Wait()
	return replies
}
