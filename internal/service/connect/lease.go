package connect

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

const (
	// leaseTime is how long a sink may write after its node has last seen its claim.
	leaseTime = 3 * time.Second
	// orphanTime is how long any task goes on without that. A source harms nothing meanwhile,
	// but may hold something that its successor needs, such as a replication slot.
	orphanTime = 15 * time.Second
)

var errLapsed = errors.New("this node cannot confirm that the task is still its own")

// lease is when this node last began a read of the book that it has acted on.
type lease struct{ renewed atomic.Pointer[time.Time] }

func (l *lease) renew(at time.Time) { l.renewed.Store(&at) }

func (l *lease) age() time.Duration {
	if at := l.renewed.Load(); at != nil {
		return time.Since(*at)
	}
	return orphanTime
}

// during waits until the lease holds, and then calls do with a context that ends if it lapses.
func (l *lease) during(ctx context.Context, do func(context.Context) error) error {
	for l.age() >= leaseTime {
		if err := sleep(ctx, tick/5); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(leaseTime-l.age(), func() {
		for l.age() < leaseTime && sleep(ctx, leaseTime-l.age()) == nil {
			continue
		}
		cancel(errLapsed)
	}).Stop()
	// It is asked last, since a claim that is lost ends ctx before the lease is renewed.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := do(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
