package cluster_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/storage/vfs"
)

// The lost metadata may have given out the next ids, and only the recovery's last step passes over them.
func TestAnUnfinishedRecoveryGivesOutNoID(t *testing.T) {
	fs := vfs.NewMem()
	n := clustertest.Open(t, fs)
	doomed := create(t, n, "doomed", 1)
	if err := n.SeizeMetadata(t.Context()); err != nil {
		t.Fatal(err)
	}
	n.Stop()

	n = clustertest.Open(t, fs)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if id, err := n.NewProducerID(ctx); err == nil {
		t.Errorf("it gave out producer id %d", id)
	}
	if problem := n.Status(t.Context()).Nodes[0].Problem; !strings.Contains(problem, "run it again") {
		t.Errorf("the status tells of %q", problem)
	}
	if err := n.DeleteTopic(t.Context(), doomed); err != nil {
		t.Errorf("a full disk could not be freed: %v", err)
	}
	if _, err := n.Recover(t.Context(), cluster.Recovery{}); err != nil {
		t.Fatal(err)
	}
	if id, err := n.NewProducerID(t.Context()); id < 1_000_000 {
		t.Errorf("afterwards it gave producer id %d, %v", id, err)
	}
}
