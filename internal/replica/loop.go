package replica

import (
	"time"

	"caudal/internal/storage"
)

// TickInterval is the time between two ticks.
const TickInterval = storage.TickInterval

func (h *Host) run() {
	defer close(h.stopped)
	ticker := time.NewTicker(TickInterval)
	defer ticker.Stop()
	ticking := true
	for {
		// Proposals could only queue behind the round in flight. Taking them all
		// when it ends saves a wake-up and a pass through Raft for each.
		proposed := h.proposed
		if h.store.Writing() && !h.failed {
			proposed = nil
		}
		var work func()
		select {
		case <-proposed:
		case <-h.gathering.timer.C:
		case <-h.posted:
		case work = <-h.store.Finished():
		case <-ticker.C:
			work = h.tick
		case <-h.stop:
			h.shutDown()
			return
		}
		h.turn(time.Now(), work)

		if idle := h.store.Settled() && len(h.awake) == 0 && !h.low; idle && ticking {
			ticker.Stop()
			ticking = false
		} else if !idle && !ticking {
			ticker.Reset(TickInterval)
			ticking = true
		}
	}
}

// Turn lets a simulated host do the work that has arrived.
func (h *Host) Turn(now time.Time) { h.turn(now, nil) }

// Tick is Turn when TickInterval has passed.
func (h *Host) Tick(now time.Time) { h.turn(now, h.tick) }

// Awake counts the replicas that the next tick will visit.
func (h *Host) Awake() (n int) {
	_ = h.do(func() { n = len(h.awake) }) // A closed host has none.
	return n
}

// turn does the work that woke the loop, and all that follows from it.
func (h *Host) turn(now time.Time, work func()) {
	h.now = now
	h.store.SetTime(now)
	// Messages come before a tick, so that a slow turn does not pass for a silent peer.
	h.runTasks()
	if work != nil {
		work()
	}
	for finished := h.store.Finished(); len(finished) > 0; {
		(<-finished)()
	}
	if err := h.store.Err(); err != nil && !h.failed {
		h.fail(err)
	}
	// Acknowledgements go out first, and the proposals that arrive meanwhile still make the next round.
	h.settle()
	if !h.gather() {
		h.takeProposals()
	}
	h.settle()
	h.feed()
	h.settle()
	h.flush()
	h.store.Advance()
	h.publishBacklog()
}

func (h *Host) runTasks() {
	h.mu.Lock()
	tasks := h.tasks
	h.tasks, h.intake.taken = nil, h.intake.posted
	h.mu.Unlock()
	for _, task := range tasks {
		task()
	}
}

func (h *Host) takeProposals() {
	h.mu.Lock()
	h.taken, h.inbox = h.inbox, h.taken[:0]
	drain(h.proposed)
	h.mu.Unlock()
	for _, s := range h.taken {
		s.replica.accept(s.proposal)
	}
	clear(h.taken)
}

// activate queues a replica that may have work for Raft, or from it.
func (h *Host) activate(r *Replica) {
	if !r.active {
		r.active = true
		h.active = append(h.active, r)
	}
}

func (h *Host) settle() {
	for _, r := range h.active {
		r.settle()
		r.active = false
	}
	clear(h.active)
	h.active = h.active[:0]
}

// wake has a replica ticked until it has nothing to wait for.
func (h *Host) wake(r *Replica) {
	if !r.awake {
		r.awake = true
		h.awake = append(h.awake, r)
	}
}

func (h *Host) tick() {
	h.store.Tick()
	if h.low {
		h.checkSpace()
	}
	awake := h.awake
	h.awake = nil
	for _, r := range awake {
		if r.awake = false; !r.halted && r.tick() {
			h.wake(r)
		}
	}
}

// fail answers every proposal, now and later, with err. Readers of a lone voter go on.
func (h *Host) fail(err error) {
	h.failed = true
	h.mu.Lock()
	h.err = err
	h.intake.room.Broadcast()
	h.mu.Unlock()
	h.each(func(r *Replica) {
		if r.refuse(err); !r.alone.Load() {
			r.resign(err)
		}
	})
}

func (h *Host) shutDown() {
	h.runTasks()
	h.each(func(r *Replica) {
		r.refuse(ErrClosed)
		r.halt(ErrClosed)
	})
	h.takeProposals()
	h.flush()
	h.closeErr = h.store.Close()
}
