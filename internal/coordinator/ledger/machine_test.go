package ledger

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"caudal/internal/cluster"
	"caudal/internal/coordinator"
)

func anyOwner(cluster.ID) bool { return true }

func replayed(t interface{ Fatal(...any) }, records []coordinator.Record) *machine {
	m := newMachine(anyOwner)
	for _, r := range records {
		if err := m.Replay(r); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

func TestBooksActAsMapsAndSurviveReplay(t *testing.T) {
	books := []Book{{cluster.ID{1}, "a"}, {cluster.ID{1}, "ab"}, {cluster.ID{2}, "a"}}
	keys := rapid.SampledFrom([]string{"b", "b/1", "b/2", "c", "\x00"})
	rapid.Check(t, func(t *rapid.T) {
		m, step, model := newMachine(anyOwner), new(coordinator.Step), map[Book]map[string]Entry{}
		for _, book := range books {
			model[book] = map[string]Entry{}
		}
		clock := uint64(0)
		for range rapid.IntRange(1, 30).Draw(t, "commits") {
			book, guard := rapid.SampledFrom(books).Draw(t, "book"), keys.Draw(t, "guard")
			stale := rapid.Uint64Range(0, 1).Draw(t, "stale")
			c := Commit{
				If:  map[string]uint64{guard: model[book][guard].Version + stale},
				Put: rapid.MapOfN(keys, rapid.SliceOfN(rapid.Byte(), 0, 2), 0, 2).Draw(t, "put"), Delete: rapid.SliceOfN(keys, 0, 3).Draw(t, "delete"),
			}
			if _, err := m.commit(step, book, c); errors.Is(err, cluster.ErrConflict) != (stale == 1) {
				t.Fatalf("commit: %v", err)
			} else if err != nil {
				continue
			}
			clock++
			for _, key := range c.Delete {
				delete(model[book], key)
			}
			for key, value := range c.Put {
				model[book][key] = Entry{key, value, clock}
			}
		}
		for _, m := range []*machine{m, replayed(t, step.Records), replayed(t, slices.Collect(m.Live()))} {
			for book, entries := range model {
				var want []Entry
				for _, key := range slices.Sorted(maps.Keys(entries)) {
					want = append(want, entries[key])
				}
				if got := m.read(book, Query{}); fmt.Sprint(got.Entries) != fmt.Sprint(want) || (got.Revision == 0) != (want == nil) || m.clock != clock {
					t.Fatalf("%v has %v at %d, want %v at %d", book, got, m.clock, want, clock)
				}
			}
		}
	})
}

func TestQueriesAndPages(t *testing.T) {
	m, book, step := newMachine(anyOwner), Book{cluster.ID{1}, "a"}, new(coordinator.Step)
	for _, key := range []string{"a", "b", "b/1", "b/2", "c"} {
		if _, err := m.commit(step, book, Commit{Put: map[string][]byte{key: make([]byte, pageBytes/3)}}); err != nil {
			t.Fatal(err)
		}
	}
	for q, want := range map[Query]string{
		{}: "[a b] true", {After: "b"}: "[b/1 b/2] true", {Prefix: "b/"}: "[b/1 b/2] false",
		{Prefix: "b", Exact: true}: "[b] false", {Prefix: "b/", Exact: true}: "[] false", {Since: 4}: "[c] false",
	} {
		page, keys := m.read(book, q), []string{}
		for _, e := range page.Entries {
			keys = append(keys, e.Key)
		}
		if got := fmt.Sprint(keys, page.More); got != want {
			t.Errorf("%+v: got %s, want %s", q, got, want)
		}
	}
	if _, err := m.commit(step, book, Commit{Put: map[string][]byte{"d": make([]byte, MaxCommit)}}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a commit past the limit: %v", err)
	}
}

func TestStoredFormAndOrphans(t *testing.T) {
	m, step := newMachine(func(cluster.ID) bool { return false }), new(coordinator.Step)
	book := Book{cluster.ID{9}, "b"}
	if _, err := m.commit(step, book, Commit{Put: map[string][]byte{"k": []byte("v")}}); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range step.Records {
		got = append(got, hex.EncodeToString(r.Key)+"="+hex.EncodeToString(r.Value))
	}
	const stored = "01" + "09000000000000000000000000000000" + "000162"
	if want := []string{"01=0000000000000001", stored + "6b=000000000000000176", stored + "=0000000000000001"}; !reflect.DeepEqual(got, want) {
		t.Errorf("stored %q, want %q", got, want)
	}
	m.Tidy(step)
	if page := replayed(t, step.Records).read(book, Query{}); page.Revision != 0 || m.rows.Len() != 0 {
		t.Errorf("a book without an owner still has %v", page)
	}
}
