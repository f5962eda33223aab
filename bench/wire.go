package main

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/node"
)

// A wire is a bare connection to Caudal, for where a whole client would cost more than the server.
type wire struct {
	net.Conn
	buffer []byte
}

// dialWire logs in at the first node.
func (s *server) dialWire(ctx context.Context) (*wire, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.nodes[0].Listeners[node.Kafka])
	if err != nil {
		return nil, err
	}
	w := &wire{Conn: conn}
	var reply kmsg.Response
	if _, err = w.ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}); err == nil {
		reply, err = w.ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00" + keyUser + "\x00" + s.nodes[0].ConnectionString)})
	}
	if err == nil {
		err = kerr.ErrorForCode(reply.(*kmsg.SASLAuthenticateResponse).ErrorCode)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return w, nil
}

// ask takes a version that is not flexible. The reply's bytes last until the next call.
func (w *wire) ask(request kmsg.Request) (kmsg.Response, error) {
	if err := w.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return nil, err
	}
	w.buffer = kmsg.NewRequestFormatter().AppendRequest(w.buffer[:0], request, 0)
	if _, err := w.Write(w.buffer); err != nil {
		return nil, err
	}
	var header struct{ Size, Correlation uint32 }
	if err := binary.Read(w, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	size := int(header.Size) - 4
	w.buffer = slices.Grow(w.buffer[:0], size)[:size]
	if _, err := io.ReadFull(w, w.buffer); err != nil {
		return nil, err
	}
	reply := request.ResponseKind()
	return reply, reply.ReadFrom(w.buffer)
}
