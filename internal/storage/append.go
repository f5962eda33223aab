package storage

import (
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage/segment"
)

// appends is a log's queue of writes that are not durable yet. They finish in order.
type appends struct {
	writes []write
	// journalled counts the leading writes whose records are in a round.
	journalled int
	// entries are those of all the writes, in order.
	entries []entry
	// journalledEntries counts the entries of the journalled writes.
	journalledEntries int

	// placing means that batches are being synced in place. Later writes wait, and then go together.
	placing bool
	// truncatedIn is the round that records the last truncation.
	truncatedIn uint64
	// listedIn is the last round that lists the log.
	listedIn uint64
	// term and vote are the newest ones queued.
	term, vote uint64
}

type write struct {
	entries   int
	hard      raftpb.HardState
	responses []raftpb.Message
	mustSync  bool
	// install replaces the log. It waits for the writes before it, and those after it wait for it.
	install *Rebuild
	// round is the one that the write waits for, or 0.
	round uint64
}

// Append stores the entries and hard state of a MsgStorageAppend, and later
// hands its responses to the owner, perhaps before it returns. The entries'
// data is borrowed until they are applied. A snapshot is that of the log's complete Rebuild.
func (l *Log) Append(m *raftpb.Message) {
	a := &l.appends
	if m.Snapshot != nil {
		hard := raftpb.HardState{Term: m.Term, Vote: m.Vote, Commit: m.Snapshot.Metadata.Index}
		a.writes, l.rebuild = append(a.writes, write{install: l.rebuild, hard: hard, mustSync: true}), nil
	}
	w := write{
		entries: len(m.Entries), responses: m.Responses, mustSync: len(m.Entries) > 0,
		hard: raftpb.HardState{Term: m.Term, Vote: m.Vote, Commit: m.Commit},
	}
	// A commit index alone is only a hint for recovery, and rides along with a later round.
	if !raft.IsEmptyHardState(w.hard) && (m.Term != a.term || m.Vote != a.vote) {
		a.term, a.vote, w.mustSync = m.Term, m.Vote, true
	}
	for _, e := range m.Entries {
		a.entries = append(a.entries, entry{Entry: e})
		l.store.queuedBytes += int64(len(e.Data))
	}
	a.writes = append(a.writes, w)
	l.stage()
}

// stage places the batches of all waiting writes, and sends them on their way.
func (l *Log) stage() {
	a, s := &l.appends, l.store
	if a.placing || a.journalled == len(a.writes) || s.err != nil {
		return
	}
	writes, count := a.nextRun()
	if writes == 0 {
		return
	}
	entries := a.entries[a.journalledEntries:][:count]
	how := l.choosePlacement(entries)
	for i := range entries {
		e := &entries[i]
		if l.segments.Truncate(e.Index) {
			a.truncatedIn = s.started + 1
		}
		if batch, _ := Payload(e.Entry); batch != nil {
			e.how = l.segments.Stage(e.Index, batch, how, s.now)
		}
	}
	if how != segment.InPlace {
		l.journal(writes)
		return
	}
	a.placing = true
	s.await()
	segments := l.segments
	s.run(s.inPlace, func() error {
		defer s.noteSync(time.Now())
		return segments.SyncStaged()
	}, func() {
		a.placing = false
		s.arrive()
		if !l.removed {
			l.journal(writes)
			l.stage()
		}
	})
}

// nextRun counts the waiting writes that may go together, and their entries.
func (a *appends) nextRun() (writes, entries int) {
	if a.writes[0].install != nil {
		return 1 - min(a.journalled, 1), 0
	}
	for _, w := range a.writes[a.journalled:] {
		if w.install != nil {
			break
		}
		writes, entries = writes+1, entries+w.entries
	}
	return writes, entries
}

// dropWrites forgets the writes of a removed log. A batch that was on its way
// in place may never get there, so the journal must not name it.
func (l *Log) dropWrites() {
	for _, e := range l.appends.entries {
		l.store.queuedBytes -= int64(len(e.Data))
	}
	for _, w := range l.appends.writes {
		if w.install != nil {
			l.store.retire(w.install.segments)
		}
	}
	l.appends = appends{}
}

func (l *Log) choosePlacement(entries []entry) segment.Placement {
	a := &l.appends
	last, size := l.lastIndex(), 0
	if a.journalledEntries > 0 {
		last = a.entries[a.journalledEntries-1].Index
	}
	for _, e := range entries {
		if e.Index <= last {
			return 0 // A truncation is journalled before the bytes that it frees are overwritten.
		}
		batch, _ := Payload(e.Entry)
		last, size = e.Index, size+len(batch)
	}
	if size < l.store.InPlaceBytes || a.truncatedIn > l.store.durable {
		return 0
	}
	return segment.InPlace
}

// journal puts the records of n more writes into the next round.
func (l *Log) journal(n int) {
	a, s := &l.appends, l.store
	for end := a.journalled + n; a.journalled < end; a.journalled++ {
		w := &a.writes[a.journalled]
		if w.install != nil {
			s.next.records = appendInstall(s.next.records, w.install)
		}
		for _, e := range a.entries[a.journalledEntries:][:w.entries] {
			s.next.records = appendEntry(s.next.records, l.id, e)
		}
		a.journalledEntries += w.entries
		if !raft.IsEmptyHardState(w.hard) {
			s.next.records = appendHardState(s.next.records, l.id, w.hard)
		}
		if w.mustSync {
			w.round = s.started + 1
			if a.listedIn != w.round {
				a.listedIn = w.round
				s.next.logs, s.next.due = append(s.next.logs, l), true
			}
		}
	}
	l.deliver()
}

// deliver finishes the leading writes that are durable.
func (l *Log) deliver() {
	a := &l.appends
	for a.journalled > 0 && a.writes[0].round <= l.store.durable {
		w := a.writes[0]
		for _, e := range a.entries[:w.entries] {
			l.extendTail(e)
			l.store.queuedBytes -= int64(len(e.Data))
		}
		if w.install != nil {
			l.install(w.install)
		}
		if !raft.IsEmptyHardState(w.hard) {
			l.setHardState(w.hard)
		}
		a.writes, a.journalled = popFront(a.writes, 1), a.journalled-1
		a.entries, a.journalledEntries = popFront(a.entries, w.entries), a.journalledEntries-w.entries
		l.changed()
		if l.owner != nil && len(w.responses) > 0 {
			l.owner.Stored(w.responses)
		}
	}
	if a.journalled == 0 {
		// Writes may have waited for an install, or it for them.
		l.stage()
	}
}
