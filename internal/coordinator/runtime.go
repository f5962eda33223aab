package coordinator

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"sync"
	"time"

	"caudal/internal/replica"
)

// reloadPause is the wait between a machine's loss and an attempt to load it again.
const reloadPause = time.Second

// Runtime holds the shards of one kind of machine.
type Runtime[M Machine] struct {
	shards []*Shard[M]
	stop   context.CancelFunc
	tasks  sync.WaitGroup
}

// Start returns at once. From then on, a shard is loaded when this node begins
// to lead its partition, or by an operation that comes sooner.
func Start[M Machine](logs Logs, newMachine func() M, logger *slog.Logger) *Runtime[M] {
	running, stop := context.WithCancel(context.Background())
	r := &Runtime[M]{stop: stop}
	changed, failed := make(chan struct{}, 1), make(chan struct{}, 1)
	lookAgain := func() {
		select {
		case failed <- struct{}{}:
		default:
		}
	}
	for i := range logs.Count() {
		r.shards = append(r.shards, &Shard[M]{
			logs: logs, index: i, newMachine: newMachine, logger: logger.With("shard", i), running: running, tasks: &r.tasks,
			lookAgain: lookAgain,
		})
	}
	logs.Watch(changed)
	r.tasks.Go(func() {
		defer logs.Unwatch(changed)
		r.follow(running, changed, failed)
	})
	return r
}

// follow loads and ends the shards' machines until the runtime closes. Nothing
// else may come to load one whose deadlines and effects are due.
func (r *Runtime[M]) follow(running context.Context, changed, failed <-chan struct{}) {
	var retry <-chan time.Time
	for look := true; ; {
		if look {
			for _, s := range r.shards {
				s.followLeadership()
			}
		}
		look = true
		select {
		case <-changed:
		case <-retry:
			retry = nil
		case <-failed:
			if look = false; retry == nil {
				retry = time.After(reloadPause)
			}
		case <-running.Done():
			return
		}
	}
}

// Close fails the callers that are waiting, and returns when no log is in use.
func (r *Runtime[M]) Close() {
	r.stop()
	for _, s := range r.shards {
		s.close()
	}
	r.tasks.Wait()
}

// Shards lists every shard, in the order of the logs.
func (r *Runtime[M]) Shards() []*Shard[M] { return r.shards }

// Shard is the home of a name.
func (r *Runtime[M]) Shard(namespace, name string) *Shard[M] {
	return r.shards[Home(namespace, name, len(r.shards))]
}

// Home is the index of a name's shard. The choice is part of the stored format.
func Home(namespace, name string, shards int) int32 {
	return int32(crc32.ChecksumIEEE([]byte(namespace+"/"+name)) % uint32(shards))
}

// Await runs an operation and waits for its reply, which a later step may send.
// The end of ctx ends the wait, but does not undo the operation.
func Await[M Machine, T any](ctx context.Context, s *Shard[M], operation func(M, *Step, Reply[T])) (T, error) {
	type answer struct {
		value T
		err   error
	}
	var none T
	answered := make(chan answer, 1)
	wrote := false
	t, err := s.run(ctx, func(m M, step *Step) {
		operation(m, step, func(value T, err error) { answered <- answer{value, err} })
		wrote = len(step.Records) > 0
	})
	if err != nil {
		return none, notRun(err)
	}
	var a answer
	select {
	case a = <-answered:
	case <-t.life.Done():
		err = context.Cause(t.life)
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		select {
		case a = <-answered: // both were ready, and the answer says more
		default:
			return none, unavailable(err)
		}
	}
	// A commit proves that the machine was the newest. A read needs other proof.
	if !wrote {
		if err := t.proveLeadership(ctx); err != nil {
			return none, unavailable(err)
		}
	}
	return a.value, a.err
}

// Do runs an operation that knows its answer at once.
func Do[M Machine, T any](ctx context.Context, s *Shard[M], operation func(M, *Step) (T, error)) (T, error) {
	return Await(ctx, s, func(m M, step *Step, reply Reply[T]) {
		value, err := operation(m, step)
		reply.Send(step, value, err)
	})
}

// unavailable keeps only the cause's text: a caller must not take the trouble
// of an internal partition for that of a partition which it named.
func unavailable(cause error) error {
	return fmt.Errorf("%w: %s", ErrUnavailable, cause.Error())
}

// notRun also says whether the operation is worth taking to another node.
func notRun(cause error) error {
	if errors.Is(cause, errLeadership) || errors.Is(cause, errClosed) {
		return fmt.Errorf("%w: %w", unavailable(cause), replica.ErrNotLeader)
	}
	return unavailable(cause)
}
