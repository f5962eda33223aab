package partition

import (
	"context"

	"caudal/internal/replica"
)

type preparation func(replica.Proposing) ([]byte, error)

// step is a proposal made of two functions.
type step struct {
	prepare preparation
	done    func(error)
}

func (s step) Prepare(with replica.Proposing) ([]byte, error) { return s.prepare(with) }
func (s step) Finish(_ any, err error)                        { s.done(err) }

func (p *Partition) take(ctx context.Context, prepare preparation) error {
	done := make(chan error, 1)
	p.replica.Submit(step{prepare, func(err error) { done <- err }})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ask reads on the host's goroutine, by a proposal of nothing.
func ask[T any](ctx context.Context, p *Partition, read func() T) (none T, _ error) {
	var answer T
	if err := p.take(ctx, func(replica.Proposing) ([]byte, error) { answer = read(); return nil, nil }); err != nil {
		return none, err
	}
	return answer, nil
}
