package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage/journal"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

// Open recovers the store in a folder, or makes one there.
func Open(options Options) (*Store, error) {
	s := newStore(options)
	names, err := s.FS.List(s.path(logsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := s.formatIfNew(len(names) > 0); err != nil {
		return nil, err
	}
	// After a kill, the checkpoint's name may be in the page cache alone, and the
	// journal must not be reused on the strength of that.
	if err := s.FS.SyncDir(s.Dir); err != nil {
		return nil, err
	}
	found, err := s.recover()
	if err != nil {
		return nil, markDamage(err)
	}
	if found.Torn {
		s.Logger.Warn("trimmed a torn write, which was never acknowledged, from the end of the journal", "round", found.Next.Number)
	}
	if err := s.mendCheckpoint(found); err != nil {
		return nil, err
	}
	if s.journal, err = journal.Open(s.FS, s.path(journalDir), s.seed, found.Replayed); err != nil {
		return nil, err
	}
	s.reached.first = s.journal.Next().Number
	if err := s.removeOrphans(names); err != nil {
		return nil, errors.Join(err, s.journal.Close())
	}
	s.checkpoints.dirty = found.Rounds > 0
	return s, nil
}

func newStore(options Options) *Store {
	options.InPlaceBytes = cmp.Or(options.InPlaceBytes, defaultInPlaceBytes)
	return &Store{
		Options:  options,
		logs:     map[ReplicaID]*Log{},
		now:      time.Now(),
		finished: make(chan func(), parallelInPlace),
		inPlace:  make(chan struct{}, parallelInPlace),
		flushes:  make(chan struct{}, parallelFlushes),
		next:     round{records: journal.NewRound(nil)},
	}
}

// formatIfNew writes the checkpoint last, so that a crash leaves a folder that is still new.
func (s *Store) formatIfNew(hasLogs bool) error {
	name := s.path(checkpointFile)
	for _, either := range []string{name, s.path(journalDir, checkpointFile)} {
		if file, err := s.FS.Open(either); err == nil {
			return file.Close()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if hasLogs {
		return damaged{fmt.Errorf("%s is missing, but %s holds data", name, s.path(logsDir))}
	}
	if err := journal.Create(s.FS, s.path(journalDir)); err != nil {
		return markDamage(fmt.Errorf("%s is missing: %w", name, err))
	}
	if err := errors.Join(s.FS.MkdirAll(s.path(logsDir)), s.FS.SyncDir(s.Dir)); err != nil {
		return err
	}
	// A parent that the node may not read is one in which it did not make the folder.
	if err := s.FS.SyncDir(filepath.Dir(s.Dir)); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return vfs.WriteAtomic(s.FS, name, encodeCheckpoint(journal.NewSeed(), journal.Position{}, nil))
}

// recovered is what recover has read.
type recovered struct {
	journal.Replayed
	checkpoint []byte
	// harm is why that is the spare, or nil.
	harm error
}

// recover reads the checkpoint and the journal, and changes no file.
func (s *Store) recover() (found recovered, err error) {
	if found.checkpoint, found.harm, err = s.readCheckpoint(); err != nil {
		return found, err
	}
	position, err := s.decodeCheckpoint(found.checkpoint)
	if err != nil {
		return found, fmt.Errorf("read %s: %w", s.path(checkpointFile), err)
	}
	s.checkpoints.generation = position.Generation
	if found.Replayed, err = journal.Replay(s.FS, s.path(journalDir), s.seed, position, s.replayRound); errors.Is(markDamage(err), ErrDamaged) {
		return found, journalDamaged{err}
	} else if err != nil {
		return found, err
	}
	for _, l := range s.logs {
		l.appends.term, l.appends.vote = l.hard.Term, l.hard.Vote
		l.commitIfAlone()
		if err := l.loadTail(); err != nil {
			return found, err
		}
	}
	return found, nil
}

// commitIfAlone uses that nobody can overrule a lone voter, up to a change of members.
func (l *Log) commitIfAlone() {
	if len(l.members.Voters) != 1 || l.members.Voters[0] != uint64(l.id) || len(l.members.VotersOutgoing) > 0 {
		return
	}
	for _, e := range l.tail {
		if e.Type != raftpb.EntryNormal {
			return
		}
		l.hard.Commit = max(l.hard.Commit, e.Index)
	}
}

// loadTail reads back the batches that went in place and that Raft will ask for.
func (l *Log) loadTail() (err error) {
	recovered := true
	for i := range l.tail {
		e := &l.tail[i]
		if recovered = recovered && l.isRecovered(e.Entry); !recovered && e.how&segment.InPlace != 0 {
			if e.Data, err = l.segments.ReadStaged(e.Index, e.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeOrphans finishes the removals, and undoes the rebuilds, that a crash interrupted.
func (s *Store) removeOrphans(folders []string) error {
	known := map[string]bool{}
	for _, l := range s.logs {
		known[l.segments.Dir()] = true
	}
	for _, segments := range s.checkpoints.retired {
		known[segments.Dir()] = true
	}
	for _, name := range folders {
		if dir := s.path(logsDir, name); strings.Trim(name, "0123456789.") == "" && !known[dir] {
			if err := s.FS.RemoveAll(dir); err != nil {
				return err
			}
		}
	}
	return nil
}
