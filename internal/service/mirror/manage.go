package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

const (
	// A mirror writes any topic and group, so changing one takes the right that can grant all others.
	changeRight, viewRight = access.ManageUsers, access.ReadMetrics
	// A change waits this long for the source, and again for the first survey.
	changePatience = 10 * time.Second
)

// find looks at metadata that is up to date.
func (s *Service) find(ctx context.Context, session *broker.Session, right access.Operation, name string) (*cluster.Mirror, error) {
	if err := s.authorize(ctx, session, right); err != nil {
		return nil, err
	}
	m := s.cluster.View().Mirror(session.Namespace(), name)
	if m == nil || m.NamespaceID != session.Home().ID {
		return nil, fmt.Errorf("%w: there is no mirror %.150q", cluster.ErrMissing, name)
	}
	return m, nil
}

func (s *Service) authorize(ctx context.Context, session *broker.Session, right access.Operation) error {
	if err := session.Authorize(right, ""); err != nil {
		return err
	}
	return s.cluster.Sync(ctx)
}

// Create stores a mirror if its source answers, and returns once the topics are there or have taken long.
func (s *Service) Create(ctx context.Context, session *broker.Session, spec Spec) (Report, error) {
	if err := cmp.Or(s.authorize(ctx, session, changeRight), CheckName(spec.Name)); err != nil {
		return Report{}, err
	}
	if s.cluster.View().Mirror(session.Namespace(), spec.Name) != nil {
		return Report{}, fmt.Errorf("%w: the mirror %s", cluster.ErrExists, spec.Name)
	}
	m := cluster.Mirror{
		Namespace: session.Namespace(), NamespaceID: session.Home().ID, Name: spec.Name, Created: time.Now().UTC(),
		State: cluster.MirrorRunning, Owner: spec.Owner,
	}
	if err := (Change{&spec.Source, &spec.Topics, &spec.Groups, &spec.NoGroups, &spec.IntervalMs, &spec.Adopt}).applyTo(&m); err != nil {
		return Report{}, err
	}
	if err := s.probe(ctx, &m); err != nil {
		return Report{}, err
	}
	stored, err := s.cluster.PutMirror(ctx, m)
	if err != nil {
		return Report{}, err
	}
	session.Audit("mirror created", "mirror", m.Name, "source", m.Source.Addresses, "topics", m.Topics)
	return s.afterSurvey(ctx, stored), nil
}

func (s *Service) probe(ctx context.Context, m *cluster.Mirror) error {
	allowed := s.reach.For(m.Namespace)
	for _, address := range m.Source.Addresses {
		if err := allowed.CheckHost(address); err != nil {
			return fmt.Errorf("%w: %w", cluster.ErrInvalid, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	source, err := openSource(m.Source, allowed)
	if err != nil {
		return invalid("%s", err)
	}
	defer source.Close()
	if _, err := source.topics(ctx, nil); err != nil {
		return invalid("%s", err)
	}
	return nil
}

func (s *Service) afterSurvey(ctx context.Context, m *cluster.Mirror) Report {
	if m.State == cluster.MirrorRunning {
		patient, cancel := context.WithTimeout(ctx, changePatience)
		defer cancel()
		_, _ = s.survey(patient, s.cluster.Controller(), m) // The next survey goes on with it, and the report shows how it stands.
	}
	return s.gather(ctx, m)
}

// List gives the namespace's mirrors in order of name.
func (s *Service) List(ctx context.Context, session *broker.Session) ([]Report, error) {
	if err := s.authorize(ctx, session, viewRight); err != nil {
		return nil, err
	}
	reports := []Report{}
	for _, m := range s.cluster.View().Mirrors {
		if m.NamespaceID == session.Home().ID {
			reports = append(reports, s.gather(ctx, m))
		}
	}
	slices.SortFunc(reports, func(a, b Report) int { return cmp.Compare(a.Name, b.Name) })
	return reports, nil
}

// Describe asks this cluster's nodes, and so works while the source is down.
func (s *Service) Describe(ctx context.Context, session *broker.Session, name string) (Report, error) {
	m, err := s.find(ctx, session, viewRight, name)
	if err != nil {
		return Report{}, err
	}
	return s.gather(ctx, m), nil
}

// CheckUnowned refuses a user's change to a mirror that a service manages.
func (s *Service) CheckUnowned(ctx context.Context, session *broker.Session, name string) error {
	m, err := s.find(ctx, session, changeRight, name)
	if err == nil && m.Owner != "" {
		return invalid("the mirror %s is managed by its %s", m.Name, m.Owner)
	}
	return err
}

// change stores what edit makes of a copy of the mirror, and starts again if another change comes between.
func (s *Service) change(ctx context.Context, session *broker.Session, name string, edit func(*cluster.Mirror) error) (*cluster.Mirror, error) {
	for {
		former, err := s.find(ctx, session, changeRight, name)
		if err != nil {
			return nil, err
		}
		if !former.State.Follows() {
			return former, errPromoted
		}
		m := *former
		if err := edit(&m); err != nil {
			return nil, err
		}
		if stored, err := s.cluster.PutMirror(ctx, m); !errors.Is(err, cluster.ErrConflict) {
			return stored, err
		}
	}
}

var errPromoted = invalid("the mirror has been promoted, and follows its source no more")

// Update changes a mirror. Topics that no longer match its pattern go on being mirrored.
func (s *Service) Update(ctx context.Context, session *broker.Session, name string, c Change) (Report, error) {
	m, err := s.change(ctx, session, name, func(m *cluster.Mirror) error {
		if err := c.applyTo(m); err != nil || c.Source == nil {
			return err
		}
		return s.probe(ctx, m)
	})
	if err != nil {
		return Report{}, err
	}
	session.Audit("mirror updated", "mirror", m.Name, "source", m.Source.Addresses, "topics", m.Topics)
	return s.afterSurvey(ctx, m), nil
}

// Pause stops the copying. The topics stay read-only, and the lag is still measured.
func (s *Service) Pause(ctx context.Context, session *broker.Session, name string) (Report, error) {
	return s.enter(ctx, session, name, cluster.MirrorPaused, "mirror paused")
}

// Resume also has halted partitions compared again at once.
func (s *Service) Resume(ctx context.Context, session *broker.Session, name string) (Report, error) {
	return s.enter(ctx, session, name, cluster.MirrorRunning, "mirror resumed")
}

func (s *Service) enter(ctx context.Context, session *broker.Session, name string, state cluster.MirrorState, what string) (Report, error) {
	m, err := s.change(ctx, session, name, func(m *cluster.Mirror) error {
		m.State = state
		return nil
	})
	if err != nil {
		return Report{}, err
	}
	session.Audit(what, "mirror", m.Name)
	return s.gather(ctx, m), nil
}

// Delete refuses a mirror that has read-only topics, unless they go with it.
func (s *Service) Delete(ctx context.Context, session *broker.Session, name string, withTopics bool) error {
	m, err := s.find(ctx, session, changeRight, name)
	if err != nil {
		return err
	}
	topics := s.cluster.View().MirroredTopics(m)
	if err := s.cluster.DeleteMirror(ctx, m, withTopics); err != nil {
		return err
	}
	session.Audit("mirror deleted", "mirror", m.Name, "topics_deleted", len(topics))
	return nil
}
