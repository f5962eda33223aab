package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/record"
)

// Drain returns once the mirror has every topic, event and group offset that the source had at the call.
// It fails at once for a halted partition, with ErrDiverged, and tries all else again until ctx ends.
func (s *Service) Drain(ctx context.Context, session *broker.Session, name string) (Report, error) {
	d := drain{Service: s}
	var obstacle error
	for wait := pollInterval; ; wait = min(wait+pollInterval, tick) {
		m, err := s.find(ctx, session, changeRight, name)
		switch {
		case err != nil && obstacle == nil:
			return Report{}, err
		case err != nil:
		case m.State != cluster.MirrorRunning:
			return s.gather(ctx, m), invalid("the mirror is %s, so it cannot catch up", m.State)
		default:
			if err = d.step(ctx, m); err == nil || errors.Is(err, ErrDiverged) {
				return d.report, err
			}
		}
		if ctx.Err() == nil || obstacle == nil {
			obstacle = err
		}
		if !pause(ctx, wait) {
			return d.report, fmt.Errorf("%w: the mirror has not caught up: %s", cluster.ErrConflict, obstacle.Error())
		}
	}
}

type drain struct {
	*Service
	// targets are the source's ends, once they are known.
	targets map[address]record.Offset
	report  Report
}

// step returns why the drain is not over.
func (d *drain) step(ctx context.Context, m *cluster.Mirror) (err error) {
	if d.targets == nil {
		if _, err = d.catchUp(ctx, m); err == nil {
			d.targets, err = d.sourceEnds(ctx, m)
		}
	}
	d.report = d.gather(ctx, m)
	for _, t := range d.report.Topics {
		for _, p := range t.Partitions {
			switch target, wanted := d.targets[address{t.Name, p.Partition}]; {
			case p.Halted:
				return fmt.Errorf("%w: partition %d of %s: %s", ErrDiverged, p.Partition, t.Name, p.Problem)
			case err == nil && wanted && (p.End < int64(target) || !p.Checked):
				err = fmt.Errorf("partition %d of %s is at %d of %d; the lag is %d events", p.Partition, t.Name, p.End, target, d.report.LagEvents)
			}
		}
	}
	if err != nil {
		return err
	}
	// Group offsets were cut down to the ends before.
	found, err := d.catchUp(ctx, m)
	if err == nil && found.PassedOver != "" {
		err = fmt.Errorf("not all offsets of group %.200q are copied", found.PassedOver)
	}
	return err
}

// catchUp has a survey made, and returns what it could not do.
func (s *Service) catchUp(ctx context.Context, m *cluster.Mirror) (findings, error) {
	found, err := s.survey(ctx, s.cluster.Controller(), m)
	if err != nil {
		return found, err
	}
	if found.Failure != "" {
		return found, errors.New(found.Failure)
	}
	for name, why := range found.Unmirrored {
		return found, fmt.Errorf("%s is not mirrored: %s", name, why)
	}
	return found, s.cluster.Sync(ctx)
}

// sourceEnds leaves out the topics that the source has deleted.
func (s *Service) sourceEnds(ctx context.Context, m *cluster.Mirror) (map[address]record.Offset, error) {
	w, err := s.workerOf(ctx, revision{m.Serial, m.Revision})
	if err != nil {
		return nil, err
	}
	theirs, err := w.source.topics(ctx, nil)
	if err != nil {
		return nil, err
	}
	asked, ends := map[address]int32{}, map[address]record.Offset{}
	for _, t := range s.cluster.View().MirroredTopics(m) {
		if theirs[t.Name] != nil && isSuccessor(*t.Origin, theirs[t.Name]) {
			return nil, fmt.Errorf("%w: the source's topic %s was deleted and created again", ErrDiverged, t.Name)
		}
		for index := 0; index < len(t.Partitions) && theirs[t.Name] != nil; index++ {
			asked[address{t.Name, int32(index)}] = int32(record.NoEpoch)
		}
	}
	if len(asked) == 0 {
		return ends, nil
	}
	for at, end := range bounds(ctx, w.source, latest, asked) {
		if ends[at] = end.offset; end.err != nil {
			return nil, fmt.Errorf("find the end of partition %d of %s at the source: %w", at.index, at.topic, end.err)
		}
	}
	return ends, nil
}

// Promote makes a mirror's topics ordinary ones. Without force it drains first, and with force it does not
// ask the source. It reports the mirror as it stood just before, and may be repeated.
func (s *Service) Promote(ctx context.Context, session *broker.Session, name string, force bool) (report Report, err error) {
	m, err := s.find(ctx, session, changeRight, name)
	if err != nil {
		return Report{}, err
	}
	if force || !m.State.Follows() {
		report = s.gather(ctx, m)
	} else if report, err = s.Drain(ctx, session, name); err != nil {
		return report, err
	}
	// The wait for the source may have used up the caller's time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), promotionPatience)
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	m, err = s.change(ctx, session, name, func(m *cluster.Mirror) error {
		m.State = cluster.MirrorPromoting
		return nil
	})
	if err == nil {
		session.Audit("mirror promoted", "mirror", m.Name, "forced", force, "lag_events", report.LagEvents)
	} else if !errors.Is(err, errPromoted) {
		return report, err
	}
	if m, err = s.finishPromotion(ctx, m); err != nil {
		return report, fmt.Errorf("the promotion has begun, and will be finished when it can be: %w", err)
	}
	report.Summary = summarize(m)
	return report, nil
}

const promotionPatience = 30 * time.Second

// finishPromotion closes every partition to the mirror, in its log, before any opens to producers.
func (s *Service) finishPromotion(ctx context.Context, m *cluster.Mirror) (*cluster.Mirror, error) {
	if m.State == cluster.MirrorPromoted {
		return m, nil
	}
	if _, err := atLeaders(ctx, s.cluster.View().MirroredTopics(m), s.promote, m.Serial); err != nil {
		return nil, err
	}
	// The credentials have no further use.
	promoted := *m
	promoted.State, promoted.Source.Password, promoted.Source.Key = cluster.MirrorPromoted, "", ""
	stored, err := s.cluster.PutMirror(ctx, promoted)
	if now := s.cluster.View().MirrorBySerial(m.Serial); err != nil && now != nil && now.State == cluster.MirrorPromoted {
		return now, nil
	}
	return stored, err
}
