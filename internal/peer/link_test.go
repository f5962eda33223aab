package peer

import (
	"bufio"
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/replica"
)

// linked returns a router whose calls reach its own handlers, and the far end of each stream.
func linked(serve func(*Router, net.Conn)) (*Router, <-chan net.Conn) {
	r, ends := &Router{}, make(chan net.Conn, 2)
	r.calls = links{byNode: map[int32]*link{}, open: func(context.Context, int32) (net.Conn, error) {
		near, far := net.Pipe()
		ends <- far
		go serve(r, far)
		return near, nil
	}}
	return r, ends
}

func serveCalls(r *Router, conn net.Conn) { r.serveCalls(1, conn) }

func TestCallsOvertakeOneThatWaitsAndEndWithTheirCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ends := linked(serveCalls)
		waiting := 0
		handleGob(r, "echo", func(_ context.Context, s string) string { return s })
		handleGob(r, "wait", func(ctx context.Context, _ string) string {
			waiting++
			<-ctx.Done()
			waiting--
			return ""
		})
		outcomes := make(chan error)
		wait := func(ctx context.Context) {
			go func() {
				_, err := callGob[string](ctx, r, 2, "wait", "")
				outcomes <- err
			}()
			synctest.Wait()
		}
		ctx, cancel := context.WithCancel(t.Context())
		wait(ctx)
		wait(t.Context())
		if got, err := callGob[string](t.Context(), r, 2, "echo", "not UTF-8: \xff"); got != "not UTF-8: \xff" || err != nil {
			t.Errorf("echo: %q, %v", got, err)
		}
		if _, err := callGob[string](t.Context(), r, 2, "missing", ""); err == nil || wasRefused(err) {
			t.Errorf("an unknown call: %v", err)
		}

		cancel()
		synctest.Wait()
		if err := <-outcomes; !errors.Is(err, context.Canceled) || waiting != 1 {
			t.Errorf("after one caller left: %v, and %d handlers wait", err, waiting)
		}
		(<-ends).Close()
		synctest.Wait()
		if err := <-outcomes; !errors.Is(err, replica.ErrLeadershipLost) || waiting != 0 {
			t.Errorf("after the stream broke: %v, and %d handlers wait", err, waiting)
		}
		if _, err := callGob[string](t.Context(), r, 2, "echo", ""); err != nil {
			t.Errorf("on a new stream: %v", err)
		}
		(<-ends).Close()
	})
}

func TestOnlyARequestThatWasNeverWrittenCountsAsRefused(t *testing.T) {
	swallow := func(conn net.Conn) {
		if greet(conn) == nil {
			_, _ = readFrame(bufio.NewReader(conn))
		}
	}
	for name, c := range map[string]struct {
		serve   func(*Router, net.Conn)
		refused bool
	}{
		"closed before the greeting": {func(_ *Router, conn net.Conn) { conn.Close() }, true},
		"never greeted":              {func(*Router, net.Conn) {}, true},
		"closed after the request":   {func(_ *Router, conn net.Conn) { swallow(conn); conn.Close() }, false},
		"never answered":             {func(_ *Router, conn net.Conn) { swallow(conn) }, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, _ := linked(c.serve)
			r.calls.silence = time.Minute
			if _, err := r.call(t.Context(), 2, "any", nil); !errors.Is(err, replica.ErrNotLeader) || wasRefused(err) != c.refused {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}
