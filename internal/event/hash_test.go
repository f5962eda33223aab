package event

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

// The hashes that Azure's SDKs agree on.
func TestAzureHash(t *testing.T) {
	for key, want := range map[string][2]int32{
		"7": {-15263, 31}, "131": {30562, 2}, "FWfAT": {-22341, 5}, "$0cb": {26269, 29},
		"7149583486996073602": {12977, 17}, "sOdeEAsyQoEuEFPGerWO": {-6503, 7},
	} {
		if got := [2]int32{int32(azureHash([]byte(key))), AzurePartition([]byte(key), 32)}; got != want {
			t.Errorf("%s: hash and partition are %d, want %d", key, got, want)
		}
	}
}

func TestKafkaHashIsTheProducers(t *testing.T) {
	producer := kgo.StickyKeyPartitioner(nil).ForTopic("t")
	rapid.Check(t, func(t *rapid.T) {
		key, n := append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, "key")...), rapid.IntRange(1, 10_000).Draw(t, "partitions")
		if got, want := KafkaPartition(key, n), producer.Partition(&kgo.Record{Key: key}, n); int(got) != want {
			t.Fatalf("got partition %d, want %d", got, want)
		}
	})
}
