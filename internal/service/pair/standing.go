package pair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"caudal/internal/cluster"
)

// standing is what a side tells of itself.
type standing struct {
	Role cluster.PairRole `json:"role"`
	Term uint64           `json:"term"`
}

func (s side) standing() standing { return standing{s.Pair.Role, s.Pair.Term} }

// claims reports whether a side takes writes in its term, or may come to without asking.
func (s standing) claims() bool { return s.Role.Serves() || s.Role == cluster.Promoting }

// after is what a side becomes when it hears from the other. What it hears may be of any age.
func (s standing) after(theirs standing) standing {
	switch {
	case theirs.Term <= s.Term, s.Role == cluster.Leaving:
	case theirs.claims() && s.claims():
		return standing{cluster.Deposed, theirs.Term}
	case theirs.claims():
		return standing{s.Role, theirs.Term}
	case theirs.Role == cluster.Secondary && s.Role == cluster.Secondary:
		return standing{cluster.Promoting, theirs.Term} // Nothing but handing over gives a secondary a new term.
	}
	return s
}

func (s standing) handedOver() standing { return standing{cluster.Secondary, s.Term + 1} }
func (s standing) forced() standing     { return standing{cluster.Promoting, s.Term + 1} }

// hear acts on the other side's standing.
func (s side) hear(ctx context.Context, theirs standing) (side, error) {
	for {
		next := s.standing().after(theirs)
		if next == s.standing() {
			return s, nil
		}
		now, err := s.become(ctx, next, func(p *cluster.Pair) { p.Forced = false })
		if !errors.Is(err, cluster.ErrConflict) {
			return now, err
		}
		if now, err = s.find(ctx, s.Namespace); err != nil {
			return s, err
		}
		s = now
	}
}

// become fails with cluster.ErrConflict if the pair has changed since s. It returns s after any error.
func (s side) become(ctx context.Context, next standing, also func(*cluster.Pair)) (side, error) {
	p := *s.Pair
	if next != s.standing() {
		p.Role, p.Term, p.Since, p.Until = next.Role, next.Term, time.Now().UTC(), time.Time{}
	}
	if also != nil {
		also(&p)
	}
	// The change ends the tender that may be making it, and must be audited all the same.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changePatience)
	defer cancel()
	n, err := s.cluster.SetPair(ctx, s.Namespace, &p)
	if err != nil {
		return s, err
	}
	if next != s.standing() {
		s.Logger.Info("a side of a pair has a new role", "namespace", s.Name, "alias", p.Alias, "role", p.Role, "term", p.Term)
		s.session.Audit("pair role changed", "alias", p.Alias, "role", p.Role, "term", p.Term, "forced", p.Forced)
	}
	if n.Pair == nil {
		return s, fmt.Errorf("%w any more", errUnpaired)
	}
	return s.sideOf(n), nil
}
