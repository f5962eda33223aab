package replica

import (
	"iter"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3/raftpb"
)

// Leadership is what a group's leader has announced, once it served.
type Leadership struct {
	// Term is the leader epoch. It stays when the leader is lost.
	Term uint64
	// Leader is 0 if none is known, or if its node is down.
	Leader ID
	// InSync has the voters that keep up, the leader first. It must not be changed.
	InSync []ID
	// Settled is the version of the plan that the members have reached.
	Settled uint64
}

func (l Leadership) equal(m Leadership) bool {
	return l.Term == m.Term && l.Leader == m.Leader && l.Settled == m.Settled && slices.Equal(l.InSync, m.InSync)
}

// directory knows the leaders of all groups, on any node. Only the loop writes to it.
type directory struct {
	mu       sync.RWMutex
	groups   map[uint64]Leadership
	watchers []chan<- struct{}

	changed bool
	// news are this turn's announcements of this node's leaders.
	news []byte
}

// Leadership is cheap enough to call for every request.
func (h *Host) Leadership(group uint64) Leadership {
	h.directory.mu.RLock()
	defer h.directory.mu.RUnlock()
	return h.directory.groups[group]
}

// Watch signals c, without blocking, after any group's Leadership has changed.
func (h *Host) Watch(c chan<- struct{}) {
	h.directory.mu.Lock()
	defer h.directory.mu.Unlock()
	h.directory.watchers = append(h.directory.watchers, c)
}

// Unwatch undoes Watch.
func (h *Host) Unwatch(c chan<- struct{}) {
	h.directory.mu.Lock()
	defer h.directory.mu.Unlock()
	h.directory.watchers = slices.DeleteFunc(h.directory.watchers, func(w chan<- struct{}) bool { return w == c })
}

// record keeps the highest term. A leadership without an in-sync set is that of a deleted group.
func (d *directory) record(group uint64, news Leadership) {
	known := d.groups[group]
	news.Settled = max(news.Settled, known.Settled)
	if news.Term < known.Term || news.equal(known) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.groups[group], d.changed = news, true; len(news.InSync) == 0 {
		delete(d.groups, group)
	}
}

// depose forgets the leaders on a node, but for those of some groups.
func (d *directory) depose(node int32, except map[uint64]bool) {
	for group, known := range d.groups {
		if known.Leader != 0 && known.Leader.Node() == node && !except[group] {
			known.Leader = 0
			d.record(group, known)
		}
	}
}

func (h *Host) announce(group uint64, news Leadership) {
	h.directory.record(group, news)
	if len(h.peerList) > 0 {
		h.directory.news = appendLeadership(h.directory.news, group, news)
	}
}

// forgetGroup keeps deleted groups from piling up. A group whose last leader is
// removed, and which lives on, is announced again by its next.
func (h *Host) forgetGroup(r *Replica) {
	if known := h.Leadership(r.group); known.Leader == 0 && len(known.InSync) > 0 && known.InSync[0] == r.id {
		h.announce(r.group, Leadership{Term: known.Term})
	}
}

func (h *Host) flushAnnouncements() {
	d := &h.directory
	if len(d.news) > 0 {
		for _, p := range h.peerList {
			h.send(p, &raftpb.Message{Type: msgAnnounce, Context: d.news})
		}
		d.news = nil
	}
	if d.changed {
		d.changed = false
		d.mu.RLock()
		defer d.mu.RUnlock()
		for _, c := range d.watchers {
			signal(c)
		}
	}
}

func (h *Host) announceAll(p *peer, kind raftpb.MessageType) {
	// Older news must not follow the whole truth.
	h.flushAnnouncements()
	var all []byte
	for _, r := range h.replicas {
		if r.lead != nil && r.lead.announced.Leader != 0 {
			all = appendLeadership(all, r.group, r.lead.announced)
		}
	}
	h.send(p, &raftpb.Message{Type: kind, Context: all})
	h.tellSpace(p)
}

func (h *Host) takeAnnouncements(p *peer, m *raftpb.Message) {
	named := map[uint64]bool{}
	for group, news := range leaderships(m.Context) {
		named[group] = true
		h.directory.record(group, news)
	}
	if m.Type != msgAnnounce {
		h.directory.depose(p.node, named)
	}
	if m.Type == msgHello {
		// The other node may have lost, or dropped, what this one sent before.
		h.announceAll(p, msgAnnounceAll)
		h.reconsider(p.node)
	}
}

func appendLeadership(dst []byte, group uint64, l Leadership) []byte {
	for _, n := range []uint64{group, l.Term, uint64(l.Leader), l.Settled, uint64(len(l.InSync))} {
		dst = kbin.AppendVarlong(dst, int64(n))
	}
	for _, id := range l.InSync {
		dst = kbin.AppendVarlong(dst, int64(id))
	}
	return dst
}

// leaderships undoes appendLeadership, as far as they are whole.
func leaderships(encoded []byte) iter.Seq2[uint64, Leadership] {
	return func(yield func(uint64, Leadership) bool) {
		for r := (kbin.Reader{Src: encoded}); len(r.Src) > 0; {
			group := uint64(r.Varlong())
			l := Leadership{Term: uint64(r.Varlong()), Leader: ID(r.Varlong()), Settled: uint64(r.Varlong())}
			for n := r.Varlong(); n > 0 && r.Ok(); n-- {
				l.InSync = append(l.InSync, ID(r.Varlong()))
			}
			if !r.Ok() || !yield(group, l) {
				return
			}
		}
	}
}
