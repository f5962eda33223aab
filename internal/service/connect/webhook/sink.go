package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/render"
)

type sink struct {
	*endpoint
	format   string
	whole    bool
	maxBytes int

	// unfinished is what is left of a Put that will be repeated. Starting over would send
	// records twice, and might never get through an endpoint that limits its rate.
	unfinished *delivery
	notBefore  time.Time
}

// delivery is the progress of one Put.
type delivery struct {
	records []plugin.Record
	// requests are still to be sent, in order.
	requests [][]item
	refused  map[int]error
}

type item struct {
	index int
	text  []byte
}

func (s *sink) Put(ctx context.Context, records []plugin.Record, reject plugin.Reject) error {
	if s.unfinished == nil || !s.unfinished.narrow(records) {
		s.unfinished = s.plan(records)
	}
	d := s.unfinished
	// The runtime has forgotten the rejections of an earlier try.
	for _, i := range slices.Sorted(maps.Keys(d.refused)) {
		if err := reject(i, d.refused[i]); err != nil {
			return err
		}
	}
	for len(d.requests) > 0 {
		items := d.requests[0]
		err := s.post(ctx, records, items)
		_, refused := errors.AsType[refusal](err)
		switch {
		case refused && len(items) > 1:
			// Halving finds the records at fault, and lets the others through.
			d.requests = slices.Replace(d.requests, 0, 1, items[:len(items)/2], items[len(items)/2:])
			continue
		case refused:
			d.refused[items[0].index] = err
			err = reject(items[0].index, err)
		case err != nil:
			return err
		}
		if d.requests = d.requests[1:]; err != nil {
			return err
		}
	}
	s.unfinished = nil
	return nil
}

// narrow reports whether records are the delivery's or, as when a task stops at a refused one, the first of them. It forgets the rest.
func (d *delivery) narrow(records []plugin.Record) bool {
	if len(records) > len(d.records) || !slices.EqualFunc(d.records[:len(records)], records, samePlace) {
		return false
	}
	d.records = records
	maps.DeleteFunc(d.refused, func(i int, _ error) bool { return i >= len(records) })
	for i, items := range d.requests {
		d.requests[i] = slices.DeleteFunc(items, func(each item) bool { return each.index >= len(records) })
	}
	d.requests = slices.DeleteFunc(d.requests, func(items []item) bool { return len(items) == 0 })
	return true
}

func samePlace(a, b plugin.Record) bool {
	return a.Topic == b.Topic && a.Partition == b.Partition && a.Offset == b.Offset
}

func (s *sink) plan(records []plugin.Record) *delivery {
	d, room := &delivery{records: records, refused: map[int]error{}}, 0
	for i, r := range records {
		text, err := s.render(r)
		if err != nil {
			d.refused[i] = err
			continue
		}
		// Each record takes a separator, and an array one byte more.
		if room -= len(text) + 1; room < 0 || s.format == single {
			d.requests, room = append(d.requests, nil), s.maxBytes-len(text)-2
		}
		last := &d.requests[len(d.requests)-1]
		*last = append(*last, item{i, text})
	}
	return d
}

func (s *sink) render(r plugin.Record) ([]byte, error) {
	switch {
	case s.whole || s.format == lines:
		return render.Line(r, s.whole)
	case s.format == array:
		return render.JSON(r.Value)
	}
	return render.Text(r.Value)
}

func (s *sink) post(ctx context.Context, records []plugin.Record, items []item) error {
	if wait := time.Until(s.notBefore); wait > 0 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
	texts := make([][]byte, len(items))
	for i, each := range items {
		texts[i] = each.text
	}
	body, contentType := texts[0], "application/json"
	switch _, isBytes := records[items[0].index].Value.Value.([]byte); {
	case s.format == array:
		body = slices.Concat([]byte("["), bytes.Join(texts, []byte(",")), []byte("]"))
	case s.format == lines:
		body, contentType = append(bytes.Join(texts, []byte("\n")), '\n'), "application/x-ndjson"
	case json.Valid(body):
	case isBytes:
		contentType = "application/octet-stream"
	default:
		contentType = "text/plain; charset=utf-8"
	}
	wait, err := s.send(ctx, body, contentType)
	if plugin.IsRetry(err) && wait > 0 {
		// Tasks that were told the same time must not all come back at once.
		s.notBefore = time.Now().Add(wait + rand.N(wait/10+1))
	}
	return err
}

// Flush has nothing to do, since Put waits for the answers.
func (s *sink) Flush(context.Context) error { return nil }

func (s *sink) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}
