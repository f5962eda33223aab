// Package convert turns stored keys and values into a plugin's Data and back, as Connect's converters do.
//
// An error that is ErrData concerns that one record. Any other concerns the task. A Converter is for one goroutine.
package convert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/record"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/render"
	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

// The converters.
const (
	Bytes      = "ByteArrayConverter"
	String     = "StringConverter"
	JSON       = "JsonConverter"
	Avro       = "AvroConverter"
	Protobuf   = "ProtobufConverter"
	JSONSchema = "JsonSchemaConverter"
)

// Names lists them.
var Names = []string{Bytes, String, JSON, Avro, Protobuf, JSONSchema}

// ErrData marks a key or a value that cannot be converted.
var ErrData = errors.New("cannot be converted")

// Converter converts one part of records.
type Converter struct {
	// Name is one of Names.
	Name string

	part      format.Part
	enveloped bool
	registry  *registry // nil unless the converter is one of the registry's
}

// New reads the part's settings. The registry is used with the session's rights.
func New(config plugin.Config, part format.Part, schemas *schema.Service, session *broker.Session) *Converter {
	setting := string(part) + ".converter"
	c := &Converter{Name: config[setting], part: part, enveloped: config.Bool(setting + ".schemas.enable")}
	if kind, registered := registryTypes[c.Name]; registered {
		c.registry = &registry{
			schemas: schemas, client: schemas.For(session), part: part, kind: kind,
			registers: config.Bool(setting + ".auto.register.schemas"), writers: map[writerKey]*writer{},
		}
	}
	return c
}

func unfit(part format.Part, err error) error { return fmt.Errorf("the %s %w: %w", part, ErrData, err) }

// Decode reads the part of a record of that topic. The result shares the record's bytes.
func (c *Converter) Decode(ctx context.Context, t *cluster.Topic, r *record.Record) (d plugin.Data, err error) {
	switch d.Bytes = c.part.Of(r); {
	case d.Bytes == nil:
	case c.Name == Bytes:
		d.Value = d.Bytes
	case c.Name == String:
		d.Value = string(d.Bytes)
	case c.registry != nil:
		d.Value, err = c.registry.decode(ctx, t, r)
	default:
		if err = c.decodeJSON(&d); err != nil {
			err = unfit(c.part, err)
		}
	}
	return d, err
}

func (c *Converter) decodeJSON(d *plugin.Data) error {
	if len(d.Bytes) > 0 && d.Bytes[0] == 0 {
		return fmt.Errorf("it begins with a schema's id, which %s.converter=%s, %s or %s reads", c.part, Avro, Protobuf, JSONSchema)
	}
	if !c.enveloped {
		return parse(d.Bytes, &d.Value)
	}
	var envelope map[string]json.RawMessage
	if parse(d.Bytes, &envelope) != nil || len(envelope) != 2 || envelope["schema"] == nil || envelope["payload"] == nil {
		return fmt.Errorf(`it is not JSON with just the fields "schema" and "payload"; for plain JSON, set %s.converter.schemas.enable=false`, c.part)
	}
	if string(envelope["schema"]) != "null" {
		d.Schema = envelope["schema"]
	}
	return parse(envelope["payload"], &d.Value)
}

// parse keeps every digit of a number.
func parse(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF"))))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("it is not JSON: something follows the first value")
	}
	return nil
}

// Encode gives the bytes to store in that topic, which are nil for a null. They may be d's own.
func (c *Converter) Encode(ctx context.Context, t *cluster.Topic, d plugin.Data) (data []byte, err error) {
	switch {
	case d.Value == nil:
		return nil, nil
	case c.registry != nil:
		return c.registry.encode(ctx, t, d)
	case c.Name != JSON:
		data, err = Plain(d.Value)
	default:
		if data, err = toJSON(d.Value); c.enveloped {
			data = fmt.Appendf(nil, `{"schema":%s,"payload":%s}`, schemaOf(d), data)
		}
	}
	if err != nil {
		return nil, unfit(c.part, err)
	}
	return data, nil
}

// Plain gives text and bytes as they are, and anything else as JSON.
func Plain(value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case []byte:
		return value, nil
	case string:
		return []byte(value), nil
	}
	return toJSON(value)
}

func toJSON(value any) ([]byte, error) {
	if raw, ok := value.(json.RawMessage); ok {
		return raw, nil
	}
	return render.Marshal(value)
}

const noSchema = "null"

// schemaOf gives text and bytes the schemas that Connect does.
func schemaOf(d plugin.Data) string {
	if d.Schema != nil {
		return string(d.Schema)
	}
	switch d.Value.(type) {
	case string:
		return `{"type":"string","optional":false}`
	case []byte:
		return `{"type":"bytes","optional":false}`
	}
	return noSchema
}
