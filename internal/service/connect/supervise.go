package connect

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"caudal/internal/cluster"
)

const (
	// tick is how often a node reads the book while there are connectors.
	tick = 500 * time.Millisecond
	// stopGrace is how long a task that is asked to stop may take to finish its batch and commit.
	stopGrace    = 2 * time.Second
	callPatience = 5 * time.Second
)

// supervise keeps this node's runs in step with the book. It alone writes what they have to say.
func (s *Service) supervise() {
	defer close(s.supervised)
	changed := make(chan struct{}, 1)
	s.cluster.Watch(changed)
	defer s.cluster.Unwatch(changed)
	for s.running.Err() == nil && (!s.isClosing() || len(s.runs) > 0) {
		if s.untold.Swap(false) {
			s.workers.Go(func() {
				if s.wakeOthers(s.running) != nil && sleep(s.running, tick) == nil {
					s.tell()
				}
			})
		}
		if idle := s.step(); idle {
			// A node that was out of reach has missed its calls, and hears of its return here.
			select {
			case <-changed:
			case <-s.woken:
				continue
			}
		}
		select {
		case <-time.After(tick):
		case <-s.woken:
		case <-s.running.Done():
		}
	}
}

// tell has every node read the book.
func (s *Service) tell() {
	s.untold.Store(true)
	s.wake()
}

func (s *Service) step() (idle bool) {
	if _, exists := s.store.book(); !exists {
		return true
	}
	ctx, cancel := context.WithTimeout(s.running, callPatience)
	defer cancel()
	began := time.Now()
	c, err := s.store.fresh(ctx)
	if err != nil {
		s.leadsSince = time.Time{}
		for _, r := range s.runs {
			if s.lease.age() >= orphanTime {
				r.kill()
			}
		}
		return false
	}
	s.review(c)
	s.lease.renew(began)

	e := &edit{catalog: c}
	reported := s.report(e)
	s.schedule(ctx, e)
	claimed := s.claim(e)
	if err := s.store.commit(ctx, e); errors.Is(err, cluster.ErrConflict) {
		s.wake()
		return false
	} else if err != nil {
		s.logger.Debug("cannot store the state of connectors yet", "error", err)
		return false
	}
	for _, done := range reported {
		done()
	}
	for _, task := range claimed {
		s.start(task, e.definitions[task.ref])
	}
	if len(e.changes) > 0 {
		s.tell()
	}
	s.pruneCounts(e.catalog)
	return len(e.definitions)+len(e.slots)+len(s.runs) == 0
}

// review stops the runs that the catalog or the rights no longer allow.
func (s *Service) review(c *catalog) {
	for task, r := range s.runs {
		switch now := c.slots[task]; {
		case now.Claim.Token != r.token:
			r.kill()
		case r.definition == nil:
		case !c.isDue(now), now.Node != s.cluster.Self(), now.Restart, c.definitions[task.ref].Generation != r.definition.Generation:
			r.stop()
		case r.isRevoked():
			// The next run gives the reason, once it is sure of it.
			r.kill()
		}
	}
}

// report writes what the runs have to say, and gives back the claims of those that have ended.
// It returns what is to be done once that is stored.
func (s *Service) report(e *edit) (afterwards []func()) {
	for task, r := range s.runs {
		if e.isFull() {
			break
		}
		ended, now, d := r.hasEnded(), e.slots[task], e.definitions[task.ref]
		retrying, topics := r.news()
		if d != nil && len(topics) > 0 {
			all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.topics[task.ref], topics))))
			e.putTopics(task.ref, all[:min(len(all), maxActiveTopics)])
		}
		afterwards = append(afterwards, func() {
			if r.forget(topics); ended {
				delete(s.runs, task)
			}
		})
		if now.Claim.Token != r.token {
			continue
		}
		if now.Claim.Retrying = retrying; ended {
			if d.has(task.Task) && d.Generation == now.Claim.Generation && !now.Restart {
				now.Failure = r.failure
			}
			now.Claim, now.Unsettled = claim{}, r.unsettled
		}
		e.putSlot(now)
	}
	return afterwards
}

// claim takes the tasks that this node should run now.
func (s *Service) claim(e *edit) (claimed []slot) {
	self := s.cluster.Self()
	for _, task := range slices.SortedFunc(maps.Keys(e.slots), taskRef.compare) {
		now := e.slots[task]
		if s.runs[task] != nil || e.isFull() {
			continue
		}
		if now.Claim.Node == self { // from before this node started, or from a commit whose answer was lost
			now.Claim, now.Unsettled = claim{}, true
			e.putSlot(now)
		}
		switch {
		case now.claimed() || s.isClosing() || s.namespace(task.Owner) == nil:
			continue
		case now.Node == self && e.isDue(now) && !e.awaitsOlder(now):
			now.Claim, now.Restart = claim{Node: self, Token: e.mark(), Generation: e.definitions[task.ref].Generation}, false
		case now.Unsettled && !s.leadsSince.IsZero() && (!e.isDue(now) || !s.cluster.Network().Peer(now.Node).Up):
			now.Claim = claim{Node: self, Token: e.mark()}
		default:
			continue
		}
		e.putSlot(now)
		claimed = append(claimed, now)
	}
	return claimed
}

// awaitsOlder reports whether a task of an earlier configuration still runs, and so may have this one's partitions.
func (c *catalog) awaitsOlder(s slot) bool {
	return slices.ContainsFunc(c.slotsOf(s.ref), func(other slot) bool {
		return other.claimed() && other.Claim.Generation != c.definitions[s.ref].Generation
	})
}

// namespace is nil if it is gone, or if this node has not heard of it yet.
func (s *Service) namespace(id cluster.ID) *cluster.Namespace {
	for n := range s.cluster.View().AllNamespaces() {
		if n.ID == id {
			return n
		}
	}
	return nil
}
