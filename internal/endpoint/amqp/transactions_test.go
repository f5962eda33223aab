package amqp_test

import (
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestReadersGetOnlyCommittedEvents(t *testing.T) {
	s := start(t)
	c := s.root()
	write := func(producer *kgo.Client, value string) {
		s.check(producer.ProduceSync(s.ctx, kgo.StringRecord(value)).FirstErr())
	}
	begin := func(producer *kgo.Client, value string) {
		s.check(producer.BeginTransaction())
		write(producer, value)
	}
	wantLast := func(want int64) {
		t.Helper()
		got := c.ask("$management", map[string]any{"operation": "READ", "type": "com.microsoft:partition", "name": "orders", "partition": "0"}, nil)
		if last := got.Value.(map[string]any)["last_enqueued_sequence_number"]; last != want {
			t.Errorf("the last event is %v, want %d", last, want)
		}
	}
	plain, slow, quick := s.kafka(), s.kafka(kgo.TransactionalID("slow")), s.kafka(kgo.TransactionalID("quick"))
	tail := must(c.receiver(reader, &amqp.ReceiverOptions{Credit: 100}))
	write(plain, "before")
	begin(slow, "aborted, and open for long")
	begin(quick, "aborted")
	s.check(quick.EndTransaction(s.ctx, kgo.TryAbort))
	begin(quick, "committed")
	s.check(quick.EndTransaction(s.ctx, kgo.TryCommit))
	c.expect(tail, "before")
	wantLast(0)
	latest := must(c.receiver(reader, from("offset > '@latest'")))

	write(slow, "aborted at the end")
	s.check(slow.EndTransaction(s.ctx, kgo.TryAbort))
	c.expect(tail, "committed")
	c.expect(latest, "committed")
	wantLast(4)
	begin(slow, "committed later")
	s.check(slow.EndTransaction(s.ctx, kgo.TryCommit))
	c.expect(tail, "committed later")
	c.expect(must(c.receiver(reader, from("offset > '-1'"))), "before", "committed", "committed later")
	c.expect(must(c.receiver(reader, from("sequence-number > '4'"))), "committed later")
}
