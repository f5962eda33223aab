package pair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/txn"
)

const settlePause = 20 * time.Millisecond

// Answer serves the other side of the session's pair.
func (s *Service) Answer(ctx context.Context, session *broker.Session, q Request) (reply Reply, err error) {
	here, err := s.find(ctx, session.Home())
	// This node may have let the partner in by metadata from before the pair was broken or renewed.
	if errors.Is(err, errUnpaired) || err == nil && (!session.Partner() || here.Pair.Secret != session.Home().Pair.Secret) {
		return reply, fmt.Errorf("%w: it is not that of the other side of a pair", access.ErrBadCredential)
	}
	if err == nil {
		here, err = here.hear(ctx, q.From)
	}
	if err != nil {
		return reply, err
	}
	stopped := here.Pair.Role == cluster.Draining && here.Pair.Revision == q.Ticket
	switch q.Call {
	case callGreet:
	case callCopy:
		if here.Pair.Role.Serves() {
			reply, err = here.export(ctx, q.Known)
		}
	case callCut:
		reply.Contents = s.cluster.View().Contents(here.Namespace)
		reply.Cut, err = here.cut(ctx)
	case callStop:
		here, err = here.stopWrites(ctx, q)
		reply.Ticket = here.Pair.Revision
	case callResume:
		if stopped {
			here, err = here.resume(ctx)
		}
	case callHandOver:
		if stopped {
			here, err = here.become(ctx, here.standing().handedOver(), func(p *cluster.Pair) { p.Forced = false })
		}
	case callBreak:
		if err = leavePair(ctx, here); err == nil {
			here.session.Audit("pair broken", "alias", here.Pair.Alias, "by", "the other side")
		}
	default:
		err = fmt.Errorf("%w: this release of Caudal knows no call %.40q", cluster.ErrInvalid, q.Call)
	}
	reply.From = here.standing()
	return reply, err
}

func (s side) export(ctx context.Context, known versions) (reply Reply, err error) {
	if reply.Schemas, err = s.Schemas.Export(ctx, s.Name, known.Schemas); err != nil {
		return reply, err
	}
	view := s.cluster.View()
	if reply.Version = view.Version(); reply.Version != known.Metadata {
		if err := view.CheckPair(s.Namespace); err != nil {
			return reply, err
		}
		reply.Contents = view.Contents(view.Namespace(s.Name))
	}
	return reply, nil
}

// stopWrites returns once nothing that a client was told of can change any more.
func (s side) stopWrites(ctx context.Context, q Request) (side, error) {
	pause := time.Duration(q.PauseMs) * time.Millisecond
	if !s.Pair.Role.Serves() || q.From != (standing{cluster.Secondary, s.Pair.Term}) || pause <= 0 || pause > MaxPause {
		return s, conflict("a side that is %s in term %d cannot stop its writes for %s", s.Pair.Role, s.Pair.Term, pause)
	}
	until := time.Now().Add(pause)
	s, err := s.become(ctx, standing{cluster.Draining, s.Pair.Term}, func(p *cluster.Pair) { p.Until = until.UTC() })
	if err != nil {
		return s, err
	}
	limited, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	if err := s.settle(limited); err != nil {
		_, _ = s.resume(ctx) // The tender does it otherwise.
		return s, conflict("the primary cannot bring its writes to an end: %s", err)
	}
	return s, nil
}

func (s side) resume(ctx context.Context) (side, error) {
	return s.become(ctx, standing{cluster.Primary, s.Pair.Term}, nil)
}

// settle waits out the writes that were on their way when the side stopped taking them. It aborts the
// transactions that are open, which their producers can no longer end, and waits for the markers of all.
func (s side) settle(ctx context.Context) error {
	for {
		open, err := s.Mirrors.Settle(ctx, s.session)
		unended := 0
		if err == nil {
			unended, err = s.abortTransactions(ctx)
		}
		if err == nil && open+unended == 0 {
			return nil
		}
		if !pause(ctx, settlePause) {
			if err == nil {
				err = fmt.Errorf("%d transactions have not ended", max(open, unended))
			}
			return err
		}
	}
}

func (s side) abortTransactions(ctx context.Context) (unended int, _ error) {
	all, err := s.session.Transactions(ctx)
	for _, t := range all {
		if err = errors.Join(err, s.cluster.View().CheckPair(s.Namespace)); err != nil {
			break
		}
		switch t.State {
		case txn.Ongoing:
			_, err = s.session.InitProducer(ctx, t.Name, txn.InitRequest{Timeout: time.Minute, Current: txn.NoProducer})
			unended++
		case txn.PrepareCommit, txn.PrepareAbort:
			unended++
		}
	}
	return unended, err
}

// pause reports whether ctx has outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
