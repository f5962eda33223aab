package amqp_test

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"

	"caudal/internal/access"
	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event"
	"caudal/internal/event/amqptype"
	"caudal/internal/node"
)

// The .NET SDK cannot be run here, so these tests do what its source does.
func TestHabitsOfTheDotNetSDK(t *testing.T) {
	t.Run("TCP", func(t *testing.T) { actAsDotNet(t, start(t).socket()) })
	t.Run("WebSocket", func(t *testing.T) {
		s := start(t)
		//nolint:bodyclose // Dial closes it
		ws, _, err := websocket.Dial(s.ctx, "ws://"+s.Info().Listeners[node.HTTP]+"/$servicebus/websocket/", &websocket.DialOptions{Subprotocols: []string{"amqp"}})
		if s.check(err); ws.Subprotocol() != "amqp" {
			t.Errorf("the subprotocol is %q", ws.Subprotocol())
		}
		actAsDotNet(t, s.wire(websocket.NetConn(context.Background(), ws, websocket.MessageBinary)))
	})
}

func mapOf(entries amqptype.Encoder) amqptype.Value {
	e, m := none.Map()
	return amqptype.Value(append(e, entries...).End(m, countOf(entries)))
}

// dotNetSender is an attach that leaves the settle modes unset.
func dotNetSender(handle uint32, address string, properties amqptype.Encoder, desired ...string) []byte {
	e, target := none.String("sender").Uint(handle).Bool(false).Nulls(3).Descriptor(0x29).List()
	e = e.String(address).End(target, 1).Nulls(2).Uint(0).Nulls(2).Symbols(append(desired, "com.microsoft:georeplication")...)
	return frameOf(frame.CodeAttach, e.Value(mapOf(properties.Symbol("com.microsoft:timeout").Uint(60_000).Symbol("com.microsoft:entity-type").Int(7))))
}

// dotNetReceiver is an attach as an event processor's, whose selector has no quotes and a descriptor of its own.
func dotNetReceiver(handle uint32, address, selector string) []byte {
	const settled = 1
	filter := append(none.Symbol("apache.org:selector-filter:string"), 0).Ulong(0x137000000a).String("amqp.annotation.x-opt-" + selector)
	return (&frame.Attach{
		Name: "receiver", Handle: handle, Receiver: true, SenderMode: settled, Source: frame.Terminus{Address: address, Filter: mapOf(filter)},
		Desired:    amqptype.Value(none.Symbols("com.microsoft:georeplication", "com.microsoft:enable-receiver-runtime-metric")),
		Properties: mapOf(none.Symbol("com.microsoft:entity-type").Int(8).Symbol("com.microsoft:epoch").Long(0)),
	}).Append(nil, 0, false)
}

func actAsDotNet(t *testing.T, w *wire) {
	w.greet(frame.SASLHeader)
	if !w.hear(frame.CodeMechanisms)[0].HasSymbol("MSSBCBS") {
		t.Fatal("MSSBCBS is not offered")
	}
	w.say(frameOf(frame.CodeInit, none.Symbol("MSSBCBS")))
	if outcome := w.hear(frame.CodeOutcome)[0]; outcome.Uint() != frame.SASLOK {
		t.Fatalf("the outcome is % x", outcome)
	}
	w.open(frame.Open{MaxFrameSize: 65536, IdleTimeout: time.Minute}, 5000)

	// It signs the hub in lower case, whatever the audience.
	token := access.SignSAS("amqps://localhost/orders", w.key.KeyName, w.key.Key, time.Now().Add(time.Hour))
	for i, node := range []string{"$management", "$cbs"} {
		handle := uint32(2 * i)
		w.say(slices.Concat(dotNetSender(handle, node, nil), attachFrom(handle+1, node, nil), credit(handle+1, 50, 0, 5000)))
		w.hear(frame.CodeAttach)
		w.hear(frame.CodeAttach)
	}
	ask := func(handle uint32, properties map[string]any, body any) any {
		t.Helper()
		w.send(handle, &amqp.Message{Properties: &amqp.MessageProperties{MessageID: "request1", ReplyTo: new("replies")}, ApplicationProperties: properties, Value: body})
		reply := w.message()
		if reply.Properties.CorrelationID != "request1" || reply.ApplicationProperties["status-code"] != int32(200) {
			t.Fatalf("%v got %v %v", properties, reply.Properties, reply.ApplicationProperties)
		}
		return reply.Value
	}
	put := func(path string) {
		t.Helper()
		ask(2, map[string]any{"operation": "put-token", "type": "servicebus.windows.net:sastoken", "name": "amqps://localhost" + path, "expiration": time.Now()}, token)
	}
	// It puts no token for $management, and its requests have no body.
	hub := ask(0, map[string]any{"operation": "READ", "type": "com.microsoft:eventhub", "name": "Orders", "security_token": token}, nil)
	if ids, _ := hub.(map[string]any)["partition_ids"].([]string); !slices.Equal(ids, []string{"0", "1"}) {
		t.Errorf("the hub is %v", hub)
	}

	const partition = "/Orders/Partitions/0"
	put(partition)
	w.say(dotNetSender(4, partition, nil))
	if fields := w.hear(frame.CodeAttach); fields[10].Uint() != 1<<20 || fields[11].HasSymbol("com.microsoft:georeplication") {
		t.Errorf("the sender's attach is % x", fields)
	}
	if got := w.send(4, text("0")) + w.send(4, batch(text("1"), text("2"))); got != "" {
		t.Fatal(got)
	}

	// An idempotent producer names all three properties, with null for the server to fill in. It casts each answer.
	idempotent := none.Symbol(event.ProducerID).Null().Symbol(event.ProducerEpoch).Short(3).Symbol(event.ProducerSequence).Null()
	w.say(dotNetSender(5, partition, idempotent, "com.microsoft:idempotent-producer"))
	state := w.hear(frame.CodeAttach)[13]
	id, _ := state.Get(event.ProducerID).Int()
	if want := mapOf(none.Symbol(event.ProducerID).Long(id).Symbol(event.ProducerEpoch).Short(3).Symbol(event.ProducerSequence).Int(-1)); !bytes.Equal(state, want) {
		t.Errorf("the producer's state is %q", state)
	}
	alone := &amqp.Message{Annotations: amqp.Annotations{event.ProducerSequence: int32(0)}, Data: [][]byte{[]byte("3")}}
	if got := w.send(5, alone) + w.send(5, alone); got != "" {
		t.Fatal(got)
	}

	// Its credit does not wait for the server's attach.
	put("/" + reader)
	w.say(slices.Concat(dotNetReceiver(6, "/"+reader, "offset > 2"), credit(6, 300, 3, 5000)))
	if fields := w.hear(frame.CodeAttach); fields[9].Kind() != amqptype.Unsigned {
		t.Error("the receiver's attach has no initial-delivery-count")
	}
	if m := w.message(); m.Annotations[event.Offset] != "3" || m.DeliveryAnnotations["last_enqueued_sequence_number"] != int64(3) || !w.Fields[4].Bool() {
		t.Errorf("got %v, %v, settled %v", m.Annotations, m.DeliveryAnnotations, w.Fields[4].Bool())
	}

	// It tries for ever unless the attach is empty and the description has these words.
	const missing = "/orders/ConsumerGroups/missing/Partitions/0"
	put(missing)
	w.say(dotNetReceiver(7, missing, "offset >= -1"))
	if fields := w.hear(frame.CodeAttach); fields[5].Kind() != amqptype.Null || fields[6].Kind() != amqptype.Null {
		t.Error("a refused link has a source or target")
	}
	if failure := w.hear(frame.CodeDetach)[2]; condition(failure) != "amqp:not-found" || !bytes.Contains(failure, []byte("' could not be found")) {
		t.Errorf("the link is refused with %q", failure)
	}
}
