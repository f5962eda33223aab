package amqp_test

import (
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/event"
	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

func (s *server) alter(settings map[string]string) {
	must(s.Cluster().AlterTopic(s.ctx, s.Cluster().View().Topic(cluster.DefaultNamespace, "orders"), cluster.SetAll(settings), false, false))
}

func TestPlacement(t *testing.T) {
	s := start(t)
	c := s.root()
	sender := must(c.sender("amqps://localhost:5671/orders", nil))
	var want [2]int64
	step := func(what string, err error, grown [2]int64) {
		t.Helper()
		want = [2]int64{want[0] + grown[0], want[1] + grown[1]}
		if got := s.ends(); err != nil || got != want {
			t.Fatalf("%s: the partitions hold %d, want %d (%v)", what, got, want, err)
		}
	}
	for range 3 {
		s.check(sender.Send(s.ctx, batch(text("a"), text("b")), nil))
	}
	step("in turn", sender.Send(s.ctx, batch(text("a"), text("b")), nil), [2]int64{4, 4})
	step("by number", c.send("/orders/partitions/1", keyed("131")), [2]int64{0, 1})
	step("by Azure's hash", sender.Send(s.ctx, keyed("131"), nil), [2]int64{1, 0})
	step("by publisher", c.send("orders/Publishers/7", text("")), [2]int64{0, 1})

	s.alter(map[string]string{"partition.key.hash": "kafka"})
	for _, key := range []string{"131", "7", "a", "b"} {
		var grown [2]int64
		grown[kgo.StickyKeyPartitioner(nil).ForTopic("orders").Partition(&kgo.Record{Key: []byte(key)}, 2)]++
		step("by Kafka's hash", sender.Send(s.ctx, keyed(key), nil), grown)
	}
}

func TestRefusedMessagesStoreNothing(t *testing.T) {
	s := start(t)
	c := s.root()
	torn := batch(text("good"), text("bad"))
	torn.Data[1] = torn.Data[1][:5]
	swelling := batch()
	swelling.Annotations = keyed(large(4000)).Annotations
	for range 2000 {
		swelling.Data = append(swelling.Data, must(text("").MarshalBinary()))
	}
	s.refused(c.send("orders", torn), "amqp:not-allowed")
	s.refused(c.send("orders", &amqp.Message{Format: torn.Format, Value: "no events"}), "amqp:not-allowed")
	s.refused(c.send("orders", &amqp.Message{Format: 1, Value: ""}), "amqp:not-allowed")
	s.refused(c.send("orders/Publishers/till", batch(text(""), keyed("another"))), "amqp:not-allowed")
	s.refused(c.send("orders", swelling), "amqp:link:message-size-exceeded")
	s.refused(c.send("orders/Partitions/2", text("")), "com.microsoft:argument-out-of-range")
	s.refused(c.send("orders/Nonsense", text("")), "amqp:not-found")
	s.refused(c.send("missing", text("")), "amqp:not-found")

	// A sender that wants no answers can only be told by a detach.
	silent := must(c.sender("orders", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeSettled.Ptr()}))
	var err error
	for err == nil {
		err = silent.Send(s.ctx, torn, nil)
	}
	s.refused(err, "amqp:not-allowed")

	sender := must(c.sender("orders", nil))
	if got := sender.MaxMessageSize(); got != 1<<20 {
		t.Errorf("max-message-size is %d", got)
	}
	s.alter(map[string]string{"max.message.bytes": "1000"})
	s.refused(sender.Send(s.ctx, text(large(1000)), nil), "amqp:link:message-size-exceeded")
	if got := s.ends(); got != [2]int64{} {
		t.Errorf("the partitions hold %d", got)
	}
}

func TestAcceptedMeansDurable(t *testing.T) {
	s := start(t)
	sender := must(s.root().sender("orders/Partitions/0", nil))
	s.check(sender.Send(s.ctx, text("kept"), nil))
	s.disk.SetHook(func(vfs.Op) error { return syscall.EIO })
	s.refused(sender.Send(s.ctx, text("lost"), nil), "com.microsoft:server-busy")
	s.Close()

	c := start(t, func(config *node.Config) { config.FS = s.disk.Crash(rand.New(rand.NewPCG(1, 2)), 0) }).root()
	c.expect(must(c.receiver(reader, nil)), "kept")
}

// Together the senders' messages are several times the node's memory, and their frames interleave.
func TestSendersShareTheBudget(t *testing.T) {
	s := start(t)
	message := text(large(1_000_000))
	var sending sync.WaitGroup
	for range 4 {
		c := s.root()
		for range 12 {
			sending.Go(func() {
				if err := c.send("orders/Partitions/0", message); err != nil {
					t.Error(err)
				}
			})
		}
	}
	if sending.Wait(); s.ends()[0] != 48 {
		t.Errorf("the partition holds %d", s.ends()[0])
	}
}

// idempotent attaches a producer, and returns the id, epoch and last sequence number that the server states.
func (c client) idempotent(properties map[string]any) (sender *amqp.Sender, state [3]any, err error) {
	options := &amqp.SenderOptions{DesiredCapabilities: []string{"com.microsoft:idempotent-producer"}, Properties: properties}
	if sender, err = c.sender("orders/Partitions/0", options); err == nil {
		p := sender.Properties()
		state = [3]any{p[event.ProducerID], p[event.ProducerEpoch], p[event.ProducerSequence]}
	}
	return sender, state, err
}

func numbered(first int32, bodies ...string) *amqp.Message {
	var events []*amqp.Message
	for i, body := range bodies {
		events = append(events, &amqp.Message{Annotations: amqp.Annotations{event.ProducerSequence: first + int32(i)}, Data: [][]byte{[]byte(body)}})
	}
	return batch(events...)
}

func TestIdempotentProducers(t *testing.T) {
	s := start(t)
	c := s.root()
	first, state, err := c.idempotent(nil)
	s.check(err)
	id := state[0].(int64)
	resume := func(properties map[string]any, epoch int16, last int32) *amqp.Sender {
		t.Helper()
		properties[event.ProducerID] = id
		sender, got, err := c.idempotent(properties)
		if want := [3]any{id, epoch, last}; got != want {
			t.Fatalf("resumed at %v, want %v (%v)", got, want, err)
		}
		return sender
	}
	resume(map[string]any{}, 0, -1)
	s.check(first.Send(s.ctx, numbered(0, "a", "b"), nil))
	s.check(first.Send(s.ctx, numbered(2, "c"), nil))
	s.refused(first.Send(s.ctx, numbered(9, "gap"), nil), "com.microsoft:out-of-order-sequence")
	s.refused(first.Send(s.ctx, text("no number"), nil), "amqp:not-allowed")

	resume(map[string]any{}, 0, 2)
	s.check(resume(map[string]any{event.ProducerSequence: int32(1)}, 0, 1).Send(s.ctx, numbered(2, "c"), nil))
	s.check(resume(map[string]any{event.ProducerEpoch: int16(1)}, 1, -1).Send(s.ctx, numbered(0, "d"), nil))
	s.refused(first.Send(s.ctx, numbered(3, "fenced"), nil), "com.microsoft:producer-epoch-stolen")
	_, _, err = c.idempotent(map[string]any{event.ProducerID: id, event.ProducerEpoch: int16(0)})
	s.refused(err, "com.microsoft:producer-epoch-stolen")
	c.expect(must(c.receiver(reader, nil)), "a", "b", "c", "d")
}
