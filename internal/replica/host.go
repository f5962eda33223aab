// Package replica runs many Raft groups on one goroutine.
//
// A Host owns the store and every group's RawNode and Machine. Other goroutines
// only send it work. Each turn of its loop takes all the work that has arrived,
// so proposals to one group become one Raft message, the appends of all groups
// share a journal round, and the messages for one node share a write.
//
// Raft is never ticked. Followers have no timers: they look for a new leader
// when the network says that their leader's node is down. A leader is awake
// only while a follower is behind. So a group that has no work is never visited.
package replica

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"caudal/internal/storage"
)

// Why a request can fail without fault of its own.
var (
	// ErrNotLeader itself means that nothing was proposed.
	ErrNotLeader = errors.New("this node does not lead the partition")
	// ErrLeadershipLost, like ErrClosed, may leave a proposal committed.
	ErrLeadershipLost = fmt.Errorf("%w any more", ErrNotLeader)
	ErrNoLeader       = fmt.Errorf("%w, and no leader answers", ErrNotLeader)
	ErrClosed         = errors.New("the node is shutting down")

	ErrNotEnoughReplicas            = errors.New("fewer replicas are in sync than min.insync.replicas")
	ErrNotEnoughReplicasAfterAppend = errors.New("the write reached fewer replicas than min.insync.replicas")
	ErrNotInSync                    = errors.New("the preferred leader is not in sync")
)

// DefaultRebuildRate is Options.RebuildRate unless that is set.
const DefaultRebuildRate = 64 << 20

// A disk that finishes no write for this long counts as failed, so that other nodes take over.
const stallLimit = 10 * time.Second

// Options configure a host.
type Options struct {
	Logger *slog.Logger
	// RebuildRate bounds the bytes per second that replicas which are out of sync
	// get from this node, on top of what they need to keep pace with new events.
	RebuildRate int64
	// Broken is told of a replica that is damaged, or has forgotten entries, and
	// needs a successor with a new id. It must not block.
	Broken func(ID, error)
	// Seed makes a host for a simulation, which has no goroutine and calls Turn and Tick itself.
	Seed uint64
}

// Host runs a node's replicas.
type Host struct {
	options   Options
	directory directory

	// The inbox has no bound of its own: each proposal holds memory that its sender has budgeted.
	mu    sync.Mutex
	inbox []submission
	// wakeAt is the length of the inbox that wakes the loop.
	wakeAt int
	tasks  []func()
	intake intake
	closed bool
	err    error
	// busySince is when the disk last finished a write, if appends wait for it.
	busySince time.Time

	proposed, posted chan struct{}
	stop, stopped    chan struct{}
	closeErr         error

	// The rest belongs to the loop.
	store    *storage.Store
	network  Network
	peers    map[int32]*peer
	peerList []*peer
	replicas map[ID]*Replica
	// Active replicas have work in this turn, and awake ones at the next tick.
	active, awake []*Replica
	taken         []submission
	feeder        feeder
	gathering     gathering
	random        *rand.Rand
	// reads numbers the ReadIndex requests. It starts anywhere, since answers can outlive a restart.
	reads    uint64
	now      time.Time
	failed   bool
	draining bool
	// low means that the peers have been told that the disk is nearly full.
	low bool
}

type submission struct {
	replica  *Replica
	proposal Proposal
}

// NewHost starts a host, which owns the store from here on.
func NewHost(store *storage.Store, options Options) *Host {
	options.RebuildRate = cmp.Or(options.RebuildRate, DefaultRebuildRate)
	h := &Host{
		options: options, store: store, replicas: map[ID]*Replica{}, peers: map[int32]*peer{},
		directory: directory{groups: map[uint64]Leadership{}},
		random:    rand.New(rand.NewPCG(cmp.Or(options.Seed, rand.Uint64()), 0)),
		proposed:  make(chan struct{}, 1), posted: make(chan struct{}, 1),
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	h.intake.room.L = &h.mu
	h.reads = h.random.Uint64() >> 1
	if h.wakeAt = 1; !h.simulated() {
		h.gathering.timer = time.NewTimer(0)
		go h.run()
	}
	return h
}

func (h *Host) simulated() bool { return h.options.Seed != 0 }

// Close fails the proposals that still wait, and closes the store.
func (h *Host) Close() error {
	h.mu.Lock()
	if !h.closed {
		h.closed = true
		h.intake.room.Broadcast()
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

// Health is Err, and also an error while the disk does not answer.
func (h *Host) Health(now time.Time) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err == nil && !h.busySince.IsZero() && now.Sub(h.busySince) > stallLimit {
		return fmt.Errorf("the disk has not finished a write in %s", stallLimit)
	}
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
				r.resign(ErrNotLeader)
				h.forgetGroup(r)
				delete(h.replicas, id)
			}
			h.store.Remove(id)
		}
	})
}

// each visits the replicas that have not halted, in an order that a seed replays.
func (h *Host) each(visit func(*Replica)) {
	for _, id := range slices.Sorted(maps.Keys(h.replicas)) {
		if r := h.replicas[id]; !r.halted {
			visit(r)
		}
	}
}

// do runs a task on the loop, and waits for it.
func (h *Host) do(task func()) error {
	if h.simulated() {
		task()
		return nil
	}
	done := make(chan struct{})
	if !h.post(func() { task(); close(done) }) {
		return ErrClosed
	}
	<-done
	return nil
}

// post queues a task for the loop, and reports whether it will run.
func (h *Host) post(task func()) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.postLocked(task)
}

func (h *Host) postLocked(task func()) bool {
	if h.closed {
		return false
	}
	if h.tasks = append(h.tasks, task); len(h.tasks) == 1 {
		signal(h.posted)
	}
	return true
}

func (h *Host) submit(r *Replica, p Proposal) {
	h.mu.Lock()
	if h.closed {
		h.mu.Unlock()
		p.Finish(nil, ErrClosed)
		return
	}
	h.inbox = append(h.inbox, submission{r, p})
	if len(h.inbox) == h.wakeAt {
		signal(h.proposed)
	}
	h.mu.Unlock()
}

func drain(c <-chan struct{}) {
	select {
	case <-c:
	default:
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
