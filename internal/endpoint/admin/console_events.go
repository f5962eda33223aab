package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/console/browse"
	"caudal/internal/endpoint/web"
	"caudal/internal/record"
	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

const (
	usualPage     = 50
	maxSearchText = 1024
	// maxSearchBody has room for two cursors of the largest topic.
	maxSearchBody = 512 << 10
	// maxDecoded bounds a page's decoded JSON, which can be far larger than its events.
	maxDecoded = 16 << 20
	// eventTimeout is below the HTTP server's own, so that the client still gets an answer.
	eventTimeout = 15 * time.Second
)

// EventSearch asks for a page of events. By default it has the newest of every partition.
type EventSearch struct {
	Partition *int32     `json:"partition,omitempty"`
	Forward   bool       `json:"forward,omitempty" doc:"Read towards the newest event, and by default from the oldest."`
	Offset    *int64     `json:"offset,omitempty" doc:"Begin at this offset."`
	Time      *time.Time `json:"time,omitempty" doc:"Begin at this time."`
	Text      string     `json:"text,omitempty" doc:"Only events that hold this text, in any letter case, in their key, value or headers."`
	Limit     int        `json:"limit,omitempty" doc:"At most 500. The default is 50."`
	Cursor    string     `json:"cursor,omitempty" doc:"The next of the page before."`
	After     string     `json:"after,omitempty" doc:"The end of an earlier page: only events that have come since."`
}

// EventPage may be short or empty and still have a next one, since it takes bounded work.
type EventPage struct {
	Events      []Event `json:"events"`
	Next        string  `json:"next,omitempty" doc:"Missing once there is no more to read."`
	End         string  `json:"end"`
	Scanned     int     `json:"scanned"`
	Unavailable []int32 `json:"unavailable,omitempty" doc:"Partitions that were left out, since they have no leader."`
}

// Event is a stored event.
type Event struct {
	Partition int32         `json:"partition"`
	Offset    int64         `json:"offset"`
	Timestamp int64         `json:"timestamp" doc:"In Unix milliseconds, or -1."`
	Key       Content       `json:"key"`
	Value     Content       `json:"value"`
	Headers   []EventHeader `json:"headers"`
	Bytes     int           `json:"bytes"`
	Cut       bool          `json:"cut,omitempty" doc:"Only its first 2 MiB are here."`
}

// EventHeader is one of an event's headers. Names may repeat.
type EventHeader struct {
	Name  string  `json:"name"`
	Value Content `json:"value"`
}

// Content is a key or a value: text if it is UTF-8, else bytes, and neither if it is null.
type Content struct {
	Text    *string `json:"text,omitempty"`
	Base64  []byte  `json:"base64,omitempty"`
	Decoded string  `json:"decoded,omitempty" doc:"JSON text, if a registered schema describes it. It cannot be sent."`
}

func newContent(data []byte) Content {
	if data != nil && utf8.Valid(data) {
		return Content{Text: new(string(data))}
	}
	return Content{Base64: data}
}

func (q *EventSearch) query() (browse.Query, error) {
	switch {
	case q.Limit < 0 || q.Limit > browse.MaxEvents:
		return browse.Query{}, fmt.Errorf(`%w: "limit" is from 1 to %d`, web.ErrBody, browse.MaxEvents)
	case q.Offset != nil && q.Time != nil:
		return browse.Query{}, fmt.Errorf(`%w: give "offset" or "time", not both`, web.ErrBody)
	case q.Offset != nil && *q.Offset < 0:
		return browse.Query{}, fmt.Errorf("%w: an offset is 0 or more", web.ErrBody)
	case len(q.Text) > maxSearchText:
		return browse.Query{}, fmt.Errorf("%w: the text to search for is longer than %d bytes", web.ErrBody, maxSearchText)
	}
	return browse.Query{
		Partition: q.Partition, Forward: q.Forward, Offset: (*record.Offset)(q.Offset), Time: q.Time,
		Limit: cmp.Or(q.Limit, usualPage), Cursor: q.Cursor, After: q.After,
	}, nil
}

func (s *Server) searchEvents(r request) (any, error) {
	var search EventSearch
	if err := web.Decode(r.Request, maxSearchBody, &search); err != nil {
		return nil, err
	}
	query, err := search.query()
	if err != nil {
		return nil, err
	}
	t, err := r.session.Topic(broker.TopicRef{Name: r.PathValue("topic")})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), eventTimeout)
	defer cancel()
	d := &eventDecoder{topic: t}
	if r.session.May(access.ReadSchemas, "") {
		d.schemas = s.options.Schemas
	}
	if text := bytes.ToLower([]byte(search.Text)); len(text) > 0 {
		query.Matches = func(e *record.Record) bool { return d.holds(ctx, e, text) }
	}
	page, err := browse.Read(ctx, r.session, t, query)
	// A search that could not decode may have missed events.
	if err = cmp.Or(err, d.err); err != nil {
		return nil, err
	}
	return EventPage{d.show(ctx, page.Events), page.Next, page.End, page.Scanned, page.Unavailable}, nil
}

// eventDecoder turns a topic's events into JSON by their schemas, until the registry fails.
type eventDecoder struct {
	schemas *schema.Service // nil for a client that may not read them
	topic   *cluster.Topic
	err     error
}

// decode returns nil for what no schema describes.
func (d *eventDecoder) decode(ctx context.Context, e *record.Record, part format.Part) []byte {
	if d.schemas == nil || d.err != nil {
		return nil
	}
	datum, err := d.schemas.Decode(ctx, d.topic, e, part)
	if err != nil {
		if !errors.Is(err, schema.ErrMismatch) {
			d.err = fmt.Errorf("read the events' schemas: %w", err)
		}
		return nil
	}
	text, _ := datum.JSON() // What JSON cannot express is shown as it is stored.
	return text
}

// holds takes text in lower case.
func (d *eventDecoder) holds(ctx context.Context, e *record.Record, text []byte) bool {
	in := func(data []byte) bool { return bytes.Contains(bytes.ToLower(data), text) }
	return in(e.Key) || in(e.Value) ||
		slices.ContainsFunc(e.Headers, func(h record.Header) bool { return in([]byte(h.Key)) || in(h.Value) }) ||
		in(d.decode(ctx, e, format.ValuePart)) || in(d.decode(ctx, e, format.KeyPart))
}

func (d *eventDecoder) show(ctx context.Context, events []browse.Event) []Event {
	shown, decoded := make([]Event, len(events)), 0
	for i, e := range events {
		event := Event{e.Partition, int64(e.Offset), e.Timestamp, newContent(e.Key), newContent(e.Value), make([]EventHeader, len(e.Headers)), e.Bytes, e.Cut}
		for j, h := range e.Headers {
			event.Headers[j] = EventHeader{h.Key, newContent(h.Value)}
		}
		if !e.Cut && decoded < maxDecoded {
			event.Key.Decoded = string(d.decode(ctx, &e.Record, format.KeyPart))
			event.Value.Decoded = string(d.decode(ctx, &e.Record, format.ValuePart))
			decoded += len(event.Key.Decoded) + len(event.Value.Decoded)
		}
		shown[i] = event
	}
	return shown
}
