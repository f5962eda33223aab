package limits

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/test/harness"
)

// greetings make a connection one of a client, which gives way to no other.
var greetings = map[string][]byte{
	"kafka": framed(&kmsg.ApiVersionsRequest{}),
	"amqp":  []byte(amqpOpen),
	"http":  []byte("GET /bridge/ HTTP/1.1\r\nHost: localhost\r\n\r\n"),
}

func (s *site) greet(t *testing.T, listener string) (net.Conn, error) {
	conn := s.dial(t, listener)
	_, err := conn.Write(greetings[listener])
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return conn, err
}

// greetMany does not wait for one answer before the next greeting, which is slow on a busy machine.
func (s *site) greetMany(t *testing.T, listener string, count int) {
	conns := make([]net.Conn, count)
	for i := range conns {
		conns[i] = s.dial(t, listener)
		_, err := conns[i].Write(greetings[listener])
		require.NoError(t, err)
	}
	for _, conn := range conns {
		_, err := conn.Read(make([]byte, 1))
		require.NoError(t, err)
	}
}

func (s *site) awaitCrowdGone(t *testing.T) {
	require.Eventually(t, func() bool {
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.PID))
		return err == nil && len(open) < 60
	}, 3*patience, 20*time.Millisecond)
}

func (s *site) wantNewClientsServed(t *testing.T) {
	ask(t, s.dial(t, "kafka"), &kmsg.ApiVersionsRequest{})
	require.NoError(t, s.sender(t).Send(within(t), amqp.NewMessage([]byte("new")), nil))
	_, err := harness.Call{Method: http.MethodPost, URL: "http://" + s.Listeners["http"] + "/orders/messages", Body: "new"}.Do(within(t))
	require.NoError(t, err)
}

func TestTenThousandIdleConnectionsKeepNobodyOut(t *testing.T) {
	s := start(t, "-n 16384")
	for listener := range greetings {
		t.Run(listener, func(t *testing.T) {
			for range 100 {
				s.greetMany(t, listener, 100)
			}
			s.wantNewClientsServed(t)
			require.NotContains(t, s.Output(), "refus")
		})
		s.awaitCrowdGone(t)
	}
}

func TestACrowdLeavesDescriptorsForFiles(t *testing.T) {
	s := start(t, "-n 256")
	t.Run("crowded", func(t *testing.T) {
		for listener := range greetings {
			var err error
			for count := 0; err == nil; count++ {
				require.Less(t, count, 256)
				_, err = s.greet(t, listener)
			}
			require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "%s left a client waiting", listener)
		}
		require.Eventually(t, func() bool { return strings.Contains(s.Output(), "ulimit -n") }, patience, time.Millisecond)
		require.Zero(t, s.createTopic(t, "more", 4).ErrorCode)
		s.wantServing(t)
	})
	s.awaitCrowdGone(t)
	s.wantNewClientsServed(t)
}

// statusOf asks over conn, which stays fit for another request.
func statusOf(t *testing.T, conn net.Conn, request, headers string) int {
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\nContent-Length: 2\r\n\r\n{}", request, headers)
	require.NoError(t, err, request)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err, request)
	_, err = io.Copy(io.Discard, resp.Body)
	require.NoError(t, err, request)
	require.NoError(t, resp.Body.Close())
	return resp.StatusCode
}

func TestOnlyALoginKeepsAnHTTPConnectionFromGivingWay(t *testing.T) {
	s := start(t, "-n 256")
	const anonymous = "Host: localhost"
	as := func(connectionString string) string {
		key, err := access.ParseConnectionString(connectionString)
		require.NoError(t, err)
		return anonymous + "\r\nAuthorization: " + key.Token(time.Now().Add(time.Hour))
	}
	logins := map[string]string{
		"GET /api/v1/node":                           as(s.ConnectionString),
		"GET /api/v1/cluster/alerts":                 as(s.OperatorConnectionString),
		"GET /api/v1/namespaces/default/permissions": anonymous,
		"GET /bridge/topics":                         anonymous,
		"GET /registry/subjects":                     anonymous,
		"GET /connect/connectors":                    anonymous,
		"GET /metrics":                               anonymous,
		"POST /orders/messages":                      anonymous,

		"GET /subscriptions/s/RESOURCEGROUPS/g/providers/Microsoft.EventHub/namespaces/default": anonymous,
	}
	clients := map[string]net.Conn{}
	for request, headers := range logins {
		clients[request] = s.dial(t, "http")
		require.Equal(t, 2, statusOf(t, clients[request], request, headers)/100, request)
	}
	//nolint:bodyclose // Dial takes the body over.
	ws, _, err := websocket.Dial(within(t), "ws://"+s.Listeners["http"]+"/$servicebus/websocket", &websocket.DialOptions{Subprotocols: []string{"amqp"}})
	require.NoError(t, err)
	overWebSocket, err := amqp.NewConn(within(t), websocket.NetConn(t.Context(), ws, websocket.MessageBinary), nil)
	require.NoError(t, err)
	defer func() { _ = overWebSocket.Close() }()
	refused := s.dial(t, "http")
	require.Equal(t, 4, statusOf(t, refused, "GET /api/v1/node", "Host: elsewhere.example")/100)

	for range 256 {
		require.Equal(t, http.StatusOK, statusOf(t, s.dial(t, "http"), "GET /health", anonymous))
	}
	require.NoError(t, refused.SetDeadline(time.Now().Add(patience)))
	require.Empty(t, lastWords(t, refused, nil))
	for request, conn := range clients {
		require.Equal(t, 2, statusOf(t, conn, request, logins[request])/100, request)
	}
	_, err = overWebSocket.NewSession(within(t), nil)
	require.NoError(t, err)
	s.wantNewClientsServed(t)
}
