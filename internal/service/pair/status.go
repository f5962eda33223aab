package pair

import (
	"context"
	"fmt"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// Status is one side of a pair. It holds no secret.
type Status struct {
	Alias     string           `json:"alias"`
	Namespace string           `json:"namespace"`
	Role      cluster.PairRole `json:"role" enum:"primary,secondary,draining,promoting,deposed,leaving"`
	Term      uint64           `json:"term" doc:"It rises with each failover."`
	Since     time.Time        `json:"since" doc:"When the side got its role."`
	Events    bool             `json:"events" doc:"Whether events and group offsets are copied."`
	Partner   Partner          `json:"partner"`

	LastContact  time.Time `json:"last_contact,omitzero"`
	LastCopy     time.Time `json:"last_copy,omitzero" doc:"When a secondary last had all of the primary's keys, groups and schemas."`
	Lag          *Lag      `json:"lag,omitempty" doc:"How far a secondary's events are behind."`
	Unreplicated []Span    `json:"unreplicated,omitempty" doc:"Offsets that only this side has, if it is deposed."`
	Problems     []string  `json:"problems"`
}

// Partner is the other side.
type Partner struct {
	Namespace string           `json:"namespace"`
	Addresses []string         `json:"addresses"`
	Role      cluster.PairRole `json:"role,omitempty" doc:"Missing if it does not answer."`
}

// Lag is that of a pair's mirror.
type Lag struct {
	CaughtUp bool    `json:"caught_up"`
	Events   int64   `json:"events"`
	Seconds  float64 `json:"seconds"`
}

// Describe asks the other side too, and works while that is down.
func (s *Service) Describe(ctx context.Context, session *broker.Session) (Status, error) {
	if err := session.Authorize(access.ReadMetrics, ""); err != nil {
		return Status{}, err
	}
	here, err := s.find(ctx, session.Home())
	if err != nil {
		return Status{}, err
	}
	here, theirs, silence := here.call(ctx, askPatience, Request{Call: callGreet})
	p := here.Pair
	status := Status{
		Alias: p.Alias, Namespace: here.Name, Role: p.Role, Term: p.Term, Since: p.Since, Events: p.Events,
		Partner: Partner{p.Partner.Namespace, p.Partner.HTTP, theirs.From.Role}, Problems: []string{},
	}
	progress, err := s.Progress(ctx, here.Namespace)
	status.note(err)
	status.LastContact = progress.LastContact
	if status.note(silence); silence == nil {
		status.LastContact = time.Now().UTC()
	}
	switch p.Role {
	case cluster.Primary:
		if theirs.From.Role == cluster.Deposed {
			status.Problems = append(status.Problems, "nothing is copied until the other side rejoins")
		}
	case cluster.Deposed:
		status.Problems = append(status.Problems, "the other side was forced to take over, or this one comes from a backup; nothing is copied until this one rejoins")
		if theirs.From.Role.Serves() {
			_, status.Unreplicated, err = here.unreplicated(ctx)
			status.note(err)
		}
	default:
		if status.LastCopy = progress.LastCopy; silence == nil && progress.Problem != "" {
			status.Problems = append(status.Problems, progress.Problem)
		}
		status.note(here.describeMirror(ctx, &status))
	}
	return status, nil
}

func (s *Status) note(problem error) {
	if problem != nil {
		s.Problems = append(s.Problems, problem.Error())
	}
}

func (s side) describeMirror(ctx context.Context, status *Status) error {
	report, err := s.report(ctx)
	if err != nil || report.Name == "" {
		return err
	}
	status.Lag, status.Problems = &Lag{report.CaughtUp, report.LagEvents, report.LagSeconds}, append(status.Problems, report.Problems...)
	for _, t := range report.Topics {
		for _, p := range t.Partitions {
			if p.Halted {
				return fmt.Errorf("partition %d of %s differs from the primary's, and is not copied until this side rejoins", p.Partition, t.Name)
			}
		}
	}
	return nil
}
