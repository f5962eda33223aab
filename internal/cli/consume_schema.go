package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/endpoint/admin"
	"caudal/internal/service/schema/format"
)

// mostMisses bounds the lookups that fail, since any bytes that begin with 0 or 1 seem to name a schema.
const mostMisses = 16

var errTooManyMisses = errors.New("too many unknown schemas")

// decoder turns the keys and values that name a schema into JSON.
type decoder struct {
	cmd    *cobra.Command
	client *client
	// strict stops at what it cannot decode. Otherwise that is printed as it is.
	strict, off bool

	known  map[format.Tag]knownSchema
	misses int
	warned bool
}

type knownSchema struct {
	id     int32
	schema *format.Schema
	err    error
}

// decodedEvent has the parts that could be decoded.
type decodedEvent struct {
	Key           json.RawMessage `json:"decoded_key,omitzero"`
	KeySchemaID   int32           `json:"key_schema_id,omitzero"`
	Value         json.RawMessage `json:"decoded_value,omitzero"`
	ValueSchemaID int32           `json:"value_schema_id,omitzero"`
}

func (d *decoder) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&d.strict, "decode", false, "stop at an event that names a schema and cannot be decoded, instead of printing its bytes")
	cmd.Flags().BoolVar(&d.off, "raw", false, "print the bytes, also of events that name a schema")
	cmd.MarkFlagsMutuallyExclusive("decode", "raw")
}

func (d *decoder) decode(r *kgo.Record, withKey bool) (e decodedEvent, err error) {
	if d.off {
		return e, nil
	}
	if e.Value, e.ValueSchemaID, err = d.decodePart(r, format.ValuePart, r.Value); err == nil && withKey {
		e.Key, e.KeySchemaID, err = d.decodePart(r, format.KeyPart, r.Key)
	}
	return e, err
}

func (d *decoder) decodePart(r *kgo.Record, part format.Part, data []byte) (text []byte, id int32, _ error) {
	frame, _ := readFrame(r, part) // What is cut short names no schema.
	if data == nil || frame.Tag == (format.Tag{}) {
		return nil, 0, nil
	}
	found := d.find(frame.Tag)
	datum, err := format.Datum{}, found.err
	if err == nil {
		datum, err = frame.Datum(found.schema)
	}
	if err == nil {
		err = datum.Check()
	}
	if err == nil {
		text, err = datum.JSON()
	}
	switch {
	case err == nil:
		return text, found.id, nil
	case d.strict:
		return nil, 0, fmt.Errorf("decode the %s at offset %d of partition %d: %w", part, r.Offset, r.Partition, err)
	case !d.warned:
		d.warned = true
		warn(d.cmd, "the %s at offset %d of partition %d seems to name schema %s; it and others that cannot be decoded are printed as they are: %v",
			part, r.Offset, r.Partition, frame.Tag, err)
	}
	return nil, 0, nil
}

func (d *decoder) find(tag format.Tag) knownSchema {
	found, ok := d.known[tag]
	if ok {
		return found
	} else if d.misses == mostMisses {
		return knownSchema{err: errTooManyMisses}
	}
	// An event that is read gets printed, even after Ctrl-C.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(d.cmd.Context()), d.client.timeout)
	defer cancel()
	var text admin.SchemaText
	if found.err = d.client.callIn(ctx, "", http.MethodGet, "/schema-ids/"+tag.String(), nil, &text); found.err == nil {
		found.id = text.ID
		found.schema, found.err = parseSchemaText(text)
	}
	if found.err != nil {
		d.misses++
	}
	d.known[tag] = found
	return found
}
