package amqp_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/event"
)

const stolen = "amqp:link:stolen"

func (s *server) trim(before int64) {
	must(kadm.NewClient(s.kafka()).DeleteRecords(s.ctx, kadm.Offsets{"orders": {0: {Topic: "orders", At: before}}}))
}

func TestStartPositions(t *testing.T) {
	s := start(t)
	s.alter(map[string]string{"message.timestamp.type": "CreateTime", "retention.ms": "-1"})
	c, kafka := s.root(), s.kafka()
	produce := func(times ...int64) {
		var records []*kgo.Record
		for _, at := range times {
			records = append(records, &kgo.Record{Value: fmt.Append(nil, at), Timestamp: time.UnixMilli(at)})
		}
		s.check(kafka.ProduceSync(s.ctx, records...).FirstErr())
	}
	produce(1000, 1010, 1020, 1030)
	s.trim(1)
	wants := map[*amqp.Receiver]string{}
	for selector, want := range map[string]string{
		"offset > '-1'": "1010", "offset >= '0'": "1010", "offset > '1'": "1020", "offset >= '3'": "1030", "offset > '3'": "1040",
		"sequence-number > '-1'": "1010", "sequence-number >= '2'": "1020", "sequence-number>2": "1030",
		"offset > '@latest'": "1040", "offset >= @latest": "1040",
		"enqueued-time > '-5'": "1010", "enqueued-time > '1020'": "1030", "enqueued-time >= '1020'": "1020", "enqueued-time > '1045'": "1050",
	} {
		wants[must(c.receiver(reader, from(selector)))] = want
	}
	for _, selector := range []string{"offset > '4'", "offset > '9223372036854775807'", "offset = '1'", "offset > 'one'", "colour > '1'"} {
		_, err := c.receiver(reader, from(selector))
		s.refused(err, "com.microsoft:argument-error")
	}
	produce(1040, 1050)
	for receiver, want := range wants {
		c.expect(receiver, want)
	}
}

func TestEveryCodecArrivesAsPlainEvents(t *testing.T) {
	s := start(t)
	c := s.root()
	receiver := must(c.receiver(reader, from("offset > '-1'")))
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		s.check(s.kafka(kgo.ProducerBatchCompression(codec)).ProduceSync(s.ctx,
			&kgo.Record{Value: []byte(large(500_000))}, &kgo.Record{Key: []byte{0xff}}).FirstErr())
		if key := c.expect(receiver, large(500_000), "").Annotations[event.KafkaKey]; !reflect.DeepEqual(key, []byte{0xff}) {
			t.Errorf("the key is %#v", key)
		}
	}
}

func TestCreditAndDrain(t *testing.T) {
	s := start(t)
	c := s.root()
	s.check(c.send("orders/Partitions/0", batch(text("0"), text("1"), text("2"), text("3"), text("4"))))
	receiver := must(c.receiver(reader, &amqp.ReceiverOptions{Credit: -1}))
	drain := func(credit uint32, want ...string) {
		t.Helper()
		s.check(receiver.IssueCredit(credit))
		c.expect(receiver, want...)
		s.check(receiver.DrainCredit(s.ctx, nil))
		if extra := receiver.Prefetched(); extra != nil {
			t.Fatalf("%s came without credit", extra.GetData())
		}
	}
	drain(2, "0", "1")
	drain(10, "2", "3", "4")
	s.check(c.send("orders/Partitions/0", text("5")))
	drain(1, "5")
}

// The Python SDK keeps every tag for as long as its link lasts.
func TestEventsShareOneDeliveryTag(t *testing.T) {
	c := start(t).root()
	c.check(c.send("orders/Partitions/0", batch(text("0"), text("1"))))
	receiver := must(c.receiver(reader, nil))
	if a, b := c.expect(receiver, "0").DeliveryTag, c.expect(receiver, "1").DeliveryTag; string(a) != string(b) {
		t.Errorf("the tags are % x and % x", a, b)
	}
}

func TestReaderThatRetentionOvertakesGoesOn(t *testing.T) {
	s := start(t)
	c := s.root()
	receiver := must(c.receiver(reader, &amqp.ReceiverOptions{Credit: -1}))
	s.check(c.send("orders/Partitions/0", batch(text("0"), text("1"), text("2"))))
	s.trim(2)
	s.check(receiver.IssueCredit(1))
	c.expect(receiver, "2")
}

// Each slow reader has read a batch of a megabyte, and together they would hold twice the budget.
func TestSlowReadersHoldUpNobody(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := s.root()
	s.check(c.send("orders/Partitions/0", batch(text("0"), text("1"), text(large(900_000)))))
	var slow []*amqp.Receiver
	for range 32 {
		slow = append(slow, must(c.receiver(reader, &amqp.ReceiverOptions{Credit: -1})))
		s.check(slow[len(slow)-1].IssueCredit(1))
	}
	for _, receiver := range slow {
		c.expect(receiver, "0")
	}
	s.check(s.kafka().ProduceSync(s.ctx, &kgo.Record{Value: []byte(large(900_000))}).FirstErr())
	s.check(slow[0].IssueCredit(3))
	c.expect(slow[0], "1", large(900_000), large(900_000))
}

func TestWhatClientsLearnOfAPartition(t *testing.T) {
	s := start(t)
	c := s.root()
	never := time.Time{}.Local()
	describe := func(begin, last int64, at any, empty bool) {
		t.Helper()
		want := map[string]any{
			"name": "orders", "type": "com.microsoft:partition", "partition": "0", "begin_sequence_number": begin, "is_partition_empty": empty,
			"last_enqueued_sequence_number": last, "last_enqueued_offset": fmt.Sprint(last), "last_enqueued_time_utc": at,
		}
		got := c.ask("$management", map[string]any{"operation": "READ", "type": "com.microsoft:partition", "name": "orders", "partition": "0"}, nil).Value
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	}
	describe(-1, -1, never, true)
	s.check(c.send("orders/Partitions/0", batch(text("0"), text("1"), text("2"))))
	m := c.expect(must(c.receiver(reader, &amqp.ReceiverOptions{DesiredCapabilities: []string{"com.microsoft:enable-receiver-runtime-metric"}})), "0")
	at := m.Annotations[event.EnqueuedTime]
	if d := m.DeliveryAnnotations; len(d) != 4 || d["last_enqueued_sequence_number"] != int64(2) || d["last_enqueued_offset"] != "2" || d["last_enqueued_time_utc"] != at {
		t.Errorf("the delivery annotations are %v", d)
	}
	s.trim(2)
	describe(2, 2, at, false)
	s.trim(3)
	describe(3, 2, never, true)

	reply := c.ask("$management", map[string]any{"operation": "READ", "type": "com.microsoft:partition", "name": "orders", "partition": "2"}, nil)
	if p := reply.ApplicationProperties; p["status-code"] != int32(400) || p["error-condition"] != "com.microsoft:argument-out-of-range" {
		t.Errorf("a missing partition: %v", p)
	}
}

func TestOwnerLevels(t *testing.T) {
	s := start(t)
	checkOwnerLevels(s.root(), s.root(), s.root())
}

func checkOwnerLevels(a, b, c client) {
	refused := func(by client, options *amqp.ReceiverOptions) {
		a.t.Helper()
		_, err := by.receiver(reader, options)
		a.refused(err, stolen)
	}
	sharing := []*amqp.Receiver{must(a.receiver(reader, nil)), must(b.receiver(reader, nil))}
	apart := must(a.receiver("orders/ConsumerGroups/billing/Partitions/0", nil))
	first := must(c.receiver("orders/ConsumerGroups/$default/Partitions/0", owner(0)))
	a.refused(a.endOf(sharing[0]), stolen)
	a.refused(b.endOf(sharing[1]), stolen)
	refused(a, nil)

	equal := must(a.receiver(reader, owner(0)))
	a.refused(c.endOf(first), stolen)
	higher := must(b.receiver(reader, owner(5)))
	a.refused(a.endOf(equal), stolen)
	refused(c, owner(4))

	a.check(c.send("orders/Partitions/0", text("one")))
	b.expect(higher, "one")
	a.expect(apart, "one")
	// The partition is free as soon as its owner has its answer.
	a.check(higher.Close(a.ctx))
	last := must(c.receiver(reader, owner(1)))
	c.expect(last, "one")
	a.check(last.Close(a.ctx))
}
