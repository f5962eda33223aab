// Package replica runs many Raft groups on one goroutine.
//
// A Host owns the store and every group's RawNode and Machine. Other goroutines
// only send it work. Each turn of its loop takes all the work that has arrived,
// so proposals to one group become one Raft message, and the appends of all
// groups share a journal round. A group that has no work is never visited.
package replica

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"caudal/internal/storage"
)

// ID names a replica.
type ID = storage.ReplicaID

// Why a proposal can fail without fault of its own. Either may leave it committed.
var (
	ErrNotLeader = errors.New("this node does not lead the partition")
	ErrClosed    = errors.New("the node is shutting down")
)

// Host runs a node's replicas.
type Host struct {
	logger *slog.Logger

	// The inbox has no bound of its own: each proposal holds memory that its sender has budgeted.
	mu     sync.Mutex
	inbox  []submission
	closed bool
	err    error

	wake     chan struct{}
	tasks    chan func()
	stop     chan struct{}
	stopped  chan struct{}
	closeErr error

	// The rest belongs to the loop.
	store    *storage.Store
	replicas map[ID]*Replica
	active   []*Replica
	taken    []submission
	now      time.Time
	failed   bool
}

type submission struct {
	replica  *Replica
	proposal Proposal
}

// NewHost starts a host, which owns the store from here on.
func NewHost(store *storage.Store, logger *slog.Logger) *Host {
	h := &Host{
		logger: logger, store: store, replicas: map[ID]*Replica{},
		wake: make(chan struct{}, 1), tasks: make(chan func()),
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	go h.run()
	return h
}

// Close fails the proposals that still wait, and closes the store.
func (h *Host) Close() error {
	h.mu.Lock()
	if !h.closed {
		h.closed = true
		close(h.stop)
	}
	h.mu.Unlock()
	<-h.stopped
	return h.closeErr
}

// Err is nil until a failed write or sync has stopped all writes.
func (h *Host) Err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}

// Stored lists the replicas on disk, open or not.
func (h *Host) Stored() (ids []ID) {
	_ = h.do(func() { ids = h.store.Replicas() }) // A closed host has none.
	return ids
}

// Open creates or recovers a replica. See OpenAll.
func (h *Host) Open(spec Spec, machine Machine) (*Replica, error) {
	replicas, err := h.OpenAll([]Opening{{spec, machine}})
	if err != nil {
		return nil, err
	}
	return replicas[0], nil
}

// Opening is a replica to open, and the machine that it drives.
type Opening struct {
	Spec    Spec
	Machine Machine
}

// OpenAll creates or recovers replicas, so that their elections share journal
// rounds. On return each machine has applied what is known to be committed. With
// an error, it returns the replicas before the one that failed.
func (h *Host) OpenAll(openings []Opening) (replicas []*Replica, err error) {
	closed := h.do(func() {
		for _, opening := range openings {
			var r *Replica
			if r, err = h.open(opening); err != nil {
				return
			}
			replicas = append(replicas, r)
		}
	})
	return replicas, errors.Join(err, closed)
}

// Remove deletes replicas and their files, whether they are open or not.
func (h *Host) Remove(ids []ID) {
	// A closed host keeps them, and the next start removes them again.
	_ = h.do(func() {
		for _, id := range ids {
			if r := h.replicas[id]; r != nil {
				r.halt(ErrNotLeader)
				delete(h.replicas, id)
			}
			h.store.Remove(id)
		}
	})
}

// do runs a task on the loop, and waits for it.
func (h *Host) do(task func()) error {
	done := make(chan struct{})
	select {
	case h.tasks <- func() { task(); close(done) }:
		<-done
		return nil
	case <-h.stopped:
		return ErrClosed
	}
}

func (h *Host) submit(r *Replica, p Proposal) {
	h.mu.Lock()
	if h.closed {
		h.mu.Unlock()
		p.Finish(nil, ErrClosed)
		return
	}
	h.inbox = append(h.inbox, submission{r, p})
	first := len(h.inbox) == 1
	h.mu.Unlock()
	if first {
		select {
		case h.wake <- struct{}{}:
		default:
		}
	}
}
