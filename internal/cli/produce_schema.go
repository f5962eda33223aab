package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
	"caudal/internal/event"
	"caudal/internal/record"
	"caudal/internal/service/schema/format"
)

// framing is how an event names its schema.
type framing int

const (
	usualFraming framing = iota // Azure's for a group's schema, and otherwise Confluent's
	confluentFraming
	azureFraming
	noFraming
)

// encodeSettings are produce's flags for schemas.
type encodeSettings struct {
	valueSchema, keySchema, message string
	framing                         framing
	raw                             bool
}

func (s *encodeSettings) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.valueSchema, "schema", "", "encode values, given as JSON, with this `SUBJECT[@VERSION]` (default the topic's, if it requires one)")
	flags.StringVar(&s.keySchema, "key-schema", "", "likewise for keys: a `SUBJECT[@VERSION]`")
	flags.StringVar(&s.message, "message", "", "the `name` of the values' Protobuf message (default the schema's first)")
	addParsed(flags, &s.framing, oneOf(map[string]framing{"confluent": confluentFraming, "azure": azureFraming, "none": noFraming}),
		"framing", "", "`how` a value names its schema: confluent, azure, or none for bare JSON (default azure for a group's schema, else confluent)")
	flags.BoolVar(&s.raw, "raw", false, "send the bytes as they are, even if the topic requires a schema")
	for _, other := range []string{"schema", "key-schema", "message", "framing"} {
		cmd.MarkFlagsMutuallyExclusive("raw", other)
	}
}

// encoder turns a part of each event from JSON into a schema's encoding.
type encoder struct {
	part    format.Part
	id      int32
	schema  *format.Schema
	message []int
	framing framing
	headers []kgo.RecordHeader
	// isText says that the schema is of one string, which then needs no quotes.
	isText bool
}

// encoders takes the topic's settings.
func (s *encodeSettings) encoders(ctx context.Context, c *client, topic string, settings map[string]string) (encoders []*encoder, _ error) {
	for _, part := range []format.Part{format.KeyPart, format.ValuePart} {
		e, message, named := &encoder{part: part, framing: confluentFraming}, "", s.keySchema
		if part == format.ValuePart {
			e.framing, message, named = s.framing, s.message, s.valueSchema
		}
		prefix := "schema." + string(part)
		if own := settings[prefix+".subject"]; named == "" && !s.raw && settings[prefix+".required"] == "true" && own != cluster.AnySubject {
			named = cmp.Or(own, topic+"-"+string(part)) + "@latest"
		}
		if named == "" {
			if part == format.ValuePart && (message != "" || e.framing != usualFraming) {
				return nil, errors.New("--message and --framing need --schema")
			}
			continue
		}
		if err := e.load(ctx, c, named, message); err != nil {
			return nil, fmt.Errorf("the %s's schema: %w", part, err)
		}
		encoders = append(encoders, e)
	}
	return encoders, nil
}

func (e *encoder) load(ctx context.Context, c *client, named, message string) error {
	var text admin.SchemaText
	subject, version, err := splitVersion(named)
	if err == nil {
		err = c.callOnSubject(ctx, http.MethodGet, subject, versionPath(version), nil, &text)
	}
	if err == nil {
		e.schema, err = parseSchemaText(text)
	}
	if err == nil && message != "" {
		e.message, err = e.schema.FindMessage(message)
	}
	if err != nil {
		return err
	}
	e.id, e.isText = text.ID, e.schema.Shape().Kind == format.StringKind
	if e.framing == usualFraming && strings.Contains(subject, ":") && e.message == nil {
		e.framing = azureFraming
	}
	switch {
	case e.framing == noFraming && e.schema.Type != format.JSON:
		return errors.New("only JSON can go without a frame")
	case e.framing == azureFraming && e.message != nil:
		return errors.New("only Confluent's frame can name a message")
	case e.framing == azureFraming:
		id, err := format.ParseUUID(text.AzureID)
		// Azure's Kafka deserializers read the first, and its AMQP clients get the second as the content type.
		contentType := e.schema.Type.ContentType(id)
		e.headers = []kgo.RecordHeader{{Key: format.ContentTypeHeader, Value: []byte(contentType)}, kgo.RecordHeader(event.WithContentType(contentType))}
		return err
	}
	return nil
}

func parseSchemaText(text admin.SchemaText) (*format.Schema, error) {
	imports := make([]format.Import, len(text.Imports))
	for i, imported := range text.Imports {
		imports[i] = format.Import(imported)
	}
	return format.Parse(format.Type(text.Type), cmp.Or(text.Descriptor, text.Schema), imports)
}

// readFrame takes a client's record.
func readFrame(r *kgo.Record, part format.Part) (format.Frame, error) {
	own := record.Record{Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		own.Headers = append(own.Headers, record.Header(h))
	}
	return format.ReadFrame(&own, part)
}

// encode leaves alone a null, and what names a schema already, such as a copied event.
func (e *encoder) encode(r *kgo.Record) error {
	data := &r.Value
	if e.part == format.KeyPart {
		data = &r.Key
	}
	if frame, _ := readFrame(r, e.part); *data == nil || frame.Tag != (format.Tag{}) {
		return nil
	}
	text := *data
	if e.isText && !bytes.HasPrefix(text, []byte(`"`)) {
		text, _ = json.Marshal(string(text)) // A string never fails.
	}
	d, err := e.schema.Encode(text, e.message)
	if err != nil {
		return fmt.Errorf("the %s does not match schema %d: %w", e.part, e.id, err)
	}
	if *data = append([]byte{}, d.Payload...); e.framing == usualFraming || e.framing == confluentFraming {
		*data = d.Framed(e.id)
	}
	r.Headers = append(r.Headers, e.headers...)
	return nil
}
