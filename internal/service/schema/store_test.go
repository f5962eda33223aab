package schema

import (
	"context"
	"maps"
	"slices"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
)

// pagedBook gives each entry a page of its own.
type pagedBook struct {
	revision uint64
	entries  map[string]ledger.Entry
	// turned runs once, after a first page.
	turned func()
}

func (b *pagedBook) ReadAll(_ context.Context, _ ledger.Book, q ledger.Query) (ledger.Page, error) {
	page := ledger.Page{Revision: b.revision}
	for {
		keys := slices.Sorted(maps.Keys(b.entries))
		i := slices.IndexFunc(keys, func(key string) bool { return key > q.After && b.entries[key].Version > q.Since })
		if i < 0 {
			return page, nil
		}
		page.Entries, q.After = append(page.Entries, b.entries[keys[i]]), keys[i]
		if turned := b.turned; turned != nil {
			b.turned = nil
			turned()
		}
	}
}

func (b *pagedBook) Commit(_ context.Context, _ ledger.Book, c ledger.Commit) (uint64, error) {
	if c.If[""] != b.revision {
		return 0, cluster.ErrConflict
	}
	b.revision++
	for _, key := range c.Delete {
		delete(b.entries, key)
	}
	for key, value := range c.Put {
		b.entries[key] = ledger.Entry{Key: key, Value: value, Version: b.revision}
	}
	return b.revision, nil
}

func changeGroups(t *testing.T, s *store, put string, remove ...string) {
	_, err := s.change(t.Context(), func(e *edit) error {
		e.put[groupPrefix+put], e.remove = Group{Name: put}, remove
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func wantGroups(t *testing.T, s *store, want ...string) {
	t.Helper()
	in, err := s.fresh(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got := slices.Sorted(maps.Keys(in.groups)); !slices.Equal(got, want) {
		t.Fatalf("the copy has the groups %v, want %v", got, want)
	}
}

func TestCopyDropsWhatIsRemovedBetweenPages(t *testing.T) {
	book := &pagedBook{entries: map[string]ledger.Entry{}}
	writer, reader := newStore(book, cluster.ID{1}), newStore(book, cluster.ID{1})
	changeGroups(t, writer, "a")
	book.turned = func() { changeGroups(t, writer, "b", groupPrefix+"a") }
	wantGroups(t, reader, "b")
}

func TestCopyFollowsABookThatLostCommits(t *testing.T) {
	book := &pagedBook{entries: map[string]ledger.Entry{}}
	s := newStore(book, cluster.ID{1})
	changeGroups(t, s, "kept")
	survivor := pagedBook{revision: book.revision, entries: maps.Clone(book.entries)}
	changeGroups(t, s, "lost")
	wantGroups(t, s, "kept", "lost")
	*book = survivor
	wantGroups(t, s, "kept")
	changeGroups(t, s, "new")
	wantGroups(t, s, "kept", "new")
}
