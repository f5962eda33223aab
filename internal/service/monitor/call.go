package monitor

import (
	"context"
	"sync"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/replica/transport"
)

// patience leaves time for the calls that an answer needs in turn, within Prometheus's 10 s.
const patience = 4 * time.Second

// A call is a question to a node. Its name and its JSON are a protocol between releases.
type call[Q, R any] struct {
	cluster *cluster.Cluster
	name    string
	answer  func(context.Context, Q) (R, error)
}

func register[Q, R any](c *cluster.Cluster, name string, answer func(context.Context, Q) (R, error)) call[Q, R] {
	transport.Handle(c.Network(), name, func(ctx context.Context, _ int32, q Q) (R, error) { return answer(ctx, q) })
	return call[Q, R]{c, name, answer}
}

func (c call[Q, R]) ask(ctx context.Context, node int32, q Q) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if node == c.cluster.Self() {
		return c.answer(ctx, q)
	}
	return transport.Call[Q, R](ctx, c.cluster.Network(), node, c.name, q)
}

// askAll asks the members side by side, and names those that gave no answer.
func (c call[Q, R]) askAll(ctx context.Context, q Q) (answers []R, missing []int32) {
	members := c.cluster.View().Members()
	all, errs := make([]R, len(members)), make([]error, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() { all[i], errs[i] = c.ask(ctx, member.ID, q) })
	}
	asking.Wait()
	missing = []int32{}
	for i, err := range errs {
		if err != nil {
			missing = append(missing, members[i].ID)
		} else {
			answers = append(answers, all[i])
		}
	}
	return answers, missing
}
