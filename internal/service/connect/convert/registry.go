package convert

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/record"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

var registryTypes = map[string]format.Type{Avro: format.Avro, Protobuf: format.Protobuf, JSONSchema: format.JSON}

const (
	// latestLasts is how long a subject's latest version is taken to be that.
	latestLasts = 10 * time.Second
	maxWriters  = 1000
)

// registry converts by the namespace's schemas.
type registry struct {
	schemas   *schema.Service
	client    schema.Registry
	part      format.Part
	kind      format.Type
	registers bool
	writers   map[writerKey]*writer
}

// writerKey has no schema for the subject's latest version.
type writerKey struct {
	topic  cluster.ID
	schema string
}

// A writer frames JSON texts as the payloads of one schema.
type writer struct {
	frame func(text []byte) ([]byte, error)
	made  time.Time
}

func (r *registry) decode(ctx context.Context, t *cluster.Topic, stored *record.Record) (any, error) {
	if err := r.client.MayRead(); err != nil {
		return nil, err
	}
	datum, err := r.schemas.Decode(ctx, t, stored, r.part)
	if errors.Is(err, schema.ErrMismatch) && r.isBehind(ctx, t, stored) {
		datum, err = r.schemas.Decode(ctx, t, stored, r.part)
	}
	if errors.Is(err, schema.ErrMismatch) {
		return nil, unfit(r.part, err)
	} else if err != nil {
		return nil, err
	}
	value, err := datum.Value()
	if err != nil {
		return nil, unfit(r.part, err)
	}
	return value, nil
}

// isBehind brings this node's copy of the registry up to date. Decode rations that, and a sound event must not be rejected for it.
func (r *registry) isBehind(ctx context.Context, t *cluster.Topic, stored *record.Record) bool {
	frame, err := format.ReadFrame(stored, r.part)
	if err != nil || frame.Tag == (format.Tag{}) {
		_, err = r.client.Version(ctx, schema.SubjectOf(t, r.part), schema.Latest, false)
	} else {
		_, err = r.client.Tagged(ctx, frame.Tag)
	}
	return err == nil
}

func (r *registry) encode(ctx context.Context, t *cluster.Topic, d plugin.Data) ([]byte, error) {
	key := writerKey{topic: t.ID}
	if own := schemaOf(d); r.registers && r.kind == format.Avro && own != noSchema {
		key.schema = own
	}
	w := r.writers[key]
	if w == nil || key.schema == "" && time.Since(w.made) > latestLasts {
		frame, err := r.framer(ctx, schema.SubjectOf(t, r.part), key.schema)
		if err != nil {
			return nil, err
		}
		if len(r.writers) == maxWriters {
			clear(r.writers)
		}
		w = &writer{frame, time.Now()}
		r.writers[key] = w
	}
	data, err := toJSON(d.Value)
	if err == nil {
		data, err = w.frame(data)
	}
	if err != nil {
		return nil, unfit(r.part, err)
	}
	return data, nil
}

func (r *registry) framer(ctx context.Context, subject, connectSchema string) (func([]byte) ([]byte, error), error) {
	if connectSchema != "" {
		return r.register(ctx, subject, connectSchema)
	}
	v, err := r.client.Version(ctx, subject, schema.Latest, false)
	if err != nil {
		return nil, fmt.Errorf("find the latest schema of the subject %q, by which the %s is written: %w", subject, r.part, err)
	}
	if v.Type != r.kind {
		return nil, fmt.Errorf("the subject %q holds %s, and %s.converter is for %s", subject, v.Type, r.part, r.kind)
	}
	imports, err := v.Imports()
	if err != nil {
		return nil, err
	}
	parsed, err := format.Parse(v.Type, v.Text, imports)
	return func(text []byte) ([]byte, error) {
		datum, err := parsed.Encode(text, nil)
		if err != nil {
			return nil, err
		}
		return datum.Framed(v.ID), nil
	}, err
}

// register adds the Avro form of Connect's schema to the subject.
func (r *registry) register(ctx context.Context, subject, connectSchema string) (func([]byte) ([]byte, error), error) {
	translated, err := translate(connectSchema)
	if err != nil {
		return nil, unfit(r.part, err)
	}
	v, err := r.client.Register(ctx, schema.Proposal{Subject: subject, Type: format.Avro, Text: translated.text})
	if err != nil {
		return nil, fmt.Errorf("register the schema of the %s in the subject %q: %w", r.part, subject, err)
	}
	return func(text []byte) ([]byte, error) {
		return translated.encode(binary.BigEndian.AppendUint32([]byte{0}, uint32(v.ID)), text)
	}, nil
}
