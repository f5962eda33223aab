package connect

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
)

// anchorTopic is an internal topic that holds no events. It is made with the first connector, which tells
// every node that there is a book to follow. It owns that book, and sources' positions are filed under it.
const anchorTopic = "connect"

var errClaimLost = errors.New("the task has been given to another node")

// store is this node's copy of the book.
type store struct {
	cluster *cluster.Cluster
	ledger  *ledger.Ledger
	known   atomic.Pointer[catalog]
}

func (s *store) book() (_ ledger.Book, exists bool) {
	if t := s.cluster.Internal(anchorTopic); t != nil {
		return ledger.Book{Owner: t.ID, Name: "connectors"}, true
	}
	return ledger.Book{}, false
}

func (s *store) leads() bool {
	book, exists := s.book()
	return exists && s.ledger.Leads(book)
}

// fresh sees every commit that had returned, on any node.
func (s *store) fresh(ctx context.Context) (*catalog, error) {
	book, exists := s.book()
	if !exists {
		err := s.cluster.Sync(ctx)
		if book, exists = s.book(); err != nil || !exists {
			return emptyCatalog(), err
		}
	}
	known := s.known.Load()
	base := known
	if base == nil {
		base = emptyCatalog()
	}
	page, err := s.ledger.ReadAll(ctx, book, ledger.Query{Since: base.revision})
	if err != nil || page.Revision == base.revision {
		return base, err
	}
	c := base.clone()
	if page.Revision < base.revision || slices.ContainsFunc(page.Entries, func(e ledger.Entry) bool { return e.Key == prunedKey }) {
		c = emptyCatalog()
		if page, err = s.ledger.ReadAll(ctx, book, ledger.Query{}); err != nil {
			return nil, err
		}
	}
	c.revision = page.Revision
	for _, entry := range page.Entries {
		if err := c.apply(entry); err != nil {
			return nil, err
		}
	}
	s.known.CompareAndSwap(known, c)
	return c, nil
}

// commit fails with cluster.ErrConflict if the book has moved since the edit's revision.
func (s *store) commit(ctx context.Context, e *edit) (err error) {
	if len(e.changes) == 0 {
		return nil
	}
	c := ledger.Commit{If: map[string]uint64{"": e.revision}, Put: map[string][]byte{}}
	for key, value := range e.changes {
		if value == nil {
			c.Delete, c.Put[prunedKey] = append(c.Delete, key), []byte("{}")
		} else if c.Put[key], err = json.Marshal(value); err != nil {
			return err
		}
	}
	if _, err := s.cluster.EnsureInternal(ctx, anchorTopic, 1); err != nil {
		return err
	}
	book, _ := s.book()
	_, err = s.ledger.Commit(ctx, book, c)
	return err
}

// change commits the edit that plan fills in, and gives its result. plan may be called again.
func (s *store) change(ctx context.Context, plan func(*edit) error) (*edit, error) {
	for {
		c, err := s.fresh(ctx)
		if err != nil {
			return nil, err
		}
		e := &edit{catalog: c}
		if err := plan(e); err != nil {
			return nil, err
		}
		if err := s.commit(ctx, e); !errors.Is(err, cluster.ErrConflict) {
			return e, err
		}
		if err := sleep(ctx, rand.N(10*time.Millisecond)); err != nil {
			return nil, err
		}
	}
}

// confirm fails unless the claim with that token held at some time during the call.
func (s *store) confirm(ctx context.Context, task taskRef, token uint64) error {
	c, err := s.fresh(ctx)
	if err == nil && c.slots[task].Claim.Token != token {
		return errClaimLost
	}
	return err
}
