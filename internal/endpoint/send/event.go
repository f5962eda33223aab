package send

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"caudal/internal/event"
	"caudal/internal/event/amqptype"
)

// sent is one event of a request. Its exported fields are those of a batch's JSON.
type sent struct {
	Body             json.RawMessage
	IsBodyBase64     bool
	BrokerProperties struct {
		PartitionKey, MessageID, CorrelationID, ContentType, Label, To, ReplyTo string
	}
	UserProperties map[string]json.RawMessage

	body []byte
}

// httpsOwn matches the headers that belong to HTTP, to proxies or to Azure's
// API, and so are no user properties. Those that carry credentials are among them.
var httpsOwn = regexp.MustCompile(`^(?i:(accept|content|if|proxy|sec|x-forwarded|x-ms)-.*|accept|authorization|brokerproperties|` +
	`cache-control|connection|cookie|date|expect|forwarded|host|http2-settings|keep-alive|origin|pragma|priority|referer|` +
	`te|trailer|transfer-encoding|upgrade|user-agent|via|x-real-ip)$`)

// readSingle takes the body as it is, and the properties from the headers.
func readSingle(header http.Header, body []byte, add func(*sent) error) error {
	e := &sent{body: body, UserProperties: map[string]json.RawMessage{}}
	if text := header.Get("BrokerProperties"); text != "" {
		if err := json.Unmarshal([]byte(text), &e.BrokerProperties); err != nil {
			return fmt.Errorf("%w: the BrokerProperties header must be like {\"PartitionKey\":\"k\"}: %w", errRequest, err)
		}
	}
	for name, values := range header {
		if !httpsOwn.MatchString(name) {
			e.UserProperties[name] = []byte(strings.Join(values, ", "))
		}
	}
	return add(e)
}

// readBatch reads a JSON array, one event at a time.
func readBatch(_ http.Header, body []byte, add func(*sent) error) error {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	decoder := json.NewDecoder(bytes.NewReader(body))
	if first, _ := decoder.Token(); !utf8.Valid(body) || !json.Valid(body) || first != json.Delim('[') || !decoder.More() {
		return fmt.Errorf("%w: a batch must be a JSON array of one or more events, in UTF-8", errRequest)
	}
	for i := 0; decoder.More(); i++ {
		var e sent
		start := decoder.InputOffset()
		err := decoder.Decode(&e)
		if err == nil && e.Body == nil {
			err = checkMembers(bytes.TrimLeft(body[start:decoder.InputOffset()], ", \t\r\n"))
		}
		if err == nil {
			err = e.decodeBody()
		}
		if err != nil {
			return fmt.Errorf("%w: event %d of the batch: %w", errRequest, i, err)
		}
		if err := add(&e); err != nil {
			return fmt.Errorf("event %d of the batch: %w", i, err)
		}
	}
	return nil
}

// checkMembers is for an event without a body. One with members of its own is
// most likely the sender's data, which would be lost.
func checkMembers(object []byte) error {
	var known struct{ IsBodyBase64, BrokerProperties, UserProperties json.RawMessage }
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&known); err != nil {
		return fmt.Errorf("its content belongs in the member Body: %.200s", err.Error())
	}
	return nil
}

// decodeBody takes a string's text, or any other JSON as it was written.
func (e *sent) decodeBody() (err error) {
	var text string
	if len(e.Body) > 0 && json.Unmarshal(e.Body, &text) != nil {
		text = string(e.Body)
	}
	if e.body = []byte(text); e.IsBodyBase64 {
		e.body, err = base64.StdEncoding.DecodeString(text)
	}
	return err
}

// message is the event as an AMQP client would have sent it, but for its key.
func (e *sent) message() *event.Message {
	b := &e.BrokerProperties
	properties, list := amqptype.Encoder(nil).List()
	for _, text := range []string{b.MessageID, "", b.To, b.Label, b.ReplyTo, b.CorrelationID} {
		if text == "" {
			properties = properties.Null()
		} else {
			properties = properties.String(text)
		}
	}
	if b.ContentType == "" {
		properties = properties.Null()
	} else {
		properties = properties.Symbol(b.ContentType)
	}

	application, entries := amqptype.Encoder(nil).Map()
	for _, name := range slices.Sorted(maps.Keys(e.UserProperties)) {
		application = appendTyped(application.String(name), e.UserProperties[name])
	}
	return &event.Message{
		Properties:  amqptype.Value(properties.End(list, 7)),
		Application: amqptype.Value(application.End(entries, 2*len(e.UserProperties))),
		Body:        amqptype.Encoder(nil).Descriptor(event.SectionData).Binary(e.body), BodyKind: event.SectionData,
	}
}

// appendTyped gives text the type that it has as JSON. Text that is no JSON
// scalar, or a whole number too long to keep exactly, is a string.
func appendTyped(e amqptype.Encoder, text []byte) amqptype.Encoder {
	var value any
	switch {
	case !utf8.Valid(text):
		return e.Binary(text)
	case json.Unmarshal(text, &value) != nil:
		return e.StringBytes(text)
	}
	switch value := value.(type) {
	case nil:
		return e.Null()
	case bool:
		return e.Bool(value)
	case string:
		return e.String(value)
	case float64:
		n, err := strconv.ParseInt(string(text), 10, 64)
		switch {
		case err == nil && n >= math.MinInt32 && n <= math.MaxInt32:
			return e.Int(int32(n))
		case err == nil:
			return e.Long(n)
		case bytes.ContainsAny(text, ".eE"):
			return e.Double(value)
		}
	}
	return e.StringBytes(text)
}
