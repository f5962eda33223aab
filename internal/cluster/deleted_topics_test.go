package cluster

import (
	"strconv"
	"testing"
)

func TestOnlyTheNewestDeletionsAdmitPriorProducers(t *testing.T) {
	named := func(n int) *Topic { return &Topic{Namespace: DefaultNamespace, Name: strconv.Itoa(n)} }
	var list deletedTopics
	for n := range maxDeletedTopics {
		list = list.with(named(n), int64(n)+1)
	}
	list = list.with(named(7), 5000)
	for topic, want := range map[*Topic]int64{
		named(0): 0, named(1): 2, named(7): 5000, named(-1): 0, {Namespace: "shop", Name: "1"}: 0,
	} {
		if got := list.priorProducers(topic); got != want {
			t.Errorf("%s/%s: got %d, want %d", topic.Namespace, topic.Name, got, want)
		}
	}
}
