package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
	"caudal/internal/partition"
	"caudal/internal/record"
)

const (
	// maxEventBody has room for an event of 1 MiB in base64.
	maxEventBody = 2 << 20
	// eventCopies is about how often a request's body is in memory at once.
	eventCopies = 5
)

// EventToSend is stored as a Kafka client would have written it.
type EventToSend struct {
	Partition *int32                   `json:"partition,omitempty" doc:"By default the key chooses it, or else each takes its turn."`
	Key       Content                  `json:"key,omitzero"`
	Value     Content                  `json:"value,omitzero"`
	Headers   web.Headers[EventHeader] `json:"headers,omitempty"`
}

// EventReceipt says where an event is, once it is durable.
type EventReceipt struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

func (c Content) bytes() ([]byte, error) {
	switch {
	case c.Decoded != "" || c.Text != nil && c.Base64 != nil:
		return nil, fmt.Errorf(`%w: a key or a value is either "text" or "base64"`, web.ErrBody)
	case c.Text != nil:
		return []byte(*c.Text), nil
	}
	return c.Base64, nil
}

func (e *EventToSend) record() (record.Record, error) {
	key, keyErr := e.Key.bytes()
	value, valueErr := e.Value.bytes()
	r := record.Record{Timestamp: time.Now().UnixMilli(), Key: key, Value: value}
	for _, h := range e.Headers {
		value, err := h.Value.bytes()
		if err != nil {
			return r, err
		}
		r.Headers = append(r.Headers, record.Header{Key: h.Name, Value: value})
	}
	return r, cmp.Or(keyErr, valueErr)
}

func (s *Server) sendEvent(r request) (any, error) {
	name := r.PathValue("topic")
	if err := r.session.Authorize(access.Produce, name); err != nil {
		return nil, err
	}
	t, err := r.session.Topic(broker.TopicRef{Name: name})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), eventTimeout)
	defer cancel()
	if err := r.session.Admit(ctx, t); err != nil {
		return nil, err
	}
	flight := web.NewFlight(s.options.Budget)
	a, index, err := s.startEvent(ctx, r, t, flight)
	if err := cmp.Or(err, flight.Wait(ctx)); err != nil {
		return nil, err
	}
	return EventReceipt{index, int64(a.Offset)}, nil
}

func (s *Server) startEvent(ctx context.Context, r request, t *cluster.Topic, flight *web.Flight) (*partition.Append, int32, error) {
	if err := web.LeaseBody(ctx, r.Request, &flight.Lease, maxEventBody, eventCopies); err != nil {
		return nil, 0, err
	}
	var body EventToSend
	if err := web.Decode(r.Request, maxEventBody, &body); err != nil {
		return nil, 0, err
	}
	event, err := body.record()
	if err != nil {
		return nil, 0, err
	}
	if body.Partition == nil {
		body.Partition = new(s.options.Broker.Place(t, event.Key))
	}
	var builder record.Builder
	builder.Add(event)
	a := flight.Add(builder.Batch())
	if err = r.session.Produce(broker.TopicRef{ID: t.ID}, *body.Partition, a); err != nil {
		flight.Done()
	}
	return a, *body.Partition, err
}
