package damage

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/partition"
	"caudal/internal/storage"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

// stored returns a node that has been restarted, so that all of its history is in its segments.
func stored(t *testing.T, configure func(int, *node.Config)) (*nodetest.Cluster, *nodetest.Node, *history) {
	c := nodetest.Start(t, 1, configure)
	h := begin(t, c)
	c.Nodes[0].Stop()
	c.Nodes[0].Start()
	return c, c.Nodes[0], h
}

func awaitDamage(t *testing.T, c *nodetest.Cluster, n *nodetest.Node, copies int) (found []cluster.Damage) {
	t.Helper()
	c.Await(func() error {
		if found = n.Cluster().Status(t.Context()).Nodes[0].Damage; len(found) != copies {
			return fmt.Errorf("the status names %+v", found)
		}
		return nil
	})
	return found
}

func operatorRequest(t *testing.T, n *nodetest.Node, method, path string) *http.Response {
	request := must(http.NewRequestWithContext(t.Context(), method, "http://"+n.Info().Listeners[node.HTTP]+path, nil))
	request.Header.Set("Authorization", must(access.ParseConnectionString(n.Info().OperatorConnectionString)).Token(time.Now().Add(time.Hour)))
	return must(http.DefaultClient.Do(request))
}

// The first partitions get one harm each. No scrub runs, so a reader is what finds them.
func TestASingleNodeNamesDamageAndServesTheRest(t *testing.T) {
	for _, running := range []bool{false, true} {
		t.Run(fmt.Sprint("running ", running), func(t *testing.T) {
			eachSeed(t, func(t *testing.T, random *rand.Rand) { harmSingleNode(t, random, running) })
		})
	}
}

func harmSingleNode(t *testing.T, random *rand.Rand, running bool) {
	c, n, h := stored(t, noScrub)
	var files []string
	for p := range Harms {
		files = append(files, firstFile(n, placement(n, p), ".seg"))
	}
	index := firstFile(n, placement(n, len(Harms)), ".idx")
	if !running {
		n.Stop()
	}
	for p, harm := range Harms {
		check(t, harm.Anywhere(n.Disk, files[p], random))
	}
	check(t, n.Disk.RemoveAll(filepath.Dir(files[slices.Index(Harms, Remove)])))
	check(t, Harms[random.IntN(len(Harms))].Anywhere(n.Disk, index, random))
	if !running {
		n.Start()
	}

	client := connect(t, c, kgo.ConsumeTopics(topic), kgo.KeepRetryableFetchErrors())
	var read [partitions]int
	for failed := map[int32]bool{}; len(failed) < len(Harms); {
		fetches := client.PollFetches(patiently(t))
		for _, r := range fetches.Records() {
			if read[r.Partition]++; string(r.Value) != h[r.Partition][r.Offset] {
				t.Fatalf("partition %d has served %.10q at offset %d", r.Partition, r.Value, r.Offset)
			}
		}
		fetches.EachError(func(_ string, p int32, err error) {
			if failed[p] = true; !errors.Is(err, kerr.KafkaStorageError) || int(p) >= len(Harms) {
				t.Fatalf("partition %d: %v", p, err)
			}
		})
	}
	client.Close()
	for p, d := range awaitDamage(t, c, n, len(Harms)) {
		if d.Topic != topic || int(d.Partition) != p || d.File != files[p] || int(d.First) != read[p] || d.Resume <= d.First {
			t.Errorf("after %d events of %s, the status has %+v", read[p], files[p], d)
		}
		c.Await(func() error {
			if line := fmt.Sprintf("topic=%s partition=%d replica=", topic, p); !strings.Contains(c.Log(), line) {
				return fmt.Errorf("the log lacks %q", line)
			}
			return nil
		})
	}
	response := operatorRequest(t, n, http.MethodGet, "/metrics")
	defer response.Body.Close()
	if page := string(must(io.ReadAll(response.Body))); !strings.Contains(page, "\ncaudal_damaged_replicas 4\n") {
		t.Errorf("the metrics are:\n%s", page)
	}

	// Even the damaged partitions take new events, and keep them.
	from := map[int32]int{partitions - 1: 5}
	for p := range Harms {
		from[int32(p)] = len(h[p])
	}
	h.produce(t, c, 1)
	n.Stop()
	n.Start()
	h.wantRead(t, c, from)
}

// The events are in the journal alone when the folder goes, and the next checkpoint must not fail for all.
func TestALostFolderStopsNoWrites(t *testing.T) {
	t.Parallel()
	c, n, h := stored(t, noScrub)
	h.produce(t, c, 1)
	check(t, n.Disk.RemoveAll(inFolder("logs")))
	n.Stop()
	n.Config.ScrubRate = 0
	n.Start()
	awaitDamage(t, c, n, partitions+1) // and the group's
	from := map[int32]int{0: len(h[0]), 1: len(h[1])}
	h.produce(t, c, 1)
	h.wantRead(t, c, from)
}

func TestAnAMQPReaderIsToldOfTheDamage(t *testing.T) {
	t.Parallel()
	_, n, h := stored(t, noScrub)
	name := firstFile(n, placement(n, 0), ".seg")
	check(t, Cut.At(n.Disk, name, 10_000, nil))
	ctx := patiently(t)
	conn := must(amqp.Dial(ctx, "amqp://"+n.Info().Listeners[node.AMQP], &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}))
	defer conn.Close()
	receiver := must(must(conn.NewSession(ctx, nil)).NewReceiver(ctx, topic+"/ConsumerGroups/$Default/Partitions/0", nil))
	if first := must(receiver.Receive(ctx, nil)); string(first.GetData()) != h[0][0] || receiver.AcceptMessage(ctx, first) != nil {
		t.Fatalf("the first event is %.10q", first.GetData())
	}
	if _, err := receiver.Receive(ctx, nil); err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "offsets 1 to 11") {
		t.Fatalf("got %v", err)
	}
}

func TestBytesThatWereVerifiedAreWatchedForLoss(t *testing.T) {
	t.Parallel()
	c, n, h := stored(t, noScrub)
	h.wantAll(t, c)
	check(t, Cut.At(n.Disk, firstFile(n, placement(n, 0), ".seg"), 50_000, nil))
	local := n.Cluster().Partition(placement(n, 0))
	span, _, err := local.Read(0, 1<<20, true)
	if err == nil {
		err = span.CopyTo(io.Discard)
	}
	if err == nil {
		t.Fatal("a file that is too short was copied")
	}
	if _, _, err := local.Read(6, 1<<20, true); !errors.As(err, new(*segment.DamageError)) {
		t.Fatalf("the next read got %v", err)
	}
}

// A batch's checksum leaves out its offset, its length and its leader epoch.
func TestNoFlipInAHeaderIsServed(t *testing.T) {
	t.Parallel()
	_, n, _ := stored(t, noScrub)
	id, name := placement(n, 0).Replicas[0], firstFile(n, placement(n, 0), ".seg")
	n.Stop()
	const fileHeader, batchHeader = 28, 61
	random, whole := rand.New(rand.NewPCG(1, 0)), must(vfs.ReadFile(n.Disk, name))
	for at := range int64(fileHeader + batchHeader) {
		check(t, Flip.At(n.Disk, name, at, random))
		store, _, err := storage.Inspect(n.Disk, nodetest.Dir)
		check(t, err)
		if _, _, err := must(partition.Inspect(store.Log(id))).ReadCopy(0, 1<<20, true); !errors.As(err, new(*segment.DamageError)) {
			t.Errorf("a flip in byte %d gave %v", at, err)
		}
		check(t, vfs.WriteAtomic(n.Disk, name, whole))
	}
}

func TestTheScrubFindsWhatNobodyReadsAndRemembersIt(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		c, n, h := stored(t, eagerScrub)
		h.wantAll(t, c) // From here on, a reader would be sent these bytes unread.
		check(t, Flip.At(n.Disk, firstFile(n, placement(n, 1), ".seg"), 100+random.Int64N(8000), random))
		if d := awaitDamage(t, c, n, 1)[0]; d.Partition != 1 || d.First != 0 || d.Resume != 3 {
			t.Errorf("found %+v", d)
		}
		if _, _, err := n.Cluster().Partition(placement(n, 1)).Read(0, 1<<20, true); err == nil {
			t.Error("the damaged batch is still served")
		}
		h.wantRead(t, c, map[int32]int{1: 3})
		n.Stop()
		n.Config.ScrubInterval = time.Hour
		n.Start()
		awaitDamage(t, c, n, 1)
	})
}

func TestTheScrubKeepsItsPaceAndItsPlace(t *testing.T) {
	t.Parallel()
	c, n, h := stored(t, noScrub)
	h.produce(t, c, 70)
	total := int64(0)
	for p := range partitions {
		total += n.Cluster().Partition(placement(n, p)).Bytes()
	}
	scrubbed := func(done func(cluster.Integrity) bool) int64 {
		c.Await(func() error {
			if now := n.Cluster().Integrity(); !done(now) {
				return fmt.Errorf("the scrub is at %+v", now)
			}
			return nil
		})
		return n.Cluster().Integrity().ScrubbedBytes
	}
	n.Stop()
	n.Config.ScrubRate, n.Config.ScrubInterval = 1, time.Millisecond
	n.Start()
	// Its first step is free, and it pays for the second afterwards, at this rate for ever.
	scrubbed(func(i cluster.Integrity) bool { return i.ScrubbedBytes >= 2<<20 })
	before := n.Cluster()
	n.Stop()
	first := before.Integrity().ScrubbedBytes
	var progress struct{ Next *struct{ Offset int } }
	if check(t, json.Unmarshal(must(vfs.ReadFile(n.Disk, inFolder("scrub.json"))), &progress)); progress.Next == nil || first >= total-1<<20 {
		t.Fatalf("it read %d of %d bytes, and stopped at %+v", first, total, progress)
	}
	// It could not read all again at this rate.
	n.Start()
	scrubbed(func(i cluster.Integrity) bool { return i.ScrubbedAt > 0 })
}

func TestASingleNodeStartsFromItsSpareCheckpoint(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		c, n, h := stored(t, noScrub)
		for _, harm := range Harms {
			h.produce(t, c, 1)
			n.Kill()
			check(t, harm.Anywhere(n.Disk, inFolder("checkpoint"), random))
			n.Start()
		}
		h.wantAll(t, c)
		if told := strings.Count(c.Log(), "its spare takes its place"); told != len(Harms) {
			t.Errorf("the log tells of %d", told)
		}
	})
}

func TestADamagedJournalIsNeverTakenForAShortOne(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		c, n, h := stored(t, noScrub)
		before := *h
		file, end := crash(c, n, func() { h.produce(t, c, 3) })
		whole := n.Disk
		for _, harm := range Harms {
			n.Disk = whole.Clone()
			harmJournal(t, n.Disk, file, end, harm, random)
			if err := n.TryStart(t.Context()); !errors.Is(err, storage.ErrDamaged) || !strings.Contains(err.Error(), "/journal/") || !strings.Contains(err.Error(), "salvage") {
				t.Fatalf("%s: the start gave %v", harm, err)
			}
			must(storage.Salvage(n.Disk, nodetest.Dir, time.Now(), false))
			n.Start()
			kept := *h
			for p := range kept {
				kept[p] = slices.Clone(h[p][:n.Cluster().Partition(placement(n, p)).Status().End])
				// Only the last two rounds are harmed, and those hold at most two batches of a partition.
				if least := len(h[p]) - 2; len(kept[p]) < len(before[p]) || harm != Remove && len(kept[p]) < least {
					t.Errorf("%s: partition %d has kept %d of %d events", harm, p, len(kept[p]), len(h[p]))
				}
			}
			kept.produce(t, c, 1)
			kept.wantAll(t, c)
			n.Stop()
		}
	})
}

// A cluster would mend damage by deleting the file, so a later release's must not pass for that.
func TestANewerFormatIsRefusedAndIsNoDamage(t *testing.T) {
	t.Parallel()
	c, n, h := stored(t, noScrub)
	name := firstFile(n, placement(n, 0), ".seg")
	file, end := crash(c, n, func() { h.produce(t, c, 1) })
	whole := n.Disk
	renumber := func(name string, find func(data []byte) (from, sumAt int)) {
		n.Disk = whole.Clone()
		data := must(vfs.ReadFile(n.Disk, name))
		from, sumAt := find(data)
		binary.BigEndian.PutUint32(data[from+4:], 2)
		binary.BigEndian.PutUint32(data[sumAt:], crc32.Checksum(data[from:sumAt], crc32.MakeTable(crc32.Castagnoli)))
		check(t, vfs.WriteAtomic(n.Disk, name, data))
	}
	wantRefusal := func(err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), "format version 2, and this release reads version 1") ||
			errors.Is(err, storage.ErrDamaged) || errors.As(err, new(*segment.DamageError)) {
			t.Errorf("got %v", err)
		}
	}
	renumber(inFolder("checkpoint"), func(data []byte) (int, int) { return 0, len(data) - 4 })
	wantRefusal(n.TryStart(t.Context()))
	renumber(file, func(data []byte) (int, int) {
		at := bytes.LastIndex(data[:end], []byte("CDLJ"))
		return at, at + 32
	})
	wantRefusal(n.TryStart(t.Context()))
	renumber(name, func([]byte) (int, int) { return 0, 24 })
	n.Start()
	_, _, err := n.Cluster().Partition(placement(n, 0)).Read(0, 1<<20, true)
	wantRefusal(err)
}
