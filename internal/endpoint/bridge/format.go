package bridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"
)

// format says how keys and values stand in JSON.
type format string

const (
	jsonFormat   format = "json"
	binaryFormat format = "binary"
	textFormat   format = "text"
)

var formats = []format{jsonFormat, binaryFormat, textFormat}

func (f format) mediaType() string { return "application/vnd.kafka." + string(f) + ".v2+json" }

// isIn reports whether a Content-Type or an Accept header names the format.
func (f format) isIn(header string) bool {
	return slices.ContainsFunc(strings.Split(header, ","), func(item string) bool {
		mediaType, _, _ := mime.ParseMediaType(item)
		return mediaType == f.mediaType()
	})
}

// toBytes gives nil for a field that is null or missing.
func (f format) toBytes(field json.RawMessage) (data []byte, err error) {
	if field == nil || string(field) == "null" {
		return nil, nil
	}
	if f == binaryFormat {
		if json.Unmarshal(field, &data) != nil || field[0] != '"' {
			return nil, errors.New("is not base64")
		}
		return data, nil
	}
	var text string
	var out bytes.Buffer
	isText := json.Unmarshal(field, &text) == nil
	switch {
	case f == textFormat && !isText:
		return nil, errors.New("is not a string")
	case f == textFormat:
		return []byte(text), nil
	case isText:
		// Encoders differ in what they escape, which must not move a key to another partition.
		err = newEncoder(&out).Encode(text)
		return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
	}
	err = json.Compact(&out, field)
	return out.Bytes(), err
}

// fromBytes returns a value that encodes as the field, if the format can hold the data.
func (f format) fromBytes(data []byte) (field any, ok bool) {
	switch {
	case data == nil:
		return nil, true
	case f == binaryFormat:
		return data, true
	case f == textFormat:
		return string(data), utf8.Valid(data)
	}
	return json.RawMessage(data), utf8.Valid(data) && json.Valid(data)
}

// widening is the most that one byte comes to in a field, rounded up.
func (f format) widening() int {
	if f == textFormat {
		return len(`\u0000`)
	}
	return 2
}

func newEncoder(out *bytes.Buffer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}

// header is a record's. Its value is base64 in every format.
type header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}
