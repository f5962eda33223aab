// Package send serves the HTTP send API of Azure Event Hubs. It answers 201 once
// the events are durable.
package send

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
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
	// Own reports why a request may not be anonymous, or nil.
	Own    func(*http.Request) error
	Logger *slog.Logger
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	if err := h.send(ctx, r); err != nil {
		h.fail(w, r, err)
		return
	}
	w.WriteHeader(http.StatusCreated)
}

func (h *Handler) login(r *http.Request) (*broker.Session, error) {
	if token := r.Header.Get("Authorization"); token != "" {
		// A token for the publisher "a" must not open one that is named "a/b".
		if strings.Count(r.URL.Path, "/") != strings.Count(r.URL.EscapedPath(), "/") {
			return nil, fmt.Errorf("%w: a name in the path has a slash", errRequest)
		}
		return h.Broker.LoginEntity(token, access.EntityAt(r.URL.Path))
	}
	session, err := h.Broker.Anonymous()
	if err != nil {
		return nil, err
	}
	if err := h.Own(r); err != nil {
		return nil, fmt.Errorf("%w: %w", access.ErrBadCredential, err)
	}
	return session, nil
}

func (h *Handler) send(ctx context.Context, r *http.Request) error {
	session, err := h.login(r)
	if err != nil {
		return err
	}
	hub, err := session.Hub(ctx, access.Produce, r.PathValue("hub"))
	if err != nil {
		return err
	}
	p := &packing{broker: h.Broker, hub: hub, partition: anyPartition, publisher: r.PathValue("publisher"), now: time.Now().UnixMilli()}
	if text := r.PathValue("partition"); text != "" {
		if p.partition, err = cluster.ParsePartition(text); err != nil {
			return err
		}
	}

	lease := h.Budget.Lease()
	defer lease.Shrink(0)
	body, err := readBody(ctx, r, broker.MaxMessageSize(hub), &lease)
	if err != nil {
		return err
	}
	p.size = len(body)
	read := readSingle
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == batchType {
		read = readBatch
	}
	if err := read(r.Header, body, p.add); err != nil {
		return err
	}
	return p.publish(ctx, session)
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
	body, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errRequest, err)
	case len(body) > limit:
		return nil, tooLarge
	}
	return body, nil
}
