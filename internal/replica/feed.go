package replica

import (
	"errors"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"caudal/internal/record"
	"caudal/internal/storage"
	"caudal/internal/storage/segment"
)

const (
	parallelLoads = 4
	// An image pins its log, so one that makes no progress is dropped.
	imageLifetime = 30 * time.Second
)

// raftLog is the log as Raft sees it. Raft reads on the host's goroutine, so it
// gets only what is in memory. What it misses is loaded in the background, and
// offered while Raft is made to ask again.
type raftLog struct {
	*storage.Log
	replica *Replica
}

type offer struct {
	entries []raftpb.Entry
	image   *storage.Image
}

func (l raftLog) Entries(low, high, maxSize uint64) ([]raftpb.Entry, error) {
	lead := l.replica.lead
	if lead != nil && len(lead.offer.entries) > 0 && lead.offer.entries[0].Index == low {
		return lead.offer.entries, nil
	}
	entries, err := l.Log.Entries(low, high, maxSize)
	if lead != nil && errors.Is(err, raft.ErrCompacted) {
		lead.lagging = true
	}
	return entries, err
}

func (l raftLog) Snapshot() (raftpb.Snapshot, error) {
	if lead := l.replica.lead; lead != nil && lead.offer.image != nil {
		return lead.offer.image.Snapshot(), nil
	} else if lead != nil {
		lead.lagging = true
	}
	return raftpb.Snapshot{}, raft.ErrSnapshotTemporarilyUnavailable
}

// feeder paces the loads of a whole node.
type feeder struct {
	loading  int
	tokens   int64
	refilled time.Time
	turn     int
}

type laggard struct {
	replica  *Replica
	lead     *lead
	follower *follower
}

func (g laggard) stands() bool {
	return g.replica.lead == g.lead && g.lead.follower(g.follower.id) == g.follower && g.replica.reachable(g.follower)
}

// needs returns the applied entry that Raft would send a follower next, or 0.
func (r *Replica) needs(f *follower) (index uint64) {
	r.node.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if ID(id) == f.id && p.Next <= r.log.Applied() && !p.IsPaused() {
			index = p.Next
		}
	})
	return index
}

// findLaggards queues the followers that wait for old entries. The others come
// back here through raftLog, when their next answer makes Raft ask.
func (r *Replica) findLaggards() {
	r.lead.lagging = false
	for _, f := range r.lead.followers {
		if f.heard && !f.feeding && r.reachable(f) && r.needs(f) > 0 {
			r.enqueue(f)
		}
	}
}

func (r *Replica) enqueue(f *follower) {
	p, g := r.host.peers[f.id.Node()], laggard{r, r.lead, f}
	if f.feeding = true; f.inSync || r.essential || r.lead.appended-f.paid >= messageBytes {
		p.urgent = append(p.urgent, g)
	} else {
		p.paced = append(p.paced, g)
	}
	r.host.wake(r)
}

// feed starts the loads that there is room for, taking the peers in turn.
func (h *Host) feed() {
	fd, rate := &h.feeder, h.options.RebuildRate
	for idle := 0; idle < len(h.peerList) && fd.loading < parallelLoads; {
		fd.turn = (fd.turn + 1) % len(h.peerList)
		p := h.peerList[fd.turn]
		queue := &p.urgent
		if len(p.urgent) == 0 && len(p.paced) > 0 {
			earned := float64(rate) * min(h.now.Sub(fd.refilled), time.Minute).Seconds()
			// Unused tokens last a little longer than a tick, which may be all that wakes the loop.
			if fd.tokens, fd.refilled = min(fd.tokens+int64(earned), rate/4+1), h.now; fd.tokens > 0 {
				queue = &p.paced
			}
		}
		if len(*queue) == 0 || h.congested(p.node, feedLimit) {
			idle++
			continue
		}
		g := (*queue)[0]
		(*queue)[0], *queue, idle = laggard{}, (*queue)[1:], 0
		g.follower.feeding = g.stands() && g.replica.load(g)
	}
}

// load reports whether it has started a read.
func (r *Replica) load(g laggard) bool {
	f, fd := g.follower, &r.host.feeder
	size := int(min(messageBytes, r.host.options.RebuildRate/4+1))
	if pull := f.pull; pull != nil {
		f.pull = nil
		r.log.LoadBatches(f.image, record.Offset(pull.Commit), size, func(chunk []byte, err error) {
			if r.loaded(g, len(chunk), err) {
				pull.Type, pull.To, pull.Context = msgChunk, uint64(f.id), chunk
				f.sentBytes += int64(len(chunk))
				r.send(pull)
			}
		})
	} else if next := r.needs(f); next == 0 {
		return false
	} else if _, err := r.log.Term(next - 1); err != nil {
		r.dropImage(f)
		r.log.Pin()
		f.image, f.askedAt, f.sentBytes = r.log.Image(), r.host.now, 0
		r.offer(f, offer{image: f.image})
		return false
	} else {
		r.log.LoadEntries(next, size, func(entries []raftpb.Entry, err error) {
			bytes := 0
			for _, e := range entries {
				bytes += len(e.Data)
			}
			if r.loaded(g, bytes, err) {
				r.offer(f, offer{entries: entries})
			}
		})
	}
	fd.loading++
	return true
}

// loaded pays for a read, and reports whether its follower should get it.
func (r *Replica) loaded(g laggard, bytes int, err error) bool {
	f, fd := g.follower, &r.host.feeder
	fd.loading--
	f.feeding, f.askedAt = false, r.host.now
	if !f.inSync && !r.essential {
		// New events earn a follower as many old ones, or it might never catch up.
		earned := min(int64(bytes), g.lead.appended-f.paid)
		f.paid += earned
		fd.tokens -= int64(bytes) - earned
	}
	if damage := new(*segment.DamageError); errors.As(err, damage) {
		r.markDamaged(err)
	} else if err != nil && g.stands() {
		r.host.options.Logger.Warn("cannot read entries for a follower; will try again", "replica", r.id, "error", err)
	}
	return err == nil && g.stands()
}

// offer has Raft ask again, as it does when a follower answers a heartbeat.
func (r *Replica) offer(f *follower, o offer) {
	l := r.lead
	l.offer = o
	r.step(raftpb.Message{Type: raftpb.MsgHeartbeatResp, From: uint64(f.id), Term: l.term})
	l.offer, l.lagging = offer{}, true
}

// pulled queues a follower's request for a part of its image.
func (r *Replica) pulled(m *raftpb.Message) {
	l := r.lead
	if l == nil || m.Term != l.term {
		return
	}
	if f := l.follower(ID(m.From)); f != nil && f.image != nil && f.image.Index == m.Index && f.image.Cleaning.Rewrites == m.LogTerm {
		if f.pull, f.askedAt = m, r.host.now; !f.feeding {
			r.enqueue(f)
		}
	}
}

// dropImage unpins the log, and lets Raft start over if the follower still lacks the image.
func (r *Replica) dropImage(f *follower) {
	if f.image != nil {
		f.image, f.pull = nil, nil
		r.log.Unpin()
		r.node.ReportSnapshot(uint64(f.id), raft.SnapshotFailure)
	}
}
