package compat

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A wire is a connection to one node that sends exactly what it is given, which no client library would.
type wire struct {
	t    *testing.T
	conn net.Conn
}

func (s site) dial(t *testing.T, address string) wire {
	config, err := s.login.TLS()
	require.NoError(t, err)
	conn, err := tls.Dial("tcp", address, config)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	w := wire{t, conn}
	w.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	login := w.call(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: fmt.Appendf(nil, "\x00%s\x00%s", s.login.User, s.login.Password)})
	require.Zero(t, login.(*kmsg.SASLAuthenticateResponse).ErrorCode)
	return w
}

func (w wire) call(request kmsg.Request) kmsg.Response {
	w.send(request)
	return w.receive(request)
}

func (w wire) send(request kmsg.Request) {
	require.NoError(w.t, w.conn.SetDeadline(time.Now().Add(*patience)))
	_, err := w.conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("driver")).AppendRequest(nil, request, 0))
	require.NoError(w.t, err)
}

func (w wire) receive(request kmsg.Request) kmsg.Response {
	var size uint32
	if err := binary.Read(w.conn, binary.BigEndian, &size); err != nil {
		w.t.Fatalf("%s did not answer %s: %v", w.conn.RemoteAddr(), requestText(request), err)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(w.conn, frame)
	require.NoError(w.t, err)
	body := frame[4:] // after the correlation id
	if request.IsFlexible() && request.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:] // and the header's tags
	}
	response := request.ResponseKind()
	require.NoError(w.t, response.ReadFrom(body))
	return response
}
