package schema

import (
	"context"
	"errors"
	"fmt"

	"caudal/internal/cluster"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/service/schema/format"
)

// SubjectOf names the subject of a topic's keys or values.
func SubjectOf(t *cluster.Topic, part format.Part) string {
	if subject := ruleOf(t, part).Subject; subject != "" {
		return subject
	}
	return t.Name + "-" + string(part)
}

func ruleOf(t *cluster.Topic, part format.Part) cluster.SchemaRule {
	if part == format.KeyPart {
		return t.Config.Schema.Key
	}
	return t.Config.Schema.Value
}

// TopicSchema is the latest schema of a topic's values, or nil if there is none. It checks no rights.
func (s *Service) TopicSchema(ctx context.Context, t *cluster.Topic) (*format.Schema, error) {
	store, err := s.store(t.Namespace)
	if err != nil {
		return nil, err
	}
	in, err := store.fresh(ctx)
	if err != nil {
		return nil, err
	}
	latest := in.latest(SubjectOf(t, format.ValuePart))
	if latest == nil || latest.Type == format.Custom {
		return nil, nil
	}
	return s.parser.stored(ctx, in, latest)
}

// latest is nil if the subject has no version.
func (s *state) latest(name string) *Schema {
	sub := s.subject(name)
	if i := sub.find(Latest, false); i >= 0 {
		return s.schemas[sub.Versions[i].ID]
	}
	return nil
}

// Decode returns a checked part of an event, by the schema that it names in any subject or, for bare JSON,
// by its topic's latest. It checks no rights. An error other than ErrMismatch may pass.
func (s *Service) Decode(ctx context.Context, t *cluster.Topic, r *record.Record, part format.Part) (format.Datum, error) {
	m, err := s.newMatcher(ctx, t, part)
	if err != nil {
		return format.Datum{}, err
	}
	d, err := m.match(ctx, r)
	// The copy may be older than the schema. But any bytes that begin with 0 or 1 seem to
	// have a tag, and a backlog of those must not wait for a read each.
	if m.missed && m.tag != (format.Tag{}) && m.store.misses.Allow() {
		if err = m.refresh(ctx); err == nil {
			d, err = m.match(ctx, r)
		}
	}
	return d, err
}

// checkBatch runs on the goroutine of the producer's connection.
func (s *Service) checkBatch(t *cluster.Topic, batch record.Batch) error {
	for _, part := range []format.Part{format.KeyPart, format.ValuePart} {
		if !ruleOf(t, part).Required {
			continue
		}
		err := s.checkPart(context.Background(), t, batch, part)
		if err != nil && !errors.Is(err, record.ErrInvalid) {
			// Every protocol has its clients retry this one.
			return fmt.Errorf("%w to read the topic's schemas: %s", replica.ErrNotEnoughReplicas, err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) checkPart(ctx context.Context, t *cluster.Topic, batch record.Batch, part format.Part) error {
	m, err := s.newMatcher(ctx, t, part)
	if err != nil {
		return err
	}
	m.strict = true
	number, refreshed := 0, false
	for r, err := range batch.Records() {
		if number++; err != nil {
			return err
		}
		if part.Of(&r) == nil { // a tombstone, or an event without a key
			continue
		}
		// Only a copy that is newer than the batch may refuse it.
		if _, err = m.match(ctx, &r); err != nil && !refreshed {
			if refreshed, err = true, m.refresh(ctx); err == nil {
				_, err = m.match(ctx, &r)
			}
		}
		if err != nil {
			return fmt.Errorf("the %s of event %d of %d: %w", part, number, batch.Count(), err)
		}
	}
	return nil
}

// matcher finds the schemas of a run of events.
type matcher struct {
	parser  *parser
	store   *store
	in      *state
	part    format.Part
	subject string
	// strict takes only the subject's own versions.
	strict bool

	// These are of the last event, since the next one mostly has the same.
	tag    format.Tag
	stored *Schema
	schema *format.Schema
	missed bool // in has no schema for the tag
}

func (s *Service) newMatcher(ctx context.Context, t *cluster.Topic, part format.Part) (m matcher, err error) {
	m = matcher{parser: s.parser, part: part, subject: SubjectOf(t, part)}
	if m.store, err = s.store(t.Namespace); err == nil {
		m.in, err = m.store.recent(ctx)
	}
	return m, err
}

func (m *matcher) refresh(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	m.schema = nil
	m.in, err = m.store.fresh(ctx)
	return err
}

func (m *matcher) match(ctx context.Context, r *record.Record) (format.Datum, error) {
	frame, err := format.ReadFrame(r, m.part)
	if err != nil {
		return format.Datum{}, fmt.Errorf("%w: %w", ErrMismatch, err)
	}
	if m.schema == nil || m.tag != frame.Tag {
		m.tag, m.schema = frame.Tag, nil
		m.stored, err = m.choose()
		if m.missed = err != nil; m.missed {
			return format.Datum{}, fmt.Errorf("%w: %w", ErrMismatch, err)
		}
		if m.schema, err = m.parser.stored(ctx, m.in, m.stored); err != nil {
			return format.Datum{}, err
		}
	}
	d, err := frame.Datum(m.schema)
	if err == nil {
		d, err = d.Checked()
	}
	if err != nil {
		return d, fmt.Errorf("%w: %w (schema %d)", ErrMismatch, err, m.stored.ID)
	}
	return d, nil
}

func (m *matcher) choose() (*Schema, error) {
	if m.tag == (format.Tag{}) {
		if latest := m.in.latest(m.subject); latest != nil && latest.Type == format.JSON {
			return latest, nil
		}
		return nil, fmt.Errorf("it names no schema, and the subject %q has no JSON schema for bare JSON", m.subject)
	}
	schema := m.in.tagged(m.tag)
	if schema == nil {
		return nil, fmt.Errorf("no schema has the id %s", m.tag)
	}
	if _, ok := m.in.subject(m.subject).byID[schema.ID]; ok || !m.strict || m.subject == cluster.AnySubject {
		return schema, nil
	}
	if _, ok := m.in.holding(m.subject, schema.GUID, false); ok { // An import can give one schema two ids.
		return schema, nil
	}
	return nil, fmt.Errorf("the schema %s is not a version of the subject %q", m.tag, m.subject)
}
