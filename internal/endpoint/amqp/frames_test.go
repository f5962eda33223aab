package amqp_test

import (
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"caudal/internal/endpoint/amqp/frame"
)

// The wait is long enough for the link to drop the event and read it again.
func TestSmallFramesAndAShutWindow(t *testing.T) {
	t.Parallel()
	s := start(t, dev)
	s.check(s.stranger().send("orders/Partitions/0", text(large(5000))))
	const heartbeats = 100 * time.Millisecond
	w := s.socket().open(frame.Open{MaxFrameSize: frame.MinMaxSize, IdleTimeout: 2 * heartbeats}, 3)
	w.say(slices.Concat(attachFrom(0, reader, nil), credit(0, 1, 0, 3)))
	var message []byte
	for frames, quiet, more := 0, 0, true; more; {
		switch s.check(w.Frame.Read(w.Conn)); {
		case w.Code == frame.CodeTransfer:
			if frames++; frames > 3 && quiet < 30 || len(w.Payload)+frame.TransferOverhead > frame.MinMaxSize {
				t.Fatalf("frame %d has %d bytes, after %d heartbeats", frames, len(w.Payload), quiet)
			}
			message, more = append(message, w.Payload...), w.Fields[5].Bool()
		case w.Code == frame.Heartbeat && frames == 3:
			if quiet++; quiet == 30 {
				w.say(frame.Flow{NextIncomingID: 3, IncomingWindow: 100}.Append(nil, 0))
			}
		}
	}
	if m := new(amqp.Message); m.UnmarshalBinary(message) != nil || string(m.GetData()) != large(5000) {
		t.Errorf("the frames add up to %q", message)
	}
}

// The rest of another event must not be sent in its place.
func TestEventThatExpiresHalfSent(t *testing.T) {
	t.Parallel()
	s := start(t, dev)
	c := s.stranger()
	s.check(c.send("orders/Partitions/0", text(large(5000))))
	s.check(c.send("orders/Partitions/0", text("next")))
	const heartbeats = 100 * time.Millisecond
	w := s.socket().open(frame.Open{MaxFrameSize: frame.MinMaxSize, IdleTimeout: 2 * heartbeats}, 1)
	w.say(slices.Concat(attachFrom(0, reader, nil), credit(0, 2, 0, 1)))
	w.hear(frame.CodeAttach)
	w.hear(frame.CodeTransfer)
	s.trim(1)
	for range 40 { // until the link has dropped what it read
		w.hear(frame.Heartbeat)
	}
	w.say(frame.Flow{NextIncomingID: 1, IncomingWindow: 1000}.Append(nil, 0))
	if got := condition(w.hear(frame.CodeDetach)[2]); got != "amqp:link:detach-forced" {
		t.Errorf("the link ends with %q", got)
	}
}

// The Java SDK begins a session for each partition, and only then puts its first token.
func TestSessionsComeBeforeACredential(t *testing.T) {
	s := start(t)
	c := s.stranger()
	for range 1024 {
		_, err := c.conn.NewSession(s.ctx, nil)
		s.check(err)
	}
	c.put("orders", s.token("orders", time.Hour))
	s.check(c.send("orders", text("")))
}

func TestOversizedAndAbortedMessages(t *testing.T) {
	s := start(t, dev)
	w := s.socket().open(frame.Open{MaxFrameSize: frame.MaxSize}, 100)
	w.say(attachTo(0, "orders/Partitions/0"))
	w.hear(frame.CodeAttach)
	if got := w.send(0, text(large(1<<20+100))); got != "amqp:link:message-size-exceeded" {
		t.Errorf("past the limit: %q", got)
	}
	w.say(transfer(frame.Transfer{More: true}, must(text("aborted").MarshalBinary())))
	w.say(transfer(frame.Transfer{Aborted: true}, nil))
	if got := w.send(0, text(large(1<<20-10))); got != "" || s.ends()[0] != 1 {
		t.Errorf("at the limit: %q, and the partition holds %d", got, s.ends()[0])
	}
}

func TestClientsPastALimitAreClosed(t *testing.T) {
	s := start(t)
	connect := func() *wire { return s.socket().open(frame.Open{MaxFrameSize: frame.MaxSize}, 100) }
	for want, data := range map[string][]byte{
		"amqp:connection:framing-error": {0, 1, 0, 1, 2, 0, 0, 0},
		"amqp:not-allowed":              transfer(frame.Transfer{Handle: 9}, nil),
		"amqp:resource-limit-exceeded":  attachTo(0, large(2000)),
	} {
		w := connect()
		w.say(data)
		w.closedWith(want)
	}

	w := connect()
	for handle := range uint32(16) {
		w.say(attachTo(handle, "$cbs"))
		w.hear(frame.CodeAttach)
	}
	w.say(attachTo(16, "$cbs"))
	w.closedWith("amqp:resource-limit-exceeded")

	w = s.socket()
	w.say([]byte("GET / HT"))
	if got := must(io.ReadAll(w.Conn)); string(got) != frame.SASLHeader {
		t.Errorf("another protocol gets %q", got)
	}

	w = connect()
	s.check(s.Close())
	w.closedWith("amqp:connection:forced")
}

// No run of frames may crash the server, or keep a connection from ending.
func FuzzConnection(f *testing.F) {
	s := start(f, dev)
	put := must((&amqp.Message{ApplicationProperties: map[string]any{"operation": "put-token", "name": "sb://a/orders"}, Value: "a b"}).MarshalBinary())
	f.Add(slices.Concat[[]byte](attachTo(0, "$cbs"), attachFrom(1, "$cbs", nil), transfer(frame.Transfer{}, put), credit(1, 1, 0, 1), frame.AppendEnd(nil, 0)))
	f.Add(slices.Concat[[]byte](attachTo(0, "orders"), transfer(frame.Transfer{More: true}, put), frame.Detach{}.Append(nil, 0, nil)))
	f.Add(slices.Concat[[]byte](attachFrom(0, reader, nil), credit(0, 9, 0, 9), frame.AppendClose(nil, nil)))
	f.Fuzz(func(t *testing.T, data []byte) {
		w := reach(t, s.Node).socket().open(frame.Open{MaxFrameSize: frame.MinMaxSize}, 100)
		_, _ = w.Write(data)
		_ = w.Conn.(*net.TCPConn).CloseWrite()
		if _, err := io.Copy(io.Discard, w.Conn); os.IsTimeout(err) {
			t.Fatal("the connection did not end")
		}
	})
}
