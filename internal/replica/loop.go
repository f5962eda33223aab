package replica

import (
	"time"

	"caudal/internal/storage"
)

func (h *Host) run() {
	defer close(h.stopped)
	ticker := time.NewTicker(storage.TickInterval)
	defer ticker.Stop()
	ticking := true
	for {
		// Proposals could only queue behind the round in flight. Taking them all
		// when it ends saves a wake-up and a pass through Raft for each.
		wake := h.wake
		if h.store.Writing() && !h.failed {
			wake = nil
		}
		var work func()
		select {
		case <-wake:
		case work = <-h.store.Finished():
		case work = <-h.tasks:
		case <-ticker.C:
			work = h.store.Tick
		case <-h.stop:
			h.shutDown()
			return
		}
		h.turn(time.Now(), work)

		if settled := h.store.Settled(); settled && ticking {
			ticker.Stop()
			ticking = false
		} else if !settled && !ticking {
			ticker.Reset(storage.TickInterval)
			ticking = true
		}
	}
}

// turn does the work that woke the loop, and all that follows from it.
func (h *Host) turn(now time.Time, work func()) {
	h.now = now
	h.store.SetTime(now)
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
	h.takeProposals()
	h.settle()
	h.store.Advance()
}

func (h *Host) takeProposals() {
	h.mu.Lock()
	h.taken, h.inbox = h.inbox, h.taken[:0]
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

// fail answers every proposal, now and later, with err. Readers go on.
func (h *Host) fail(err error) {
	h.failed = true
	h.mu.Lock()
	h.err = err
	h.mu.Unlock()
	for _, r := range h.replicas {
		r.refuse(err)
	}
}

func (h *Host) shutDown() {
	for _, r := range h.replicas {
		r.halt(ErrClosed)
	}
	h.takeProposals()
	h.closeErr = h.store.Close()
}
