package send

import (
	"bytes"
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

// sent is one event of a request. Its exported fields are those of a batch's JSON, but for Body.
type sent struct {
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

// sections are buffers that serve one message after another.
type sections struct{ properties, application, body amqptype.Encoder }

// message lends the event as an AMQP client would have sent it, but for its key.
func (s *sections) message(e *sent) event.Message {
	b := &e.BrokerProperties
	properties, list := s.properties[:0].List()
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

	application, entries := s.application[:0].Map()
	if len(e.UserProperties) > 0 { // Sorting allocates even for none.
		for _, name := range slices.Sorted(maps.Keys(e.UserProperties)) {
			application = appendTyped(application.String(name), e.UserProperties[name])
		}
	}
	s.properties, s.application = properties.End(list, 7), application.End(entries, 2*len(e.UserProperties))
	s.body = s.body[:0].Descriptor(event.SectionData).Binary(e.body)
	return event.Message{Properties: amqptype.Value(s.properties), Application: amqptype.Value(s.application), Body: s.body, BodyKind: event.SectionData}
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
