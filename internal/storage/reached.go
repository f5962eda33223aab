package storage

import "caudal/internal/storage/journal"

// reached paces journal.NoteReached, for which no append waits.
type reached struct {
	// first is the number of the first round since Open. noted counts the rounds since then that are recorded.
	first, noted uint64
	running      bool
}

func (s *Store) noteReached() {
	r := &s.reached
	if r.running || r.noted == s.durable || s.err != nil {
		return
	}
	r.running, r.noted = true, s.durable
	// A busy disk is spared the sync, and gets to it by itself.
	number, idle := r.first+r.noted, !s.unsealed
	s.run(nil, func() error {
		return journal.NoteReached(s.FS, s.path(journalDir), s.seed, number, idle)
	}, func() { r.running = false })
}
