package usage

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
)

// The book's keys are stored. docs/throughput.md describes them.
const (
	hours, days, receipts = "hour/", "day/", "receipt/"
	hourLayout            = "2006-01-02T15"

	day = 24 * time.Hour
	// hourlyDays is how long hours are kept apart. The ledger lives in memory.
	hourlyDays = 62
)

// Traffic is events, and their bytes as they are stored.
type Traffic struct {
	EventsIn      int64 `json:"events_in"`
	BytesIn       int64 `json:"bytes_in"`
	EventsOut     int64 `json:"events_out"`
	BytesOut      int64 `json:"bytes_out"`
	CapturedBytes int64 `json:"captured_bytes"`
}

type unitHours [cluster.UnitKinds]int64

// entry is a namespace's usage in one hour or day.
type entry struct {
	Namespace string    `json:"namespace"`
	Units     unitHours `json:"unit_hours"`
	Traffic
}

// acrossHours adds the usage of different times.
func acrossHours(a, b entry) entry {
	for kind := range b.Units {
		b.Units[kind] += a.Units[kind]
	}
	b.Traffic = Traffic{a.EventsIn + b.EventsIn, a.BytesIn + b.BytesIn, a.EventsOut + b.EventsOut, a.BytesOut + b.BytesOut, a.CapturedBytes + b.CapturedBytes}
	return b
}

// withinHour bills an hour at its most units, as Azure does. So every node may report them.
func withinHour(a, b entry) entry {
	sum := acrossHours(a, b)
	for kind := range sum.Units {
		sum.Units[kind] = max(a.Units[kind], b.Units[kind])
	}
	return sum
}

func timeKey(prefix string, at time.Time) string { return prefix + at.UTC().Format(hourLayout) + "/" }

func keyOf(prefix string, at time.Time, namespace cluster.ID) string {
	return timeKey(prefix, at) + namespace.String()
}

// row is an entry as the book has it.
type row struct {
	entry
	key     string
	version uint64
	start   time.Time
	id      cluster.ID
}

func parseRow(prefix string, stored ledger.Entry) (r row, err error) {
	r.key, r.version = stored.Key, stored.Version
	start, id, _ := strings.Cut(strings.TrimPrefix(stored.Key, prefix), "/")
	if r.start, err = time.Parse(hourLayout, start); err == nil {
		err = r.id.UnmarshalText([]byte(id))
	}
	if err == nil {
		err = json.Unmarshal(stored.Value, &r.entry)
	}
	if err != nil {
		return r, fmt.Errorf("read the usage at %s: %w", stored.Key, err)
	}
	return r, nil
}

type book struct {
	ledger Ledger
	name   ledger.Book
}

func (b book) get(ctx context.Context, key string) (ledger.Entry, error) {
	page, err := b.ledger.Read(ctx, b.name, ledger.Query{Prefix: key, Exact: true})
	if len(page.Entries) == 0 {
		return ledger.Entry{}, err
	}
	return page.Entries[0], err
}

// entries yields all pages of a query.
func (b book) entries(ctx context.Context, q ledger.Query) iter.Seq2[ledger.Entry, error] {
	return func(yield func(ledger.Entry, error) bool) {
		for more := true; more; {
			page, err := b.ledger.Read(ctx, b.name, q)
			if err != nil {
				yield(ledger.Entry{}, err)
				return
			}
			for _, e := range page.Entries {
				if q.After = e.Key; !yield(e, nil) {
					return
				}
			}
			more = page.More
		}
	}
}

// rows yields the hours or the days that begin within a period.
func (b book) rows(ctx context.Context, prefix string, p Period) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for stored, err := range b.entries(ctx, ledger.Query{Prefix: prefix, After: timeKey(prefix, p.From)}) {
			var r row
			if err == nil {
				r, err = parseRow(prefix, stored)
			}
			if err == nil && !r.start.Before(p.To) || !yield(r, err) {
				return
			}
		}
	}
}

// merge makes a commit that also joins entries with those that are stored under their keys.
func (b book) merge(ctx context.Context, commit ledger.Commit, entries map[string]entry, join func(stored, more entry) entry) error {
	stored, read := map[string]ledger.Entry{}, map[string]bool{}
	for key, e := range entries {
		if prefix := key[:strings.LastIndexByte(key, '/')+1]; !read[prefix] {
			read[prefix] = true
			for found, err := range b.entries(ctx, ledger.Query{Prefix: prefix}) {
				if err != nil {
					return err
				}
				stored[found.Key] = found
			}
		}
		var former entry
		if stored[key].Version != 0 {
			if err := json.Unmarshal(stored[key].Value, &former); err != nil {
				return fmt.Errorf("read the usage at %s: %w", key, err)
			}
		}
		commit.If[key] = stored[key].Version
		commit.Put[key], _ = json.Marshal(join(former, e)) // Numbers and a string never fail.
	}
	_, err := b.ledger.Commit(ctx, b.name, commit)
	return err
}

// fold joins the hours before a midnight into days.
func (b book) fold(ctx context.Context, before time.Time) error {
	for {
		commit, folded := ledger.Commit{If: map[string]uint64{}, Put: map[string][]byte{}}, map[string]entry{}
		for r, err := range b.rows(ctx, hours, Period{To: before}) {
			if err != nil {
				return err
			}
			key := keyOf(days, r.start.Truncate(day), r.id)
			folded[key], commit.If[r.key] = acrossHours(folded[key], r.entry), r.version
			if commit.Delete = append(commit.Delete, r.key); len(commit.Delete) == maxBatch {
				break
			}
		}
		if len(folded) == 0 {
			return nil
		}
		if err := b.merge(ctx, commit, folded, acrossHours); err != nil {
			return err
		}
	}
}
