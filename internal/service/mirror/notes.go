package mirror

import (
	"context"
	"encoding/json"
	"fmt"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
)

// note is what must outlast a partition's leader. Most partitions never have one. See docs/format-ledger.md.
type note struct {
	// Halt says how the logs were found to differ. Only a comparison that finds equal events clears it.
	Halt string `json:"halt,omitempty"`
	// Proven says that an adopted log has passed such a comparison.
	Proven  bool  `json:"proven,omitempty"`
	Missed  int64 `json:"missed,omitempty"`
	LastGap *Gap  `json:"last_gap,omitempty"`
}

func bookOf(topic cluster.ID) ledger.Book { return ledger.Book{Owner: topic, Name: "mirror"} }

func (f *feed) noteKey() string { return fmt.Sprintf("%d/%d", f.tenure.Mirror, f.index) }

// notebooks holds the books that have been read, so that a topic's partitions share one read.
type notebooks map[cluster.ID]map[string]ledger.Entry

func (f *feed) loadNote(ctx context.Context, read notebooks) error {
	if read[f.ref.Topic] == nil {
		page, err := f.worker.broker.Ledger().ReadAll(ctx, bookOf(f.ref.Topic), ledger.Query{})
		if err != nil {
			return err
		}
		read[f.ref.Topic] = map[string]ledger.Entry{}
		for _, e := range page.Entries {
			read[f.ref.Topic][e.Key] = e
		}
	}
	var n note
	stored := read[f.ref.Topic][f.noteKey()]
	if stored.Version != 0 {
		if err := json.Unmarshal(stored.Value, &n); err != nil {
			return fmt.Errorf("read the partition's entry in the ledger: %w", err)
		}
	}
	f.noteVersion, f.noteLoaded = stored.Version, true
	f.show(func() { f.note = n })
	return nil
}

// saveNote fails if another leader has written one since.
func (f *feed) saveNote(n note) error {
	if n == f.note {
		return nil
	}
	ctx, cancel := context.WithTimeout(f.worker.ctx, 3*localPatience)
	defer cancel()
	value, err := json.Marshal(n)
	if err != nil {
		return err
	}
	key := f.noteKey()
	f.noteVersion, err = f.worker.broker.Ledger().Commit(ctx, bookOf(f.ref.Topic), ledger.Commit{
		If: map[string]uint64{key: f.noteVersion}, Put: map[string][]byte{key: value},
	})
	if f.noteLoaded = err == nil; f.noteLoaded {
		f.show(func() { f.note = n })
	}
	return err
}
