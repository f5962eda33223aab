package amqp_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"

	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event"
	"caudal/internal/event/amqptype"
	"caudal/internal/node"
)

// The .NET SDK cannot be run here, so this does what its source does.
func TestHabitsOfTheDotNetSDK(t *testing.T) {
	s := start(t)
	//nolint:bodyclose // Dial closes it
	ws, _, err := websocket.Dial(s.ctx, "ws://"+s.Info().Listeners[node.HTTP]+"/$servicebus/websocket/", &websocket.DialOptions{Subprotocols: []string{"amqp"}})
	if s.check(err); ws.Subprotocol() != "amqp" {
		t.Errorf("the subprotocol is %q", ws.Subprotocol())
	}
	w := s.wire(websocket.NetConn(context.Background(), ws, websocket.MessageBinary))
	w.greet(frame.SASLHeader)
	if !w.hear(frame.CodeMechanisms)[0].HasSymbol("MSSBCBS") {
		t.Fatal("MSSBCBS is not offered")
	}
	w.say(frameOf(frame.CodeInit, none.Symbol("MSSBCBS")))
	w.hear(frame.CodeOutcome)
	w.open(frame.Open{MaxFrameSize: 65536, IdleTimeout: time.Hour}, 5000)

	token := s.token("orders", time.Hour)
	ask := func(handle uint32, node string, properties map[string]any) *amqp.Message {
		w.say(slices.Concat(attachTo(handle, node), attachFrom(handle+1, node, nil), credit(handle+1, 50, 0, 5000)))
		w.hear(frame.CodeAttach)
		w.hear(frame.CodeAttach)
		w.send(handle, &amqp.Message{Properties: &amqp.MessageProperties{MessageID: "request1", ReplyTo: new("replies")}, ApplicationProperties: properties, Value: token})
		reply := w.message()
		if reply.Properties.CorrelationID != "request1" || reply.ApplicationProperties["status-code"] != int32(200) {
			t.Fatalf("%s replied %v %v", node, reply.Properties, reply.ApplicationProperties)
		}
		return reply
	}
	hub := ask(0, "$management", map[string]any{"operation": "READ", "type": "com.microsoft:eventhub", "name": "orders", "security_token": token})
	if ids, _ := hub.Value.(map[string]any)["partition_ids"].([]string); !slices.Equal(ids, []string{"0", "1"}) {
		t.Errorf("the hub is %v", hub.Value)
	}
	ask(2, "$cbs", map[string]any{"operation": "put-token", "type": "servicebus.windows.net:sastoken", "name": "amqps://localhost/orders", "expiration": time.Now()})

	w.say(attachTo(4, "/orders/Partitions/0"))
	w.hear(frame.CodeAttach)
	if got := w.send(4, text("0")) + w.send(4, batch(text("1"), text("2"))); got != "" {
		t.Fatal(got)
	}
	filter, entries := none.Map()
	filter = append(filter.Symbol("apache.org:selector-filter:string"), 0).Ulong(0x137000000a).String("amqp.annotation.x-opt-offset > 1").End(entries, 2)
	w.say(slices.Concat(attachFrom(5, "/"+reader, amqptype.Value(filter)), credit(5, 300, 2, 5000)))
	w.hear(frame.CodeAttach)
	if m := w.message(); m.Annotations[event.Offset] != "2" || !w.Fields[4].Bool() {
		t.Errorf("got %v, settled %v", m.Annotations, w.Fields[4].Bool())
	}

	// It tries for ever unless the attach is empty and the description has these words.
	w.say(attachFrom(6, "/orders/ConsumerGroups/missing/Partitions/0", nil))
	if fields := w.hear(frame.CodeAttach); fields[5].Kind() != amqptype.Null || fields[6].Kind() != amqptype.Null {
		t.Error("a refused link has a source or target")
	}
	if failure := w.hear(frame.CodeDetach)[2]; condition(failure) != "amqp:not-found" || !bytes.Contains(failure, []byte("' could not be found")) {
		t.Errorf("the link is refused with %q", failure)
	}
}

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
