package pair

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
)

const (
	interval = time.Second
	// disownedInterval keeps a side that was left alone from filling the other's audit log.
	disownedInterval = 15 * time.Second
	noteInterval     = 10 * time.Second

	progressKey = "progress"
)

// Progress is how a side's exchange with the other went. It is stored when the problem changes, and otherwise every ten seconds.
type Progress struct {
	LastContact time.Time `json:"last_contact,omitzero" doc:"When the other side last answered."`
	LastCopy    time.Time `json:"last_copy,omitzero" doc:"When this side, as the secondary, last had all of the primary's keys, groups and schemas."`
	Problem     string    `json:"problem,omitempty"`
}

func bookOf(n *cluster.Namespace) ledger.Book { return ledger.Book{Owner: n.ID, Name: "pair"} }

// Progress takes a namespace that has a pair.
func (s *Service) Progress(ctx context.Context, n *cluster.Namespace) (p Progress, _ error) {
	entry, err := s.Broker.Ledger().Get(ctx, bookOf(n), progressKey)
	if err == nil && entry.Version != 0 {
		err = json.Unmarshal(entry.Value, &p)
	}
	return p, err
}

// A tender looks after one state of one pair.
type tender struct {
	side     side
	stop     context.CancelFunc
	follower follower
	progress Progress
	noted    time.Time
}

func (t *tender) run(ctx context.Context) {
	t.progress, _ = t.side.Progress(ctx, t.side.Namespace) // Without it, the times are unknown until the next contact.
	if t.side.Pair.Role == cluster.Draining {
		// Not after a call, which may hang for as long as the secondary does.
		for pause(ctx, max(time.Until(t.side.Pair.Until), settlePause)) {
			_, _ = t.side.resume(ctx) // Success, like any other change, ends this tender.
		}
		return
	}
	for {
		err := t.step(ctx)
		if ctx.Err() != nil {
			return
		}
		t.note(ctx, err)
		wait := interval
		if errors.Is(err, errDisowned) && time.Since(t.side.Pair.Since) > disownedInterval {
			wait = disownedInterval
		}
		if !pause(ctx, wait) {
			return
		}
	}
}

func (t *tender) step(ctx context.Context) (err error) {
	began := time.Now().UTC()
	switch t.side.Pair.Role {
	case cluster.Promoting:
		_, err = t.side.finishPromotion(ctx)
	case cluster.Leaving:
		err = leavePair(ctx, t.side)
	case cluster.Secondary:
		if _, err = t.follower.follow(ctx, t.side); err == nil {
			t.progress.LastCopy = began
		}
		if t.follower.heard.After(t.progress.LastContact) {
			t.progress.LastContact = t.follower.heard
		}
	case cluster.Deposed:
		if err = t.side.pauseOwnMirrors(ctx); err != nil {
			break
		}
		fallthrough
	default:
		if _, _, err = t.side.call(ctx, askPatience, Request{Call: callGreet}); err == nil {
			t.progress.LastContact = began
		}
	}
	return err
}

func (t *tender) note(ctx context.Context, trouble error) {
	s, problem := t.side, ""
	if trouble != nil {
		problem = trouble.Error()
	}
	// The words of a network's errors vary from one attempt to the next.
	changed := (problem == "") != (t.progress.Problem == "")
	if changed && trouble != nil {
		s.Logger.Warn("a pair is out of step", "namespace", s.Name, "alias", s.Pair.Alias, "error", trouble)
	}
	if t.progress.Problem = problem; !changed && time.Since(t.noted) < noteInterval {
		return
	}
	value, err := json.Marshal(t.progress)
	if err == nil {
		_, err = s.Broker.Ledger().Commit(ctx, bookOf(s.Namespace), ledger.Commit{Put: map[string][]byte{progressKey: value}})
	}
	if t.noted = time.Now(); err != nil {
		t.noted = time.Time{}
	}
}
