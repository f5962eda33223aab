package audit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/peer"
	"caudal/internal/storage/vfs"
)

func open(t *testing.T, c *cluster.Cluster, o Options) *Log {
	l := Open(c, peer.NewRouter(c, 1<<20), o, clustertest.Logger)
	t.Cleanup(l.Close)
	return l
}

func (l *Log) all(t *testing.T, q Query) (found []Entry) {
	t.Helper()
	for {
		page, err := l.Search(t.Context(), q)
		if err != nil {
			t.Fatal(err)
		}
		if found = append(found, page.Entries...); !page.More {
			return found
		}
		q.Until = found[len(found)-1].Time
	}
}

func TestASearchAgreesWithAFilterOverAllEntries(t *testing.T) {
	l := open(t, clustertest.Open(t, vfs.NewMem()).Cluster, Options{})
	if l.all(t, Query{}) != nil || l.cluster.Internal(Topic) != nil {
		t.Fatal("an unused log has entries or partitions")
	}
	const entries = stride + 500
	random, began := rand.New(rand.NewPCG(1, 2)), time.Now().UTC().Add(-time.Hour)
	var stored []owned
	for i := range entries {
		// Counts and other nodes' entries arrive late.
		at := began.Add(time.Duration(i-random.IntN(1000))*time.Second/10 + time.Duration(i))
		stored = append(stored, owned{owner: cluster.ID{byte(1 + i%3)}, Entry: Entry{
			Time: at, Kind: []Kind{Change, Refusal, Throttle}[max(random.IntN(30)-27, 0)], Namespace: []string{"a", "b"}[i%2],
			Principal: fmt.Sprint("User:", i%7), What: "done", Details: map[string]string{"Topic": fmt.Sprint("T", i%11)}, Count: 1,
		}})
	}
	l.mu.Lock()
	l.enqueue(stored...)
	l.enqueue(stored[entries-100:]...) // as after a write whose outcome was unknown
	l.mu.Unlock()
	for len(l.all(t, Query{Since: stored[entries-1].Time, Limit: MaxLimit})) == 0 {
		l.Flush()
	}
	slices.SortFunc(stored, func(a, b owned) int { return b.Time.Compare(a.Time) })
	since, until := stored[900].Time, stored[100].Time
	for _, c := range []struct {
		q     Query
		picks func(owned) bool
	}{
		{Query{Limit: MaxLimit}, func(owned) bool { return true }},
		{Query{Since: since, Until: until, Limit: 300}, func(e owned) bool { return !e.Time.Before(since) && e.Time.Before(until) }},
		{Query{Kind: Throttle, Limit: 7}, func(e owned) bool { return e.Kind == Throttle }},
		{Query{Owner: cluster.ID{2}, Namespace: "B", Principal: "user:3"}, func(e owned) bool {
			return e.owner == cluster.ID{2} && e.Namespace == "b" && e.Principal == "User:3"
		}},
		{Query{Text: "TOPIC=t7", Limit: 400}, func(e owned) bool { return e.Details["Topic"] == "T7" }},
	} {
		var want []Entry
		for _, e := range stored {
			if c.picks(e) {
				want = append(want, e.Entry)
			}
		}
		if got := l.all(t, c.q); len(want) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v found %d entries, want %d", c.q, len(got), len(want))
		}
	}
	if _, err := l.Search(t.Context(), Query{Limit: MaxLimit + 1}); !errors.Is(err, cluster.ErrInvalid) {
		t.Errorf("too high a limit: %v", err)
	}
}

func TestAFloodIsCountedInFewEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, clustertest.Open(t, vfs.NewMem()).Cluster, Options{})
		const flood = 5000
		for i := range flood {
			l.Record(Event{Kind: Refusal, Namespace: cluster.DefaultNamespace, Principal: "User:alice", What: "denied"})
			l.Record(Event{Kind: Refusal, Namespace: fmt.Sprint("guess", i), Principal: strings.Repeat("x", 10_000), What: "refused"})
		}
		time.Sleep(window + time.Second)
		synctest.Wait()
		written := l.cluster.Partition(l.cluster.Internal(Topic).Partitions[countedPartition])
		if entries, most := written.Status().End, maxListed+4; int(entries) != most || written.Bytes() > 32<<10 {
			t.Errorf("the flood left %d entries in %d bytes, want %d", entries, written.Bytes(), most)
		}
		counts := map[string]int64{}
		for _, e := range l.all(t, Query{}) {
			counts[e.What] += e.Count
		}
		if want := (map[string]int64{"denied": flood, "refused": maxListed, unlisted: flood - maxListed}); !reflect.DeepEqual(counts, want) {
			t.Errorf("the counts are %v, want %v", counts, want)
		}
		l.Record(Event{Kind: Refusal, What: "in the next window"})
		if got := l.all(t, Query{Text: "next window"}); len(got) != 1 {
			t.Errorf("the next window lists %v", got)
		}
	})
}

func TestAFlushedChangeOutlastsAPowerCutUntilItsRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		l := open(t, clustertest.Open(t, disk).Cluster, Options{})
		l.Record(Event{Kind: Change, What: "done", Details: []any{
			"kind", Change, "count", 3, "names", []string{"a"}, "range", netip.MustParsePrefix("10.0.0.0/8"), "none", []string(nil),
		}})
		l.Flush()
		l = open(t, clustertest.Open(t, disk.Crash(rand.New(rand.NewPCG(1, 2)), 0)).Cluster, Options{Retention: time.Minute, Size: 32 << 20})
		want := map[string]string{"kind": "change", "count": "3", "names": `["a"]`, "range": "10.0.0.0/8", "none": ""}
		if got := l.all(t, Query{}); len(got) != 1 || !reflect.DeepEqual(got[0].Details, want) {
			t.Fatalf("after the cut, the log has %+v", got)
		}
		time.Sleep(3 * time.Minute)
		topic := l.cluster.Internal(Topic)
		status := l.cluster.Partition(topic.Partitions[changesPartition]).Status()
		if got := l.all(t, Query{}); got != nil || status.Start != status.End || topic.Config.RetentionBytes != 16<<20 {
			t.Errorf("past the new retention, it has %v in %+v with %v", got, status, topic.Overrides)
		}
	})
}

func TestATenantsFloodOfChangesStaysOutOfTheOthersPartition(t *testing.T) {
	const size, flood = 32 << 20, 300
	l := open(t, clustertest.Open(t, vfs.NewMem()).Cluster, Options{Size: size})
	change := Event{Kind: Change, Namespace: cluster.DefaultNamespace, What: "done", Details: []any{"text", strings.Repeat("x<", maxChangeText/2)}, Rationed: true}
	for range flood {
		l.Record(change)
	}
	l.Record(Event{Kind: Change, Namespace: cluster.DefaultNamespace, What: "by the operator"})
	for len(l.all(t, Query{Text: "operator"})) == 0 {
		l.Flush()
	}
	if got := l.all(t, Query{Kind: Change, Limit: MaxLimit}); len(got) != flood+1 {
		t.Errorf("a search finds %d changes", len(got))
	}
	const ration = size / partitions / rationShare
	if taken := l.cluster.Partition(l.cluster.Internal(Topic).Partitions[changesPartition]).Bytes(); taken < ration/2 || taken > ration {
		t.Errorf("the flood took %d bytes of the changes' partition, where the ration is %d", taken, ration)
	}
}
