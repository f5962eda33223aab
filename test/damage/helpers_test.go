package damage

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

var seeds = flag.Int("seeds", 1, "how many seeds each test runs")

const (
	topic      = "orders"
	partitions = 5
	group      = "billing"
)

func eachSeed(t *testing.T, run func(t *testing.T, random *rand.Rand)) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { run(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func patiently(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func inFolder(names ...string) string { return filepath.Join(nodetest.Dir, filepath.Join(names...)) }

func eagerScrub(_ int, config *node.Config) {
	config.ScrubRate, config.ScrubInterval = 1<<30, 100*time.Millisecond
}

func noScrub(_ int, config *node.Config) { config.ScrubRate = -1 }

func connect(t testing.TB, c *nodetest.Cluster, options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(c.KafkaAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.FetchMaxWait(100*time.Millisecond))...))
	t.Cleanup(client.Close)
	return client
}

// history is every acknowledged value, by partition and offset.
type history [partitions][]string

// begin makes a topic whose segments have several slots in their indexes, and commits an offset.
func begin(t *testing.T, c *nodetest.Cluster) *history {
	must(c.Nodes[0].Cluster().CreateTopic(t.Context(), cluster.NewTopic{Namespace: cluster.DefaultNamespace, Name: topic, Partitions: partitions}, false))
	h := new(history)
	h.produce(t, c, 12)
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 7, -1)
	check(t, kadm.NewClient(connect(t, c)).CommitAllOffsets(patiently(t), group, offsets))
	return h
}

// produce adds so many batches to each partition.
func (h *history) produce(t *testing.T, c *nodetest.Cluster, batches int) {
	t.Helper()
	client := connect(t, c)
	defer client.Close()
	for range batches {
		var events []*kgo.Record
		for p := range h {
			h[p] = append(h[p], fmt.Sprintf("%d-%d-%s", p, len(h[p]), strings.Repeat("x", 8<<10)))
			events = append(events, &kgo.Record{Topic: topic, Partition: int32(p), Value: []byte(h[p][len(h[p])-1])})
		}
		check(t, client.ProduceSync(patiently(t), events...).FirstErr())
	}
}

// wantRead reads partitions as a client, each from an offset to its end.
func (h *history) wantRead(t *testing.T, c *nodetest.Cluster, from map[int32]int) {
	t.Helper()
	starts, left := map[int32]kgo.Offset{}, 0
	for p, offset := range from {
		starts[p], left = kgo.NewOffset().At(int64(offset)), left+len(h[p])-offset
	}
	client := connect(t, c, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts}))
	defer client.Close()
	for ctx := patiently(t); left > 0; {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		for _, r := range fetches.Records() {
			if next := from[r.Partition]; r.Offset != int64(next) || string(r.Value) != h[r.Partition][next] {
				t.Fatalf("partition %d has %.10q at offset %d, and %d is next", r.Partition, r.Value, r.Offset, next)
			}
			from[r.Partition]++
			left--
		}
	}
}

func (h *history) wantAll(t *testing.T, c *nodetest.Cluster) {
	t.Helper()
	from := map[int32]int{}
	for p := range h {
		from[int32(p)] = 0
	}
	h.wantRead(t, c, from)
	offsets := must(kadm.NewClient(connect(t, c)).FetchOffsets(patiently(t), group))
	if committed, _ := offsets.Lookup(topic, 0); committed.At != 7 {
		t.Fatalf("the group is at %+v", committed)
	}
}

func placement(n *nodetest.Node, partition int) cluster.Placement {
	return n.Cluster().View().Topic(cluster.DefaultNamespace, topic).Partitions[partition]
}

// groupPlacement is that of the one internal partition in which a group has been stored.
func groupPlacement(n *nodetest.Node) cluster.Placement {
	all := n.Cluster().Internal(cluster.GroupsTopic).Partitions
	return all[slices.IndexFunc(all, func(p cluster.Placement) bool { return n.Cluster().Partition(p).Status().End > 0 })]
}

// firstFile returns the oldest file of a kind in a node's copy. Its batches must have been written out.
func firstFile(n *nodetest.Node, p cluster.Placement, suffix string) string {
	id, _ := p.On(n.ID)
	folders := must(n.Disk.List(inFolder("logs")))
	folder := folders[slices.IndexFunc(folders, func(name string) bool { return strings.Split(name, ".")[0] == fmt.Sprint(uint64(id)) })]
	files := must(n.Disk.List(inFolder("logs", folder)))
	return inFolder("logs", folder, files[slices.IndexFunc(files, func(name string) bool { return filepath.Ext(name) == suffix })])
}

// crash kills a node once it has noted how far its journal reaches, and returns the file that has its latest rounds and
// where they end. Of a node that has run for long, a checkpoint may have taken them, so each try calls write.
func crash(c *nodetest.Cluster, n *nodetest.Node, write func()) (file string, end int64) {
	var disk *vfs.Mem
	write()
	c.Await(func() error {
		disk = n.Disk.Clone()
		_, found, err := storage.Inspect(disk, nodetest.Dir)
		if err == nil && found.Rounds < 2 {
			write()
			return errors.New("the journal is empty")
		}
		if noted, _ := vfs.ReadFile(disk, inFolder("journal", "reached")); len(noted) < 8 || binary.BigEndian.Uint64(noted) != found.Next.Number {
			return errors.Join(errors.New("the journal's reach is not noted"), err)
		}
		file, end = inFolder("journal", fmt.Sprint(found.Next.Generation%2)), found.Next.Offset
		return err
	})
	n.Kill()
	n.Disk = disk
	return file, end
}

// harmJournal hits the header of a round. Flipped padding would be no damage.
func harmJournal(t *testing.T, disk vfs.FS, file string, end int64, harm Harm, random *rand.Rand) {
	data := must(vfs.ReadFile(disk, file))
	at := end - vfs.BlockSize
	for skip := random.IntN(2); string(data[at:at+4]) != "CDLJ" || skip > 0; at -= vfs.BlockSize {
		if string(data[at:at+4]) == "CDLJ" {
			skip--
		}
	}
	check(t, harm.At(disk, file, at+random.Int64N(24), random))
}
