package cluster_test

import (
	"testing"

	"caudal/internal/cluster/clustertest"
	"caudal/internal/storage/vfs"
)

func TestANewClusterGivesNoProducerIDThatAnEarlierOneGave(t *testing.T) {
	var last int64
	for range 2 {
		id, err := clustertest.Open(t, vfs.NewMem()).NewProducerID(t.Context())
		if err != nil || id <= last {
			t.Fatalf("the first id is %d, after %d; %v", id, last, err)
		}
		last = id
	}
}
