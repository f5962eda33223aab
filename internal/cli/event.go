package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An event's JSON form is what consume prints and produce reads. Bytes that
// are UTF-8 go under "key" and "value", others under "key_base64" and
// "value_base64", and null differs from empty.

// anyPartition leaves a record's partition to its key.
const anyPartition = -1

type printedPair struct {
	Key         any    `json:"key,omitzero"`
	KeyBase64   []byte `json:"key_base64,omitzero"`
	Value       any    `json:"value,omitzero"`
	ValueBase64 []byte `json:"value_base64,omitzero"`
}

type printedEvent struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Timestamp string `json:"timestamp"`
	printedPair
	Headers []printedPair `json:"headers"`
	decodedEvent
}

func printEvent(w io.Writer, r *kgo.Record) error { return printDecoded(w, r, decodedEvent{}) }

func printDecoded(w io.Writer, r *kgo.Record, decoded decodedEvent) error {
	event := printedEvent{
		r.Topic, r.Partition, r.Offset, r.Timestamp.UTC().Format("2006-01-02T15:04:05.000Z"),
		newPrintedPair(r.Key, r.Value), make([]printedPair, len(r.Headers)), decoded,
	}
	for i, header := range r.Headers {
		event.Headers[i] = newPrintedPair([]byte(header.Key), header.Value)
	}
	return printJSONLine(w, event)
}

func newPrintedPair(key, value []byte) (pair printedPair) {
	pair.Key, pair.KeyBase64 = textOrBinary(key)
	pair.Value, pair.ValueBase64 = textOrBinary(value)
	return pair
}

func textOrBinary(data []byte) (text any, binary []byte) {
	switch {
	case data == nil:
		return json.RawMessage("null"), nil
	case utf8.Valid(data):
		return string(data), nil
	}
	return nil, data
}

type readPair struct {
	Key         json.RawMessage `json:"key"`
	KeyBase64   []byte          `json:"key_base64"`
	Value       json.RawMessage `json:"value"`
	ValueBase64 []byte          `json:"value_base64"`
}

type readEvent struct {
	readPair
	Partition *int32          `json:"partition"`
	Timestamp *string         `json:"timestamp"`
	Headers   json.RawMessage `json:"headers"`
	// These say where the event was, not where it goes.
	Topic  json.RawMessage `json:"topic"`
	Offset json.RawMessage `json:"offset"`
	// These only repeat the key and the value.
	decodedEvent
}

// parseEvent reads one line of JSON Lines. The record shares no bytes with it.
func parseEvent(line []byte) (*kgo.Record, error) {
	if !utf8.Valid(line) {
		// The decoder would put U+FFFD in the place of those bytes.
		return nil, errors.New("it is not UTF-8; save the file as UTF-8, and give binary data as value_base64")
	}
	var event readEvent
	if err := decodeStrictly(line, &event); err != nil {
		return nil, fmt.Errorf(`%w (want an object such as {"key":"k","value":"v"}; without --format jsonl each line is sent as it is)`, err)
	}
	r := &kgo.Record{Partition: anyPartition}
	var err error
	if r.Key, r.Value, err = event.bytes(); err != nil {
		return nil, err
	}
	if r.Headers, err = parseHeaders(event.Headers); err != nil {
		return nil, fmt.Errorf("headers: %w", err)
	}
	if event.Partition != nil {
		if r.Partition = *event.Partition; r.Partition < 0 {
			return nil, fmt.Errorf("partition %d is negative", r.Partition)
		}
	}
	if event.Timestamp != nil {
		r.Timestamp, err = time.Parse(time.RFC3339, normalTime(*event.Timestamp))
		// The client counts nanoseconds in 64 bits.
		if err != nil || r.Timestamp.Before(time.UnixMilli(-1)) || r.Timestamp.After(time.Unix(0, math.MaxInt64)) {
			return nil, fmt.Errorf("timestamp %q is not a time with its zone between 1970 and 2262, such as 2026-03-01T12:00:00Z", *event.Timestamp)
		}
	}
	return r, nil
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return fmt.Errorf("a JSON %s is not an object", wrong.Value)
		}
		return fmt.Errorf("%q cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	if err == nil && len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("there is more text after the JSON")
	}
	return err
}

func (p readPair) bytes() (key, value []byte, err error) {
	switch {
	case p.Value == nil && p.ValueBase64 == nil:
		// A null value deletes a key in many systems, so it is never assumed.
		return nil, nil, errors.New(`"value" is missing; write "value":null for an event without one`)
	case p.Value != nil && p.ValueBase64 != nil, p.Key != nil && p.KeyBase64 != nil:
		return nil, nil, errors.New("a field is given both as text and as base64")
	}
	if key, err = fieldBytes(p.Key, p.KeyBase64); err != nil {
		return nil, nil, err
	}
	value, err = fieldBytes(p.Value, p.ValueBase64)
	return key, value, err
}

// fieldBytes is a string's text, nil for null, and any other JSON as written.
func fieldBytes(field json.RawMessage, binary []byte) ([]byte, error) {
	switch {
	case field == nil:
		return binary, nil
	case string(field) == "null":
		return nil, nil
	case field[0] != '"':
		return field, nil
	}
	var text string
	err := json.Unmarshal(field, &text)
	return []byte(text), err
}

// parseHeaders reads a list of pairs, or an object, whose order it keeps.
func parseHeaders(field json.RawMessage) ([]kgo.RecordHeader, error) {
	var pairs []readPair
	var err error
	switch {
	case field == nil:
	case field[0] == '{':
		pairs, err = objectPairs(field)
	default:
		err = decodeStrictly(field, &pairs)
	}
	if err != nil {
		return nil, err
	}
	var headers []kgo.RecordHeader
	for _, pair := range pairs {
		key, value, err := pair.bytes()
		if err != nil {
			return nil, err
		}
		if key == nil {
			return nil, errors.New(`"key" is missing`)
		}
		headers = append(headers, kgo.RecordHeader{Key: string(key), Value: value})
	}
	return headers, nil
}

func objectPairs(object json.RawMessage) (pairs []readPair, err error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		pair := readPair{KeyBase64: []byte(fmt.Sprint(name))}
		if err := decoder.Decode(&pair.Value); err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	return pairs, nil
}
