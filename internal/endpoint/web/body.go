package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// Why a body was refused.
var (
	ErrBody     = errors.New("bad request body")
	ErrTooLarge = errors.New("the request body is too large")
)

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
