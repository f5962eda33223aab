package amqp_test

import (
	"io"
	"net"
	"slices"
	"time"

	"github.com/Azure/go-amqp"

	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event/amqptype"
	"caudal/internal/node"
)

// none starts a run of encoded values.
var none amqptype.Encoder

// wire is a client that writes its own frames, on channel 0.
type wire struct {
	*server
	net.Conn
	frame.Frame
	deliveries uint32
}

func (s *server) wire(conn net.Conn) *wire {
	s.t.Cleanup(func() { conn.Close() })
	s.check(conn.SetDeadline(time.Now().Add(patience)))
	return &wire{server: s, Conn: conn}
}

func (s *server) socket() *wire { return s.wire(must(net.Dial("tcp", s.Info().Listeners[node.AMQP]))) }

func countOf(values amqptype.Encoder) (count int) {
	for value, rest := amqptype.Next(values); value != nil; value, rest = amqptype.Next(rest) {
		count++
	}
	return count
}

func frameOf(code frame.Code, fields amqptype.Encoder, payload ...byte) []byte {
	e, b := frame.Start(nil, 0, code)
	return append(b.Finish(append(e, fields...), countOf(fields), len(payload)), payload...)
}

func (w *wire) say(data []byte) { must(w.Write(data)) }

func (w *wire) greet(header string) {
	w.t.Helper()
	w.say([]byte(header))
	got := make([]byte, len(header))
	if must(io.ReadFull(w.Conn, got)); string(got) != header {
		w.t.Fatalf("the server greets with %q", got)
	}
}

// hear returns the fields of the next frame, which must have the code. It passes over flows and heartbeats.
func (w *wire) hear(code frame.Code) *[14]amqptype.Value {
	w.t.Helper()
	for w.check(w.Frame.Read(w.Conn)); w.Code != code; w.check(w.Frame.Read(w.Conn)) {
		if w.Code != frame.CodeFlow && w.Code != frame.Heartbeat {
			w.t.Fatalf("got frame 0x%x %q, want 0x%x", w.Code, w.Fields, code)
		}
	}
	return &w.Fields
}

func (w *wire) open(o frame.Open, window uint32) *wire {
	w.t.Helper()
	w.greet(frame.AMQPHeader)
	w.say(o.Append(nil, "test", 0, nil))
	w.hear(frame.CodeOpen)
	w.say(frameOf(frame.CodeBegin, none.Null().Uint(0).Uint(window).Uint(window)))
	w.hear(frame.CodeBegin)
	return w
}

func attachTo(handle uint32, target string) []byte {
	return (&frame.Attach{Name: target, Handle: handle, Target: frame.Terminus{Address: target}}).Append(nil, 0, false)
}

func attachFrom(handle uint32, source string, filter amqptype.Value) []byte {
	const settled = 1
	a := frame.Attach{Name: source, Handle: handle, Receiver: true, SenderMode: settled, Source: frame.Terminus{Address: source, Filter: filter}}
	a.Target.Address = "replies"
	return a.Append(nil, 0, false)
}

func credit(handle, credit, framesSeen, window uint32) []byte {
	return frame.Flow{NextIncomingID: framesSeen, IncomingWindow: window, ForLink: true, Handle: handle, Credit: credit}.Append(nil, 0)
}

func transfer(t frame.Transfer, payload []byte) []byte {
	return append(t.Append(nil, 0, len(payload)), payload...)
}

// send returns the condition with which a message is rejected, or "".
func (w *wire) send(handle uint32, m *amqp.Message) string {
	w.t.Helper()
	w.deliveries++
	for part := range slices.Chunk(must(m.MarshalBinary()), 60_000) {
		w.say(transfer(frame.Transfer{Handle: handle, DeliveryID: w.deliveries, Format: m.Format, More: true}, part))
	}
	w.say(frameOf(frame.CodeTransfer, none.Uint(handle)))
	_, state := w.hear(frame.CodeDisposition)[4].Described()
	failure, _ := amqptype.Next(state.Items())
	return condition(failure)
}

func (w *wire) message() *amqp.Message {
	w.t.Helper()
	w.hear(frame.CodeTransfer)
	m := new(amqp.Message)
	w.check(m.UnmarshalBinary(slices.Clone(w.Payload)))
	return m
}

func condition(failure amqptype.Value) string {
	_, fields := failure.Described()
	name, _ := amqptype.Next(fields.Items())
	return name.Text()
}

func (w *wire) closedWith(want string) {
	w.t.Helper()
	if got := condition(w.hear(frame.CodeClose)[0]); got != want {
		w.t.Errorf("closed with %q, want %s", got, want)
	}
}

func dev(c *node.Config) { c.Dev = true }
