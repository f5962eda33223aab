package transport

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

// maxCallBytes bounds a call and its answer.
const maxCallBytes = 256 << 20

// Handle answers calls from the members. The context ends when the caller gives up or goes down.
func Handle[Q, R any](n *Network, name string, handle func(ctx context.Context, from int32, q Q) (R, error)) {
	n.route(callPath+name, route{serve: func(w http.ResponseWriter, r *http.Request, from *link) {
		ctx, cancel := from.whileUp(r.Context())
		defer cancel()
		answer(w, r, func(q Q) (R, error) { return handle(ctx, from.node, q) })
	}})
}

// HandleOpen answers anyone who has the secret, so that a cluster can be founded and joined.
func HandleOpen[Q, R any](n *Network, name string, handle func(ctx context.Context, q Q) (R, error)) {
	n.route(openPath+name, route{open: true, serve: func(w http.ResponseWriter, r *http.Request, _ *link) {
		answer(w, r, func(q Q) (R, error) { return handle(r.Context(), q) })
	}})
}

func answer[Q, R any](w http.ResponseWriter, r *http.Request, handle func(Q) (R, error)) {
	var q Q
	// Reading to the end makes the server notice a caller that hangs up.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCallBytes))
	if err == nil {
		err = json.Unmarshal(body, &q)
	}
	var result R
	if err == nil {
		result, err = handle(q)
	}
	if err != nil {
		fail(w, err)
		return
	}
	_ = json.NewEncoder(w).Encode(result) // The caller gets ErrNoAnswer.
}

// Call asks a member, and never asks twice. It ends at once if that node is or goes down.
func Call[Q, R any](ctx context.Context, n *Network, node int32, name string, q Q) (result R, err error) {
	l, err := n.linkIfUp(node)
	if err != nil {
		return result, err
	}
	ctx, cancel := l.whileUp(ctx)
	defer cancel()
	err = n.call(ctx, l.client, l.peer.Load().Address, callPath+name, node, q, &result)
	return result, err
}

// CallAddress asks HandleOpen at an address.
func CallAddress[Q, R any](ctx context.Context, n *Network, address, name string, q Q) (result R, err error) {
	client := n.newClient()
	defer client.CloseIdleConnections()
	err = n.call(ctx, client, address, openPath+name, 0, q, &result)
	return result, err
}

func (n *Network) newClient() *http.Transport {
	return &http.Transport{
		DialTLSContext:      func(ctx context.Context, _, address string) (net.Conn, error) { return n.dial(ctx, address) },
		MaxIdleConnsPerHost: 64, IdleConnTimeout: idleLimit, DisableCompression: true,
	}
}

func (n *Network) call(ctx context.Context, client *http.Transport, address, path string, to int32, q, result any) error {
	body, err := json.Marshal(q)
	if err != nil {
		return err
	}
	request, err := n.request(ctx, address, (&url.URL{Path: path}).EscapedPath(), to, bytes.NewReader(body))
	if err != nil {
		return err
	}
	// The client repeats a POST only if none of it was written.
	response, err := client.RoundTrip(request)
	switch {
	case errors.Is(err, ErrUnreachable):
		return err
	case err != nil:
		return fmt.Errorf("%w: %w", ErrNoAnswer, err)
	case response.StatusCode != http.StatusOK:
		return refusal(response)
	}
	body, err = io.ReadAll(io.LimitReader(response.Body, maxCallBytes))
	if err = errors.Join(err, response.Body.Close()); err == nil {
		err = json.Unmarshal(body, result)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoAnswer, err)
	}
	return nil
}

func (n *Network) linkIfUp(node int32) (*link, error) {
	if l := n.link(node); l != nil && l.peer.Load().Up {
		return l, nil
	}
	return nil, fmt.Errorf("%w: node %d: %s", ErrUnreachable, node, n.Peer(node).Problem)
}
