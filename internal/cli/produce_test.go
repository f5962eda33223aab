package cli

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// While a partition has no leader, the client offers fewer than the topic has.
func TestTheClientsFirstChoiceDoesNotPinAnEvent(t *testing.T) {
	p, r := partitioner{}.ForTopic("orders"), &kgo.Record{Partition: anyPartition}
	p.RequiresConsistency(r)
	p.Partition(r, 2)
	r.Partition = 2
	p.(kgo.TopicPartitionerOnNewBatch).OnNewBatch()
	if choice := p.Partition(r, 2); choice >= 2 {
		t.Errorf("it chose %d of 2", choice)
	}
	if !p.RequiresConsistency(r) || p.Partition(r, 3) != 2 {
		t.Error("an event's own partition is not honoured")
	}
}
