package kafka_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/group"
	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

func TestAStableGroupCarriesOnOverARestart(t *testing.T) {
	n := startNode(t, onDisk(t))
	c := dial(t, n.addr)
	c.createTopic("orders", 2)
	member := c.joinAlone("billing")
	wantCode(t, c.commit("billing", member, "orders", "", 5, 7), nil)

	n.restart()
	c = dial(t, n.addr)
	wantCode(t, c.heartbeat("billing", member), nil)
	equal(t, "offsets", c.committed("billing"), "orders[5 7]")
	wantCode(t, c.commit("billing", nonMember, "orders", "", 0), kerr.UnknownMemberID)
	wantCode(t, c.commit("billing", member, "orders", "", 6), nil)
}

func TestARecreatedTopicHasNoOffsets(t *testing.T) {
	n := startNode(t)
	c := dial(t, n.addr)
	for _, topic := range []string{"orders", "refunds"} {
		c.createTopic(topic, 1)
		wantCode(t, c.commit("billing", nonMember, topic, "", 5), nil)
	}
	deleted := c.roundTrip(&kmsg.DeleteTopicsRequest{Version: 1, TopicNames: []string{"orders"}, TimeoutMillis: 30_000})
	wantCode(t, deleted.(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode, nil)
	c.createTopic("orders", 1)

	req := &kmsg.OffsetFetchRequest{Version: 1, Group: "billing", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0}}}}
	equal(t, "offset", c.roundTrip(req).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0].Offset, -1)
	n.restart()
	equal(t, "offsets", dial(t, n.addr).committed("billing"), "refunds[5]")
}

// The commits are large enough for several compactions to fall among them.
func TestACommitSurvivesAPowerCutWholeAtEveryDiskOperation(t *testing.T) {
	const partitions, commits = 16, 14
	disk := vfs.NewMem()
	c := dial(t, startNode(t, func(c *node.Config) { c.FS = disk }).addr)
	c.createTopic("orders", partitions)
	everywhere := func(offset int64) []int64 { return slices.Repeat([]int64{offset}, partitions) }
	wantCode(t, c.commit("billing", nonMember, "orders", "", everywhere(0)...), nil)

	var mu sync.Mutex
	var acknowledged int64
	cuts := map[*vfs.Mem]int64{}
	rng := rand.New(rand.NewPCG(3, 4))
	disk.SetHook(func(vfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		cuts[disk.Crash(rng, 0.5)] = acknowledged
		return nil
	})
	for offset := int64(1); offset <= commits; offset++ {
		wantCode(t, c.commit("billing", nonMember, "orders", strings.Repeat("x", 4000), everywhere(offset)...), nil)
		mu.Lock()
		acknowledged = offset
		mu.Unlock()
	}
	disk.SetHook(nil)

	mu.Lock()
	defer mu.Unlock()
	equal(t, "there is a cut for each commit", len(cuts) >= commits, true)
	for crashed, known := range cuts {
		n := startNode(t, func(c *node.Config) { c.FS = crashed })
		got := dial(t, n.addr).committed("billing")
		if got != fmt.Sprintf("orders%v", everywhere(known)) && got != fmt.Sprintf("orders%v", everywhere(known+1)) {
			t.Errorf("after commit %d was acknowledged, a power cut left %s", known, got)
		}
		n.stop()
	}
}

func TestACommitThatCannotBeSyncedIsNeitherAcknowledgedNorShown(t *testing.T) {
	disk := vfs.NewMem()
	n, err := node.Start(t.Context(), node.Config{DataDir: "/data", FS: disk, Dev: true})
	must(t, err)
	c := dial(t, n.Info().Listeners[node.Kafka])
	c.createTopic("orders", 1)
	wantCode(t, c.commit("billing", nonMember, "orders", "", 5), nil)

	disk.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			return syscall.EIO
		}
		return nil
	})
	wantCode(t, c.commit("billing", nonMember, "orders", "", 6), kerr.NotCoordinator)
	equal(t, "offsets", c.committed("billing"), "orders[5]")
	equal(t, "stopping reports the failure", errors.Is(n.Close(), syscall.EIO), true)
}

func TestTheLargestGroupSurvivesARestart(t *testing.T) {
	n := startNode(t)
	c := dial(t, n.addr)
	join := joinRequest("billing")
	join.Protocols[0].Metadata = bytes.Repeat([]byte("s"), group.MaxGroupBytes-100)
	joined := c.roundTrip(join).(*kmsg.JoinGroupResponse)
	wantCode(t, joined.ErrorCode, nil)
	assignment := bytes.Repeat([]byte("a"), group.MaxGroupBytes)
	req := &kmsg.SyncGroupRequest{
		Group: "billing", MemberID: joined.MemberID, Generation: joined.Generation,
		ProtocolType: joined.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment}},
	}
	wantCode(t, c.roundTrip(req).(*kmsg.SyncGroupResponse).ErrorCode, nil)

	n.restart()
	req.GroupAssignment = nil
	synced := dial(t, n.addr).roundTrip(req).(*kmsg.SyncGroupResponse)
	equal(t, "the assignment is back", bytes.Equal(synced.MemberAssignment, assignment), true)
}

func TestStartUpDoesNotReadMoreAfterMoreCommits(t *testing.T) {
	const partitions = 100
	disk := &meteredFS{FS: vfs.NewMem()}
	n := startNode(t, func(c *node.Config) { c.FS = disk })
	dial(t, n.addr).createTopic("orders", partitions)
	metadata := strings.Repeat("x", 100)
	readAfter := func(commits int64) int64 {
		c := dial(t, n.addr)
		var offsets []int64
		for i := range commits {
			offsets = slices.Repeat([]int64{i}, partitions)
			wantCode(t, c.commit("billing", nonMember, "orders", metadata, offsets...), nil)
		}
		n.stop()
		disk.read.Store(0)
		n.start()
		equal(t, "offsets", dial(t, n.addr).committed("billing"), fmt.Sprintf("orders%v", offsets))
		return disk.read.Load()
	}
	// The second lot stores 100,000 offsets, or 16 MB, under the same 100 keys.
	few, many := readAfter(1), readAfter(1000)
	t.Logf("start-up read %d bytes after one commit, and %d after 1000", few, many)
	equal(t, "start-up reads the log", few > partitions*int64(len(metadata)), true)
	equal(t, "the commits added under 1 MiB to it", many-few < 1<<20, true)
}

// meteredFS counts the bytes read from its files.
type meteredFS struct {
	vfs.FS
	read atomic.Int64
}

func (m *meteredFS) Open(name string) (vfs.File, error)      { return m.meter(m.FS.Open(name)) }
func (m *meteredFS) OpenWrite(name string) (vfs.File, error) { return m.meter(m.FS.OpenWrite(name)) }

func (m *meteredFS) meter(f vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return meteredFile{f, &m.read}, nil
}

type meteredFile struct {
	vfs.File
	read *atomic.Int64
}

func (f meteredFile) ReadAt(p []byte, off int64) (int, error) {
	n, err := f.File.ReadAt(p, off)
	f.read.Add(int64(n))
	return n, err
}
