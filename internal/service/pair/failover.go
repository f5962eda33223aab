package pair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/service/mirror"
)

// How long a planned failover may keep writes stopped.
const DefaultPause, MaxPause = 30 * time.Second, 10 * time.Minute

// Failover asks a secondary to take over.
type Failover struct {
	Force      bool  `json:"force,omitempty" doc:"Take over without the primary, and without what has not been copied."`
	DryRun     bool  `json:"dry_run,omitempty"`
	MaxPauseMs int64 `json:"max_pause_ms,omitempty" doc:"How long a planned one may keep writes stopped before it gives up. The default is 30000."`
}

// Patience is how long the failover may take in all.
func (f Failover) Patience() time.Duration { return 2*f.pause() + time.Minute }

func (f Failover) pause() time.Duration {
	if f.MaxPauseMs == 0 {
		return DefaultPause
	}
	return time.Duration(min(f.MaxPauseMs, MaxPause.Milliseconds()+1)) * time.Millisecond
}

// Outcome is what a failover has done, or would do.
type Outcome struct {
	Alias    string `json:"alias"`
	Term     uint64 `json:"term"`
	Events   bool   `json:"events" doc:"Whether the pair copies events. If not, they stay on the former primary."`
	Forced   bool   `json:"forced"`
	DryRun   bool   `json:"dry_run"`
	PausedMs int64  `json:"paused_ms,omitempty" doc:"How long no side took writes."`
	Loss     *Loss  `json:"loss,omitempty" doc:"What a forced one leaves behind."`
}

// Loss is what the secondary may lack.
type Loss struct {
	// Answers says that the primary can be reached, so that a planned failover would lose nothing.
	Answers bool `json:"primary_answers" doc:"The primary can be reached. If not, it takes writes until it hears of the failover."`
	Progress
	Events     int64  `json:"events" doc:"Events that the primary was last known to be ahead by. It may have taken more since."`
	Partitions []Span `json:"partitions" doc:"Where those are."`
}

// Span is the offsets in [From, To) of a partition.
type Span struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// FailOver makes the session's namespace the primary of its pair.
func (s *Service) FailOver(ctx context.Context, session *broker.Session, f Failover) (Outcome, error) {
	if pause := f.pause(); pause <= 0 || pause > MaxPause {
		return Outcome{}, fmt.Errorf("%w: the pause can be up to %s", cluster.ErrInvalid, MaxPause)
	}
	here, err := s.findFor(ctx, session)
	if err != nil {
		return Outcome{}, err
	}
	here, _, silence := here.call(ctx, askPatience, Request{Call: callGreet})
	outcome := Outcome{Alias: here.Pair.Alias, Events: here.Pair.Events, Term: here.Pair.Term + 1, Forced: f.Force, DryRun: f.DryRun}
	switch role := here.Pair.Role; {
	case role == cluster.Promoting: // An earlier one was cut short.
		outcome.Term, outcome.Forced = here.Pair.Term, here.Pair.Forced
		if !f.DryRun {
			_, err = here.finishPromotion(ctx)
		}
	case role.Serves():
		err = conflict("this side is the primary; a failover is run on the side that is to take over")
	case f.Force && role != cluster.Leaving:
		if outcome.Loss, err = here.loss(ctx, silence == nil); err == nil && !f.DryRun {
			err = failOverByForce(ctx, here)
		}
	case role != cluster.Secondary:
		err = conflict("this side is %s, so it has no copy to take over with", role)
	case silence != nil:
		err = conflict("a planned failover needs the primary, and %s", silence)
	case f.DryRun:
		err = here.checkHalted(ctx)
	default:
		outcome.PausedMs, err = failOverAsPlanned(ctx, here, f.pause())
	}
	if err == nil && !f.DryRun {
		details := []any{"alias", outcome.Alias, "term", outcome.Term, "forced", outcome.Forced}
		if outcome.Loss != nil {
			details = append(details, "known_lost_events", outcome.Loss.Events)
		}
		session.Audit("pair failed over", details...)
	}
	return outcome, err
}

func failOverAsPlanned(ctx context.Context, s side, pause time.Duration) (pausedMs int64, err error) {
	// Most of a backlog is copied while the primary still takes writes.
	var f follower
	if s, err = f.catchUp(ctx, s, pause); err != nil {
		return 0, conflict("nothing has changed, since the secondary cannot catch up: %s", err)
	}
	began := time.Now()
	s, stopped, err := s.call(ctx, pause, Request{Call: callStop, PauseMs: pause.Milliseconds()})
	if err == nil {
		// A new revision voids the commands of any copy that began before the writes stopped.
		s, err = s.become(ctx, s.standing(), nil)
	}
	if err == nil {
		s, err = f.catchUp(ctx, s, pause-time.Since(began))
	}
	// From here on, a caller that leaves would only make the pause longer.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err == nil {
		s, _, err = s.call(ctx, changePatience, Request{Call: callHandOver, Ticket: stopped.Ticket})
	}
	if !s.standing().claims() {
		// This also finds out whether a hand-over without an answer has happened.
		now, theirs, unheard := s.call(ctx, askPatience, Request{Call: callResume, Ticket: stopped.Ticket})
		switch s = now; {
		case s.standing().claims():
		case unheard == nil && theirs.From.Role == cluster.Primary && err == nil:
			return 0, conflict("the primary takes writes again, since the failover took longer than %s", pause)
		case unheard == nil && theirs.From.Role == cluster.Primary:
			return 0, conflict("the primary takes writes again, since the failover did not finish: %s", err)
		default:
			return 0, conflict("the failover was cut short, and the sides finish or undo it by themselves: %s", errors.Join(err, unheard))
		}
	}
	_, err = s.finishPromotion(ctx)
	return time.Since(began).Milliseconds(), err
}

// catchUp returns once the side has all that the primary had at the call.
func (f *follower) catchUp(ctx context.Context, s side, patience time.Duration) (_ side, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for obstacle := error(nil); ; {
		if s, err = f.catchUpOnce(ctx, s); err == nil || errors.Is(err, mirror.ErrDiverged) {
			return s, err
		}
		if obstacle == nil || ctx.Err() == nil {
			obstacle = err
		}
		if !pause(ctx, 5*settlePause) {
			return s, obstacle
		}
		if now, err := s.find(ctx, s.Namespace); err == nil {
			if s = now; s.Pair.Role != cluster.Secondary {
				return s, fmt.Errorf("this side has become %s", s.Pair.Role)
			}
		}
	}
}

func (f *follower) catchUpOnce(ctx context.Context, s side) (side, error) {
	// The first round deletes what would halt the mirror, and the second gives its new topics their rules.
	s, err := f.follow(ctx, s)
	if err != nil || !s.Pair.Events {
		return s, err
	}
	if _, err := s.Mirrors.Drain(ctx, s.session, MirrorName); err != nil {
		return s, err
	}
	if s, err = f.follow(ctx, s); err == nil && len(f.awaited) > 0 {
		err = fmt.Errorf("the topic %s is not copied yet", f.awaited[0])
	}
	return s, err
}

func (s side) checkHalted(ctx context.Context) error {
	halted, err := s.halted(ctx)
	if err == nil && len(halted) > 0 {
		err = conflict("the topic %s differs from the primary's; rejoin first", halted[0].Topic)
	}
	return err
}

func (s side) loss(ctx context.Context, answers bool) (*Loss, error) {
	loss := &Loss{Answers: answers, Partitions: []Span{}}
	loss.Progress, _ = s.Progress(ctx, s.Namespace) // Its times are then unknown, which must not stop a rescue.
	report, err := s.report(ctx)
	for _, t := range report.Topics {
		for _, p := range t.Partitions {
			if p.SourceEnd > p.End && p.End >= 0 {
				loss.Events, loss.Partitions = loss.Events+p.SourceEnd-p.End, append(loss.Partitions, Span{t.Name, p.Partition, p.End, p.SourceEnd})
			}
		}
	}
	return loss, err
}

// report is empty if the side has no mirror.
func (s side) report(ctx context.Context) (mirror.Report, error) {
	report, err := s.Mirrors.Describe(ctx, s.session, MirrorName)
	if errors.Is(err, cluster.ErrMissing) || err == nil && report.Owner != cluster.PairOwner {
		return mirror.Report{}, nil
	}
	return report, err
}

func failOverByForce(ctx context.Context, s side) error {
	s, err := s.become(ctx, s.standing().forced(), func(p *cluster.Pair) { p.Forced = true })
	if err != nil {
		return err
	}
	// A primary that can hear of it stops at once. The tender goes on telling one that cannot.
	s, _, _ = s.call(ctx, askPatience, Request{Call: callGreet})
	_, err = s.finishPromotion(ctx)
	return err
}

// finishPromotion may be repeated, and run on two nodes at once.
func (s side) finishPromotion(ctx context.Context) (side, error) {
	var err error
	if s.Pair.Role == cluster.Promoting {
		if s.Pair.Forced {
			err = s.noteCut(ctx)
		}
		if err == nil {
			err = s.releaseMirror(ctx)
		}
		if err == nil {
			s, err = s.become(ctx, standing{cluster.Primary, s.Pair.Term}, nil)
		}
	}
	if now, lost := s.find(ctx, s.Namespace); lost == nil && now.Pair.Role.Serves() {
		return now, nil
	} else if err == nil {
		err = conflict("this side is %s after all", s.Pair.Role)
	}
	return s, fmt.Errorf("the promotion has begun, and goes on by itself: %w", err)
}
