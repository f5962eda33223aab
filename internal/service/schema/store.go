package schema

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
)

const (
	// A node reads a book at most so often, however many clients ask for what is not in it.
	readsPerSecond, readBurst = 100, 50
	readTimeout               = 30 * time.Second

	// Events are checked against a copy of at most this age or, while the ledger does not answer, against the last one.
	maxAge       = time.Second
	retryAfter   = 5 * time.Second
	eventTimeout = 5 * time.Second
)

// books is what a store needs of the ledger.
type books interface {
	ReadAll(context.Context, ledger.Book, ledger.Query) (ledger.Page, error)
	Commit(context.Context, ledger.Book, ledger.Commit) (uint64, error)
}

// store is this node's copy of a namespace's book.
type store struct {
	ledger books
	book   ledger.Book

	current atomic.Pointer[state]     // nil before the first read
	trusted atomic.Pointer[time.Time] // until when recent need not read
	writing chan struct{}             // spares this node's writers their conflicts

	// misses paces the reads for stored events whose schema is unknown.
	misses *rate.Limiter

	reading sync.Mutex
	pace    *rate.Limiter
	mu      sync.Mutex
	next    *reading // has not begun, so it will see whatever its callers could know of
}

type reading struct {
	done  chan struct{}
	state *state
	err   error
}

func newStore(l books, namespace cluster.ID) *store {
	return &store{
		ledger: l, book: ledger.Book{Owner: namespace, Name: "schemas"},
		writing: make(chan struct{}, 1), pace: rate.NewLimiter(readsPerSecond, readBurst), misses: rate.NewLimiter(readsPerSecond/10, readBurst/2),
	}
}

// fresh sees every commit that had returned before the call. Callers share a read.
func (s *store) fresh(ctx context.Context) (*state, error) {
	s.mu.Lock()
	if s.next == nil {
		s.next = &reading{done: make(chan struct{})}
		go s.run(s.next)
	}
	r := s.next
	s.mu.Unlock()
	select {
	case <-r.done:
		return r.state, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// run outlives a caller that gives up. It ends with its read, which the ledger fails when it closes.
func (s *store) run(r *reading) {
	defer close(r.done)
	s.reading.Lock()
	defer s.reading.Unlock()
	time.Sleep(s.pace.Reserve().Delay())
	s.mu.Lock()
	s.next = nil
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	until := time.Now().Add(maxAge)
	if r.state, r.err = s.catchUp(ctx, s.current.Load()); r.err == nil {
		s.current.Store(r.state)
		s.trusted.Store(&until)
	}
}

func (s *store) catchUp(ctx context.Context, known *state) (*state, error) {
	if known == nil {
		known = emptyState()
	}
	for since := known.revision; ; {
		page, err := s.ledger.ReadAll(ctx, s.book, ledger.Query{Since: since})
		if err == nil && page.Revision < since { // A recovery of the cluster has lost commits.
			known, since = emptyState(), 0
			continue
		}
		if err != nil || len(page.Entries) == 0 {
			return known, err
		}
		h, revision, err := readHead(page.Entries)
		if err != nil {
			return nil, err
		}
		if since > 0 && h.Removals > known.head.Removals+1 {
			known, since = emptyState(), 0
			continue
		}
		if h.RemovedAfter >= page.Revision { // An earlier page may hold what has been removed since.
			continue
		}
		if known, err = known.with(h, page.Revision, page.Entries); err != nil || revision == page.Revision {
			return known, err
		}
		since = page.Revision // A commit came between two pages, and some of it is missing.
	}
}

// recent may be behind by maxAge, or by more while the ledger does not answer. It is for checking events.
func (s *store) recent(ctx context.Context) (*state, error) {
	until := s.trusted.Load()
	known := s.current.Load()
	if until != nil && time.Now().Before(*until) {
		return known, nil
	}
	patience := eventTimeout
	if known != nil {
		patience = maxAge
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	newer, err := s.fresh(limited)
	if err == nil || known == nil || ctx.Err() != nil {
		return newer, err
	}
	s.trusted.Store(new(time.Now().Add(retryAfter)))
	return known, nil
}

// edit is a change that is being planned on a state.
type edit struct {
	*state
	newHead head
	put     map[string]any
	remove  []string
	// details are for the audit log.
	details []any
}

func (e *edit) putSubject(name string, sub subject) {
	if len(sub.Versions) > 0 || sub.Settings != (Settings{}) {
		e.put[subjectPrefix+name] = sub
	} else if e.subjects[name] != nil {
		e.remove = append(e.remove, subjectPrefix+name)
	}
}

// change returns the edit that it has made, which is nil if plan found nothing to do.
func (s *store) change(ctx context.Context, plan func(*edit) error) (*edit, error) {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		base, err := s.fresh(ctx)
		if err != nil {
			return nil, err
		}
		e := &edit{state: base, newHead: base.head, put: map[string]any{}}
		if err := plan(e); err != nil || len(e.put) == 0 && len(e.remove) == 0 && e.newHead.Settings == base.head.Settings {
			return nil, err
		}
		commit, err := e.commit()
		if err == nil {
			_, err = s.ledger.Commit(ctx, s.book, commit)
		}
		if err == nil {
			s.trusted.Store(nil) // This node's own events meet the change at once.
			return e, nil
		} else if !errors.Is(err, cluster.ErrConflict) {
			return nil, err
		}
	}
}

func (e *edit) commit() (c ledger.Commit, err error) {
	const mostListed = 100
	h := e.newHead
	h.Format = formatVersion
	if len(e.remove) > mostListed || e.removesSchema() {
		h.Removals, h.Removed, h.RemovedAfter = h.Removals+2, nil, e.revision
	} else if len(e.remove) > 0 {
		h.Removals, h.Removed, h.RemovedAfter = h.Removals+1, e.remove, e.revision
	}
	e.put[headKey] = h
	c = ledger.Commit{If: map[string]uint64{"": e.revision}, Put: map[string][]byte{}, Delete: e.remove}
	for _, key := range slices.Sorted(maps.Keys(e.put)) {
		if c.Put[key], err = json.Marshal(e.put[key]); err != nil {
			return c, err
		}
	}
	return c, nil
}
