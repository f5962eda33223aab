package send

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

var errNoBatch = fmt.Errorf("%w: a batch must be a JSON array of one or more events, in UTF-8", errRequest)

// A batchReader passes over each Body once, since that is nearly all of a batch.
// encoding/json, which would take five passes, gets only the other members.
type batchReader struct {
	tokens                     *jsontext.Decoder
	name, body, other, decoded []byte
}

// readBatch lends the events of a JSON array, one at a time.
func readBatch(_ http.Header, text []byte, add func(*sent) error) error {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	// The second option only turns half of a surrogate pair into U+FFFD, since the text is UTF-8.
	r := batchReader{tokens: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
	if first, _ := r.tokens.ReadToken(); !utf8.Valid(text) || first.Kind() != '[' || r.tokens.PeekKind() == ']' {
		return errNoBatch
	}
	var e sent
	for i := 0; r.tokens.PeekKind() != ']'; i++ {
		hasBody, err := r.split()
		if err != nil {
			return errNoBatch
		}
		if e, err = r.decode(hasBody); err != nil {
			return fmt.Errorf("%w: event %d of the batch: %w", errRequest, i, err)
		}
		if err := add(&e); err != nil {
			return fmt.Errorf("event %d of the batch: %w", i, err)
		}
	}
	_, _ = r.tokens.ReadToken() // It is the bracket.
	if _, err := r.tokens.ReadToken(); !errors.Is(err, io.EOF) {
		return errNoBatch
	}
	return nil
}

// split reads the next event into body and other. A body is a string's text, or any other JSON as it was written.
func (r *batchReader) split() (hasBody bool, _ error) {
	if r.body = r.body[:0]; r.tokens.PeekKind() != '{' {
		value, err := r.tokens.ReadValue()
		r.other = append(r.other[:0], value...)
		return false, err
	}
	_, _ = r.tokens.ReadToken() // It is the brace.
	r.other = append(r.other[:0], '{')
	for r.tokens.PeekKind() != '}' {
		name, err := r.tokens.ReadValue()
		if err != nil {
			return false, err
		}
		r.name = appendText(r.name[:0], name)
		kept := len(r.other)
		r.other = append(append(r.other, name...), ':')
		value, err := r.tokens.ReadValue()
		switch {
		case err != nil:
			return false, err
		case bytes.EqualFold(r.name, []byte("Body")):
			r.body, r.other, hasBody = appendText(r.body[:0], value), r.other[:kept], true
		default:
			r.other = append(append(r.other, value...), ',')
		}
	}
	r.other = append(bytes.TrimSuffix(r.other, []byte(",")), '}')
	_, err := r.tokens.ReadToken()
	return hasBody, err
}

func appendText(dst []byte, value jsontext.Value) []byte {
	switch kind := value.Kind(); {
	case kind == 'n':
		return dst
	case kind != '"':
		return append(dst, value...)
	case bytes.IndexByte(value, '\\') < 0:
		return append(dst, value[1:len(value)-1]...)
	}
	dst, _ = jsontext.AppendUnquote(dst, value) // It replaces what it complains of.
	return dst
}

func (r *batchReader) decode(hasBody bool) (e sent, err error) {
	if string(r.other) != "{}" {
		if e, err = decodeOther(r.other, hasBody); err != nil {
			return e, err
		}
	}
	if e.body = r.body; e.IsBodyBase64 {
		r.decoded, err = base64.StdEncoding.AppendDecode(r.decoded[:0], r.body)
		e.body = r.decoded
	}
	return e, err
}

// decodeOther refuses unknown members of an event without a body: they are most likely the sender's data, which would be lost.
func decodeOther(object []byte, hasBody bool) (e sent, err error) {
	if err := json.Unmarshal(object, &e); err != nil || hasBody {
		return e, err
	}
	var known struct{ IsBodyBase64, BrokerProperties, UserProperties json.RawMessage }
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&known); err != nil {
		return e, fmt.Errorf("its content belongs in the member Body: %.200s", err.Error())
	}
	return e, nil
}
