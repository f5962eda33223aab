// Package render writes records as text and as JSON, for the sinks that have no types of their own.
package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"caudal/internal/service/connect/plugin"
)

// Envelope is the setting by which a sink writes whole records in place of values.
var Envelope = plugin.Setting{
	Name: "envelope", Type: plugin.Boolean, Default: "false",
	Doc: "Writes each record as a JSON object with topic, partition, offset, time, key, value and headers, in place of its value alone.",
}

var errNotText = errors.New("it is not UTF-8; ByteArrayConverter passes such data, in JSON as base64")

// Marshal gives JSON on one line, in which bytes are base64.
func Marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// JSON gives data as JSON on one line.
func JSON(d plugin.Data) (json.RawMessage, error) {
	switch value := d.Value.(type) {
	case string:
		// The encoder would put U+FFFD in the place of other bytes.
		if !utf8.ValidString(value) {
			return nil, errNotText
		}
	case map[string]any, []any:
		// Stored JSON keeps the order of its fields. Connect's envelope of schema and payload is not the value alone.
		if !bytes.Contains(d.Bytes, []byte(`"payload"`)) && json.Valid(d.Bytes) && utf8.Valid(d.Bytes) {
			return Marshal(json.RawMessage(d.Bytes))
		}
	}
	return Marshal(d.Value)
}

// Text gives text and bytes as they are, a time in RFC 3339, and anything else as JSON.
func Text(d plugin.Data) ([]byte, error) {
	switch value := d.Value.(type) {
	case string:
		return []byte(value), nil
	case []byte:
		return value, nil
	case time.Time:
		return value.MarshalText()
	}
	return JSON(d)
}

type envelope struct {
	Topic     string          `json:"topic"`
	Partition int32           `json:"partition"`
	Offset    int64           `json:"offset"`
	Time      string          `json:"time"`
	Key       json.RawMessage `json:"key"`
	Value     json.RawMessage `json:"value"`
	Headers   []header        `json:"headers"`
}

type header struct {
	Key    string  `json:"key"`
	Value  *string `json:"value"`
	Base64 []byte  `json:"base64,omitempty"`
}

// Whole gives a record as a JSON object on one line.
func Whole(r plugin.Record) (_ []byte, err error) {
	whole := envelope{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Time: r.Time.UTC().Format("2006-01-02T15:04:05.000Z"), Headers: []header{}}
	if whole.Key, err = JSON(r.Key); err != nil {
		return nil, fmt.Errorf("the key: %w", err)
	}
	if whole.Value, err = JSON(r.Value); err != nil {
		return nil, fmt.Errorf("the value: %w", err)
	}
	for _, h := range r.Headers {
		shown := header{Key: h.Key}
		if !utf8.Valid(h.Value) {
			shown.Base64 = h.Value
		} else if h.Value != nil {
			shown.Value = new(string(h.Value))
		}
		whole.Headers = append(whole.Headers, shown)
	}
	return Marshal(whole)
}

// Line gives a record's value, or the whole of it, as one line without its end.
func Line(r plugin.Record, whole bool) ([]byte, error) {
	if whole {
		return Whole(r)
	}
	text, err := Text(r.Value)
	switch {
	case err != nil || !bytes.ContainsAny(text, "\r\n"):
		return text, err
	case json.Valid(text):
		return Marshal(json.RawMessage(text))
	}
	// Like a line's end, one at the value's end makes no further line.
	if text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r")); !bytes.ContainsAny(text, "\r\n") {
		return text, nil
	}
	return nil, errors.New("the value has a line break, and would pass for several records; envelope=true writes it as JSON")
}
