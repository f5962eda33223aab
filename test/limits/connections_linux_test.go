package limits

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/test/harness"
)

// greetings make a connection one of a client, which gives way to no other.
var greetings = map[string][]byte{
	"kafka": framed(&kmsg.ApiVersionsRequest{}),
	"amqp":  []byte(amqpOpen),
	"http":  []byte("GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"),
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
