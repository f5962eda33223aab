package damage

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/service/backup"
	"caudal/internal/storage/vfs"
)

const ledgerTopic = "ledger"

func download(t *testing.T, n *nodetest.Node) ([]byte, error) {
	response := operatorRequest(t, n, http.MethodPost, admin.Prefix+admin.BackupPath)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("the backup got %s: %s", response.Status, data)
	}
	return data, err
}

func restore(disk vfs.FS, data []byte) error {
	archive, err := backup.Open(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return node.Restore(node.Config{FS: disk, DataDir: nodetest.Dir}, archive)
}

// startRestored gives the archive to the last of so many founders, which would not be the one to found a cluster.
func startRestored(t *testing.T, data []byte, nodes int) *nodetest.Cluster {
	c := nodetest.New(t)
	founders := c.Founders(nodes)
	check(t, restore(founders[nodes-1].Disk, data))
	check(t, errors.Join(c.StartAll(founders...)...))
	c.Settle()
	return c
}

// transfer runs transactions until ctx ends. Number n writes n to every partition, and every fourth aborts.
// After each, a group commits the offset past its event in the first partition.
func transfer(ctx context.Context, t *testing.T, c *nodetest.Cluster, committed *atomic.Int64) error {
	client, groups := connect(t, c, kgo.TransactionalID("teller")), kadm.NewClient(connect(t, c))
	for n := int64(1); ctx.Err() == nil; n++ {
		var events []*kgo.Record
		for p := range int32(partitions) {
			events = append(events, &kgo.Record{Topic: ledgerTopic, Partition: p, Value: fmt.Append(nil, n)})
		}
		commit := kgo.TransactionEndTry(n%4 != 0)
		if err := errors.Join(client.BeginTransaction(), client.ProduceSync(t.Context(), events...).FirstErr(), client.EndTransaction(t.Context(), commit)); err != nil {
			return err
		}
		if commit {
			committed.Store(n)
		}
		var offsets kadm.Offsets
		offsets.AddOffset(ledgerTopic, 0, events[0].Offset+1, -1)
		if err := groups.CommitAllOffsets(t.Context(), "auditors", offsets); err != nil {
			return err
		}
	}
	return nil
}

// wantWholeTransfers ends the transaction that was open, as a producer that returns does, and reads up to one of its own.
func wantWholeTransfers(t *testing.T, c *nodetest.Cluster, acknowledged int64) {
	ctx, admin := patiently(t), kadm.NewClient(connect(t, c))
	position, _ := must(admin.FetchOffsets(ctx, "auditors")).Lookup(ledgerTopic, 0)
	if end, _ := must(admin.ListEndOffsets(ctx, ledgerTopic)).Lookup(ledgerTopic, 0); position.At < 1 || position.At > end.Offset {
		t.Errorf("the group is at %d, and the partition ends at %d", position.At, end.Offset)
	}
	producer := connect(t, c, kgo.TransactionalID("teller"))
	check(t, producer.BeginTransaction())
	for p := range int32(partitions) {
		check(t, producer.ProduceSync(ctx, &kgo.Record{Topic: ledgerTopic, Partition: p, Value: []byte("0")}).FirstErr())
	}
	check(t, producer.EndTransaction(ctx, kgo.TryCommit))

	var read [partitions][]int64
	consumer := connect(t, c, kgo.ConsumeTopics(ledgerTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for ended := 0; ended < partitions; {
		fetches := consumer.PollFetches(ctx)
		check(t, fetches.Err())
		for _, r := range fetches.Records() {
			if n := must(strconv.ParseInt(string(r.Value), 10, 64)); n == 0 {
				ended++
			} else {
				read[r.Partition] = append(read[r.Partition], n)
			}
		}
	}
	var want []int64
	for n := int64(1); n <= acknowledged || len(want) < len(read[0]); n++ {
		if n%4 != 0 {
			want = append(want, n)
		}
	}
	for p, got := range read {
		if !slices.Equal(got, want) {
			t.Errorf("partition %d has the transactions %v, and not %v", p, got, want)
		}
	}
}

// trim leaves one partition the last of a batch's three events, and another none.
func trim(t *testing.T, c *nodetest.Cluster) {
	client := connect(t, c, kgo.ManualFlushing())
	must(kadm.NewClient(client).CreateTopic(t.Context(), 2, -1, nil, "trimmed"))
	var starts kadm.Offsets
	for p := range int32(2) {
		for _, value := range []string{"a", "b", "c"} {
			client.Produce(t.Context(), &kgo.Record{Topic: "trimmed", Partition: p, Value: []byte(value)}, nil)
		}
		starts.AddOffset("trimmed", p, int64(2+p), -1)
	}
	check(t, client.Flush(patiently(t)))
	check(t, must(kadm.NewClient(client).DeleteRecords(patiently(t), starts)).Error())
}

func wantTrimmed(t *testing.T, c *nodetest.Cluster) {
	ctx, client := patiently(t), connect(t, c, kgo.ConsumeTopics("trimmed"))
	check(t, client.ProduceSync(ctx, &kgo.Record{Topic: "trimmed", Partition: 1, Value: []byte("d")}).FirstErr())
	var got []string
	for len(got) < 2 {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { got = append(got, fmt.Sprintf("%d@%d %s", r.Partition, r.Offset, r.Value)) })
	}
	if slices.Sort(got); !slices.Equal(got, []string{"0@2 c", "1@3 d"}) {
		t.Errorf("the trimmed topic has %q", got)
	}
}

func schemaRequest(t *testing.T, n *nodetest.Node, method, path, body string) string {
	request := must(http.NewRequestWithContext(t.Context(), method, "http://"+n.Info().Listeners[node.HTTP]+"/registry"+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s", method, path, answer)
	}
	return answer
}

func TestABackupUnderLoadRestoresOntoOtherNodes(t *testing.T) {
	for from, to := range map[int]int{1: 3, 3: 1} {
		t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
			eachSeed(t, func(t *testing.T, random *rand.Rand) { backUpAndRestore(t, random, from, to) })
		})
	}
}

func backUpAndRestore(t *testing.T, random *rand.Rand, from, to int) {
	c := nodetest.Start(t, from)
	h, n := begin(t, c), c.Nodes[random.IntN(from)]
	must(n.Cluster().CreateTopic(t.Context(), cluster.NewTopic{Namespace: cluster.DefaultNamespace, Name: ledgerTopic, Partitions: partitions}, false))
	must(n.Cluster().CreateNamespace(t.Context(), cluster.Namespace{Name: "shop"}))
	schemaRequest(t, n, http.MethodPost, "/subjects/orders-value/versions", `{"schema":"\"string\""}`)
	schema := schemaRequest(t, n, http.MethodGet, "/subjects/orders-value/versions/1", "")

	trim(t, c)

	ctx, stop := context.WithCancel(t.Context())
	var committed atomic.Int64
	var writing sync.WaitGroup
	writing.Go(func() {
		if err := transfer(ctx, t, c, &committed); err != nil {
			t.Errorf("a writer has noticed the backup: %v", err)
		}
	})
	defer writing.Wait()
	defer stop()
	least := 5 + random.Int64N(20)
	c.Await(func() error {
		if committed.Load() < least && !t.Failed() {
			return errors.New("too few transactions have committed")
		}
		return nil
	})
	acknowledged := committed.Load()
	data := must(download(t, n))
	stop()
	writing.Wait()

	restored := startRestored(t, data, to)
	h.wantAll(t, restored)
	wantWholeTransfers(t, restored, acknowledged)
	wantTrimmed(t, restored)
	h.produce(t, restored, 1)
	h.wantSound(t, restored)
	was, is := n.Cluster().View(), restored.Nodes[0].Cluster().View()
	for _, name := range []string{cluster.DefaultNamespace, "shop"} {
		if is.Namespace(name).ID != was.Namespace(name).ID || is.Rule(name, "", cluster.RootRule).Keys != was.Rule(name, "", cluster.RootRule).Keys {
			t.Errorf("the namespace %s has another id or key", name)
		}
	}
	if is.ClusterID == was.ClusterID || is.Operator().Keys != was.Operator().Keys || len(is.Members()) != to {
		t.Errorf("the cluster %s of %d nodes came from %s", is.ClusterID, len(is.Members()), was.ClusterID)
	}
	if got := schemaRequest(t, restored.Nodes[0], http.MethodGet, "/subjects/orders-value/versions/1", ""); got != schema {
		t.Errorf("the schema %s is now %s", schema, got)
	}
	if from > 1 {
		backUpPastTrouble(t, random, c, h)
	}
}

// One node is down, and the copy that the backup prefers is damaged.
func backUpPastTrouble(t *testing.T, random *rand.Rand, c *nodetest.Cluster, restored *history) {
	h := *restored
	for p := range h {
		h[p] = h[p][:len(h[p])-1]
	}
	n := c.Nodes[0]
	n.Stop()
	n.Start()
	c.Settle()
	c.Nodes[1].Kill()
	check(t, Flip.Anywhere(n.Disk, firstFile(n, placement(n, 0), ".seg"), random))
	h.wantAll(t, startRestored(t, must(download(t, n)), 1))
}

// Each writer waits for one partition before it writes to the next, so no instant has more in a later one.
func TestACutIsOneInstant(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	made := must(c.Nodes[0].Cluster().CreateTopic(t.Context(), cluster.NewTopic{Namespace: cluster.DefaultNamespace, Name: topic, Partitions: partitions}, false))
	client := connect(t, c)
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for p := int32(0); client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: p % partitions}).FirstErr() == nil; p++ {
		}
	})
	defer writing.Wait()
	defer stop()
	for cuts, ctx := 0, patiently(t); cuts < 15; {
		cut := must(c.Nodes[cuts%3].Cluster().Cut(ctx))
		var ends []int64
		for ref, image := range cut.Partitions() {
			if ref.Topic == made.ID {
				ends = append(ends, -int64(image.End))
			}
		}
		if cut.Close(); !slices.IsSorted(ends) || ends[partitions-1]-ends[0] > 1 {
			t.Fatalf("the partitions end at minus %v", ends)
		} else if ends[0] < 0 {
			cuts++
		}
	}
}

func TestABadArchiveIsRefusedAndLeavesNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		_, n, _ := stored(t, noScrub)
		whole := must(download(t, n))
		wantRefusal := func(data []byte, want error) {
			t.Helper()
			disk := vfs.NewMem()
			err := restore(disk, data)
			if left, _ := disk.List(nodetest.Dir); !errors.Is(err, want) || len(left) > 1 {
				t.Fatalf("got %v, and not %v; the folder holds %v", err, want, left)
			}
		}
		for _, at := range []int{4, 12, 30, 4 + random.IntN(len(whole)-4), len(whole) / 2, len(whole) - 13, len(whole) - 1} {
			wantRefusal(whole[:at], backup.ErrTruncated)
			flipped := slices.Clone(whole)
			flipped[at] ^= 1 << random.IntN(8)
			wantRefusal(flipped, backup.ErrDamaged)
		}
		wantRefusal(append(slices.Clone(whole), 0), backup.ErrDamaged)
		wantRefusal([]byte("\x1f\x8b\x08 gzip"), backup.ErrNotArchive)
		newer := []byte("CDLB\x00\x00\x00\x02")
		wantRefusal(binary.BigEndian.AppendUint32(newer, crc32.Checksum(newer, crc32.MakeTable(crc32.Castagnoli))), backup.ErrNewer)

		// The only copy's damage ends the backup, and the archive says why.
		name := firstFile(n, placement(n, 2), ".seg")
		check(t, Flip.Anywhere(n.Disk, name, random))
		data, err := download(t, n)
		if err == nil || !bytes.Contains(data, []byte("partition 2 of default/orders: node 1: segment "+name)) {
			t.Errorf("the download gave %v, and ends with %q", err, data[len(data)-200:])
		}
		wantRefusal(data, backup.ErrFailed)

		n.Stop()
		n.Disk.SetHook(func(op vfs.Op) error { return fmt.Errorf("a restore has changed a folder with data: %v", op) })
		if err := restore(n.Disk, whole); err == nil || !strings.Contains(err.Error(), "is not empty") {
			t.Errorf("got %v", err)
		}
	})
}
