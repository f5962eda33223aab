package transport_test

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"caudal/internal/replica/transport"
)

func TestSilentConnectionsGiveWayAndMembersDoNot(t *testing.T) {
	nodes := startCluster(t, 2)
	nodes[1].HandleStream("echo", func(_ int32, conn net.Conn) { _, _ = io.Copy(conn, conn) })
	transport.Handle(nodes[1].Network, "ping", func(context.Context, int32, int) (int, error) { return 1, nil })
	member, err := nodes[2].OpenStream(t.Context(), 1, "echo")
	must(t, err)
	defer member.Close()

	var silent []net.Conn
	for range transport.MaxStrangers + 1 {
		conn, err := net.Dial("tcp", nodes[1].address)
		must(t, err)
		defer conn.Close()
		silent = append(silent, conn)
	}
	// The handshake's own limit would end it later than this.
	must(t, silent[0].SetReadDeadline(time.Now().Add(5*time.Second)))
	if _, err := silent[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest got %v", err)
	}
	_, err = member.Write([]byte{1})
	must(t, err)
	_, err = member.Read(make([]byte, 1))
	must(t, err)
	_, err = transport.Call[int, int](t.Context(), nodes[2].Network, 1, "ping", 0)
	must(t, err)
}
