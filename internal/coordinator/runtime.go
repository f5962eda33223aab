package coordinator

import (
	"context"
	"fmt"
	"hash/crc32"
	"iter"
	"log/slog"
	"sync"

	"caudal/internal/partition"
	"caudal/internal/record"
)

// Log is what a shard needs of its partition, to which nothing else may write.
type Log interface {
	Status() partition.Status
	Scan(from record.Offset) iter.Seq2[record.Batch, error]
	Write(ctx context.Context, b record.Batch) (record.Offset, error)
	DeleteBefore(ctx context.Context, offset record.Offset) (record.Offset, error)
}

// Runtime holds the shards of one kind of machine.
type Runtime[M Machine] struct {
	shards []*Shard[M]
	tasks  sync.WaitGroup
}

// Start returns at once and loads the shards in the background. An operation
// on a shard that is not loaded yet loads it first.
func Start[M Machine, L Log](logs []L, newMachine func() M, logger *slog.Logger) *Runtime[M] {
	r := &Runtime[M]{}
	for i, log := range logs {
		r.shards = append(r.shards, &Shard[M]{
			log: log, newMachine: newMachine, logger: logger.With("shard", i), tasks: &r.tasks,
		})
	}
	r.tasks.Go(func() {
		for _, s := range r.shards {
			// The shard logs a failure, and its next operation tries again.
			_, _ = s.run(func(M, *Step) {})
		}
	})
	return r
}

// Close fails the callers that are waiting, and returns when no log is in use.
func (r *Runtime[M]) Close() {
	for _, s := range r.shards {
		s.close()
	}
	r.tasks.Wait()
}

// Shards lists every shard, in the order of the logs.
func (r *Runtime[M]) Shards() []*Shard[M] { return r.shards }

// Shard is the home of a name. The choice is part of the stored format.
func (r *Runtime[M]) Shard(namespace, name string) *Shard[M] {
	sum := crc32.ChecksumIEEE([]byte(namespace + "/" + name))
	return r.shards[sum%uint32(len(r.shards))]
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
	t, err := s.run(func(m M, step *Step) {
		operation(m, step, func(value T, err error) { answered <- answer{value, err} })
	})
	if err != nil {
		return none, unavailable(err)
	}
	select {
	case a := <-answered:
		return a.value, a.err
	case <-t.ended:
		err = t.cause
	case <-ctx.Done():
		err = ctx.Err()
	}
	select {
	case a := <-answered: // both were ready, and the answer says more
		return a.value, a.err
	default:
		return none, unavailable(err)
	}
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
