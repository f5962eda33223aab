package audit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// The bounds of Query.Limit.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

const (
	maxSearches = 2
	// stride is how many entries a search reads in one step back from the log's end.
	stride = 4096
)

// Query picks entries. A field that is left out picks all.
type Query struct {
	// Since counts, and Until does not.
	Since, Until time.Time
	Kind         Kind
	// Owner is a namespace's id. Namespace is a name, which also picks deleted namespaces that had it.
	Owner     cluster.ID
	Namespace string
	// Principal and Text are parts, in any letter case, of the principal and of any text in the entry.
	Principal, Text string
	Limit           int
}

// Page is the newest entries that a query picks, newest first.
type Page struct {
	Entries []Entry `json:"entries"`
	More    bool    `json:"more" doc:"There are older entries: ask again with the time of the last one as until."`
}

// Search sees every change that any node has answered, and the counts of this node. Those
// of other nodes may be a minute behind.
func (l *Log) Search(ctx context.Context, q Query) (Page, error) {
	if q.Limit = cmp.Or(q.Limit, DefaultLimit); q.Limit < 1 || q.Limit > MaxLimit {
		return Page{}, fmt.Errorf("%w: a search gives 1 to %d entries at a time", cluster.ErrInvalid, MaxLimit)
	}
	l.flushCounts()
	found := []Entry{}
	if l.cluster.Internal(Topic) == nil {
		if err := l.cluster.Sync(ctx); err != nil || l.cluster.Internal(Topic) == nil {
			return Page{Entries: found}, err
		}
	}
	t := l.cluster.Internal(Topic)
	// Retention works in steps, and so keeps entries a little longer than it says.
	if oldest := time.Now().Add(-time.Duration(t.Config.RetentionMs) * time.Millisecond); q.Since.Before(oldest) {
		q.Since = oldest
	}
	q.Principal, q.Text = strings.ToLower(q.Principal), strings.ToLower(q.Text)
	for i := range int32(partitions) {
		if i == countedPartition || q.Kind == "" || q.Kind == Change {
			entries, err := l.search.Call(ctx, t, i, q)
			if err != nil {
				return Page{}, err
			}
			found = append(found, entries...)
		}
	}
	found = newest(found, q.Limit+1)
	return Page{found[:min(len(found), q.Limit)], len(found) > q.Limit}, nil
}

// newest also drops the repeats that a retried write leaves.
func newest(entries []Entry, most int) []Entry {
	order := func(a, b Entry) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Node, b.Node)) }
	slices.SortFunc(entries, order)
	entries = slices.CompactFunc(entries, func(a, b Entry) bool { return order(a, b) == 0 })
	return entries[:min(len(entries), most)]
}

// searchHere returns one entry more than the limit, if there is one. It reads back from the end, and
// the log is only roughly in order of time, so it stops where no earlier record is new enough.
func (l *Log) searchHere(ctx context.Context, p peer.Led, q Query) (found []Entry, err error) {
	select {
	case l.searching <- struct{}{}:
		defer func() { <-l.searching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := p.Sync(ctx); err != nil {
		return nil, err
	}
	for end := p.Status().End; ctx.Err() == nil; {
		first, exists, err := p.OffsetAt(q.Since.UnixMilli())
		if err != nil || !exists || first.Offset >= end {
			return found, err
		}
		start := max(first.Offset, end-stride)
		picked, err := q.pick(p.Partition, start, end)
		if errors.Is(err, partition.ErrOutOfRange) && p.Status().Start > start {
			continue // Retention has come between.
		} else if err != nil {
			return nil, err
		}
		if found, end = newest(append(found, picked...), q.Limit+1), start; len(found) > q.Limit {
			q.Since = found[q.Limit].Time
		}
	}
	return nil, ctx.Err()
}

func (q *Query) pick(p *partition.Partition, start, end record.Offset) (picked []Entry, _ error) {
	for batch, err := range p.Scan(start) {
		if err != nil || batch.BaseOffset() >= end {
			return picked, err
		}
		for r, err := range batch.Records() {
			if err != nil {
				return nil, err
			}
			if r.Offset < start || r.Offset >= end || !q.mayPick(r) {
				continue
			}
			var e Entry
			if err := json.Unmarshal(r.Value, &e); err != nil {
				return nil, fmt.Errorf("read the audit log at offset %d: %w", r.Offset, err)
			}
			if q.picks(&e) {
				picked = append(picked, e)
			}
		}
	}
	return picked, nil
}

// mayPick needs no decoding.
func (q *Query) mayPick(r record.Record) bool {
	return (q.Owner == cluster.ID{} || bytes.Equal(r.Key, q.Owner[:])) && (q.Until.IsZero() || r.Timestamp <= q.Until.UnixMilli())
}

func (q *Query) picks(e *Entry) bool {
	if e.Time.Before(q.Since) || !q.Until.IsZero() && !e.Time.Before(q.Until) ||
		q.Kind != "" && q.Kind != e.Kind || q.Namespace != "" && !strings.EqualFold(q.Namespace, e.Namespace) ||
		!strings.Contains(strings.ToLower(e.Principal), q.Principal) {
		return false
	}
	texts := []string{e.What, e.Namespace, e.Principal, e.Address}
	for key, value := range e.Details {
		texts = append(texts, key+"="+value)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), q.Text) })
}
