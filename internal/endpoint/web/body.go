package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"caudal/internal/memory"
	"caudal/internal/record"
)

// Why a body was refused.
var (
	ErrBody     = errors.New("bad request body")
	ErrTooLarge = errors.New("the request body is too large")
)

// LeaseBody waits for the memory that so many copies of a request's body take. One of unknown length counts as the limit.
func LeaseBody(ctx context.Context, r *http.Request, lease *memory.Lease, limit, copies int) error {
	if r.ContentLength >= 0 {
		limit = int(min(int64(limit), r.ContentLength))
	}
	return lease.Grow(ctx, copies*limit)
}

// Headers are an event's. Each is far larger in memory than it can be in JSON, so decoding stops at the limit.
type Headers[H any] []H

// UnmarshalJSON takes an array or null.
func (h *Headers[H]) UnmarshalJSON(text []byte) error {
	list := json.NewDecoder(bytes.NewReader(text))
	list.DisallowUnknownFields()
	if first, _ := list.Token(); first != nil && first != json.Delim('[') {
		return errors.New("headers must be an array")
	}
	for *h = nil; list.More(); {
		if len(*h) == record.MaxHeaders {
			return fmt.Errorf("an event has at most %d headers", record.MaxHeaders)
		}
		var header H
		if err := list.Decode(&header); err != nil {
			return err
		}
		*h = append(*h, header)
	}
	return nil
}

// ReadJSON returns a request's body if that is JSON of at most limit bytes.
func ReadJSON(r *http.Request, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBody, err)
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
	}
	if data = bytes.TrimPrefix(data, []byte("\uFEFF")); !json.Valid(data) {
		return nil, fmt.Errorf("%w: it is not JSON", ErrBody)
	}
	return data, nil
}

// Decode reads a request's body, which is JSON with no unknown field.
func Decode(r *http.Request, limit int, into any) error {
	data, err := ReadJSON(r, limit)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("%w: %w", ErrBody, err)
	}
	return nil
}

// Reply answers with JSON of that content type.
func Reply(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store") // some answers hold keys
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has left
}
