package ledger

import (
	"context"
	"fmt"
	"log/slog"

	"caudal/internal/cluster"
	"caudal/internal/coordinator"
	"caudal/internal/peer"
)

// Ledger reaches every book from this node. Its calls fail with coordinator.ErrUnavailable
// or replica.ErrNotLeader when a leader is lost, and a commit may then have been made.
type Ledger struct {
	cluster *cluster.Cluster
	runtime *coordinator.Runtime[*machine]
	read    *peer.Method[request[Query], Page]
	commit  *peer.Method[request[Commit], uint64]
}

type request[T any] struct {
	Book Book
	Body T
}

// Open must precede the router's Serve.
func Open(c *cluster.Cluster, router *peer.Router, logger *slog.Logger) *Ledger {
	l := &Ledger{cluster: c}
	create := func() *machine { return newMachine(l.exists) }
	l.runtime = coordinator.Start(coordinator.Deferred(c, Topic, Partitions), create, logger.With("coordinator", Topic))
	l.read = peer.Register(router, "ledger.read", l.readHere)
	l.commit = peer.Register(router, "ledger.commit", l.commitHere)
	return l
}

// Close fails the calls that are waiting.
func (l *Ledger) Close() { l.runtime.Close() }

func (l *Ledger) exists(owner cluster.ID) bool { return l.cluster.View().Has(owner) }

func (b Book) home() int32 { return coordinator.Home(string(b.Owner[:]), b.Name, Partitions) }

// Read sees every commit that had returned, on any node, before the call.
func (l *Ledger) Read(ctx context.Context, book Book, q Query) (Page, error) {
	if l.cluster.Internal(Topic) == nil {
		if err := l.cluster.Sync(ctx); err != nil || l.cluster.Internal(Topic) == nil {
			return Page{}, err
		}
	}
	return l.read.Call(ctx, l.cluster.Internal(Topic), book.home(), request[Query]{book, q})
}

// Get returns one entry, whose version is 0 if it is missing.
func (l *Ledger) Get(ctx context.Context, book Book, key string) (Entry, error) {
	page, err := l.Read(ctx, book, Query{Prefix: key, Exact: true})
	if len(page.Entries) == 0 {
		return Entry{Key: key}, err
	}
	return page.Entries[0], err
}

// ReadAll joins a query's pages. Its revision is the first page's, so an entry may be newer than that.
func (l *Ledger) ReadAll(ctx context.Context, book Book, q Query) (Page, error) {
	all, err := l.Read(ctx, book, q)
	for all.More && err == nil {
		var page Page
		q.After = all.Entries[len(all.Entries)-1].Key
		page, err = l.Read(ctx, book, q)
		all.Entries, all.More = append(all.Entries, page.Entries...), page.More
	}
	return all, err
}

// Commit returns the book's new revision, which is the version of the entries that it has set.
func (l *Ledger) Commit(ctx context.Context, book Book, c Commit) (uint64, error) {
	if err := c.check(book); err != nil {
		return 0, err
	}
	t, err := l.cluster.EnsureInternal(ctx, Topic, Partitions)
	if err != nil {
		return 0, err
	}
	return l.commit.Call(ctx, t, book.home(), request[Commit]{book, c})
}

// Leads reports whether this node leads the book's partition, as far as it has heard. That
// makes it the one to do a book's upkeep. No node leads before the first commit to any book.
func (l *Ledger) Leads(book Book) bool {
	t := l.cluster.Internal(Topic)
	return t != nil && l.cluster.Leader(t.Partitions[book.home()]).Node == l.cluster.Self()
}

func (l *Ledger) readHere(ctx context.Context, p peer.Led, q request[Query]) (Page, error) {
	return coordinator.Do(ctx, l.runtime.Shards()[p.Index], func(m *machine, _ *coordinator.Step) (Page, error) {
		return m.read(q.Book, q.Body), nil
	})
}

func (l *Ledger) commitHere(ctx context.Context, p peer.Led, q request[Commit]) (uint64, error) {
	// Tidy would take the book of an owner that this node has not heard of yet for an orphan.
	if !l.exists(q.Book.Owner) {
		if err := l.cluster.Sync(ctx); err != nil {
			return 0, err
		}
		if !l.exists(q.Book.Owner) {
			return 0, fmt.Errorf("%w: the topic or namespace was deleted", cluster.ErrMissing)
		}
	}
	return coordinator.Do(ctx, l.runtime.Shards()[p.Index], func(m *machine, step *coordinator.Step) (uint64, error) {
		return m.commit(step, q.Book, q.Body)
	})
}
