// Package send serves the HTTP send API of Azure Event Hubs. It answers 201 once
// the events are durable.
package send

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"os"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
	"caudal/internal/event"
	"caudal/internal/memory"
)

const (
	batchType = "application/vnd.microsoft.servicebus.json"

	// copies is about how often a request's body is in memory at once.
	copies = 4
	// timeout is below the HTTP server's own, so that the client still gets an answer.
	timeout = 20 * time.Second
)

// Patterns are the routes that a Handler serves. Clients spell them in both ways.
var Patterns = []string{
	"POST /{hub}/messages",
	"POST /{hub}/partitions/{partition}/messages", "POST /{hub}/Partitions/{partition}/messages",
	"POST /{hub}/publishers/{publisher}/messages", "POST /{hub}/Publishers/{publisher}/messages",
}

// Handler serves Patterns. All fields are required.
type Handler struct {
	Broker *broker.Broker
	Budget *memory.Budget
	Gate   *web.Gate
	Logger *slog.Logger
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	f := web.NewFlight(h.Budget)
	err := h.send(ctx, r, f)
	if err = cmp.Or(err, f.Wait(ctx)); err != nil {
		h.fail(w, r, err)
		return
	}
	f.Recycle()
	w.WriteHeader(http.StatusCreated)
}

func (h *Handler) login(r *http.Request) (*broker.Session, error) {
	if strings.Count(r.URL.Path, "/") != strings.Count(r.URL.EscapedPath(), "/") && r.Header.Get("Authorization") != "" {
		// A token for the publisher "a" must not open one that is named "a/b".
		return nil, fmt.Errorf("%w: a name in the path has a slash", errRequest)
	}
	session, err := h.Gate.LoginFor(r, access.EntityAt(r.URL.Path))
	if err != nil {
		return nil, err
	}
	return session.Through("", r.PathValue("publisher")), nil
}

// send starts to append a request's events.
func (h *Handler) send(ctx context.Context, r *http.Request, f *web.Flight) (err error) {
	session, err := h.login(r)
	if err != nil {
		return err
	}
	hub, err := session.Hub(ctx, access.Produce, r.PathValue("hub"))
	if err != nil {
		return err
	}
	p := &packing{broker: h.Broker, hub: hub, partition: anyPartition, publisher: r.PathValue("publisher"), now: time.Now().UnixMilli()}
	defer func() { p.countFailure(session, err) }()
	if err := session.Admit(ctx, hub); err != nil {
		return err
	}
	if text := r.PathValue("partition"); text != "" {
		if p.partition, err = cluster.ParsePartition(text); err != nil {
			return err
		}
	}

	body, err := readBody(ctx, r, broker.MaxMessageSize(hub), &f.Lease)
	if err != nil {
		return err
	}
	defer memory.Put(body)
	p.size = len(body)
	read := readSingle
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == batchType {
		read = readBatch
	}
	if err := read(r.Header, body, p.add); err != nil {
		return err
	}
	return p.publish(session, f)
}

func readBody(ctx context.Context, r *http.Request, limit int, lease *memory.Lease) ([]byte, error) {
	tooLarge := fmt.Errorf("%w: the limit is %d bytes", event.ErrTooLarge, limit)
	size := r.ContentLength
	if size > int64(limit) {
		return nil, tooLarge
	} else if size < 0 {
		size = int64(limit)
	}
	if err := lease.Grow(ctx, copies*int(size)); err != nil {
		return nil, err
	}
	buffer := bytes.NewBuffer(memory.Get(int(max(r.ContentLength, 0)) + bytes.MinRead)[:0])
	_, err := buffer.ReadFrom(io.LimitReader(r.Body, int64(limit)+1))
	body := buffer.Bytes()
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded): // The wait for memory counts towards that time.
		return nil, fmt.Errorf("the body was not read in time: %w", context.DeadlineExceeded)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errRequest, err)
	case len(body) > limit:
		return nil, tooLarge
	}
	return body, nil
}
