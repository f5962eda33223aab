// Package storage keeps the Raft logs of all of a node's replicas on one disk.
//
// Appends of all replicas share the rounds of one journal, and are durable when
// their round is. Batches also go to their replica's segments: small ones later
// and many at a time, large ones at once, with only their header in the journal.
// A checkpoint syncs the segments and records every replica's state, after which
// the journal before it is reused. Open reads the checkpoint and replays the
// journal after it; it reads no segment that the checkpoint covers.
//
// One goroutine, the owner, makes every call on a Store and its Logs. No call
// but Open and Close waits for the disk: I/O runs as jobs, and the owner runs
// what arrives on Finished, then calls Advance. After a failed write or sync,
// nothing more becomes durable and Err says why.
package storage

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage/journal"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

// Names in the data folder.
const (
	checkpointFile = "checkpoint"
	journalDir     = "journal"
	logsDir        = "logs"
)

// TickInterval is how often the owner calls Tick while Settled is false.
const TickInterval = 200 * time.Millisecond

const (
	// An idle node gives back its buffers after this many ticks.
	idleCheckpointTicks = 25
	// Batches written in place hardly fill the journal, so its age bounds replay too.
	maxCheckpointTicks = 150

	// The journal's files are never larger, however much memory there is, since a
	// start after a crash reads them.
	maxJournalFile = 64 << 20

	defaultInPlaceBytes = 128 << 10
	// A segment that has collected this much is synced without waiting for a checkpoint.
	flushBytes = 256 << 10

	parallelInPlace = 32
	parallelFlushes = 4
)

// ErrFailed wraps the failed write or sync that stopped all writes.
var ErrFailed = errors.New("storage has failed, and takes no writes until the node restarts")

// Options configure Open.
type Options struct {
	FS vfs.FS
	// Dir exists, and the caller has locked it.
	Dir string
	// Memory bounds the batches that are in the journal and not yet in their segments.
	Memory int64
	// InPlaceBytes is how much one replica must append at once to bypass the journal. 0 is the default.
	InPlaceBytes int
	// ManyLogs is the number of logs from which a hurried checkpoint syncs the whole disk. 0 is the default.
	ManyLogs int
	Logger   *slog.Logger
	// Schedule, if set, takes the jobs that would get a goroutine. A simulation runs them one at a time.
	Schedule func(job func())
}

// Store is a node's journal, checkpoint and logs.
type Store struct {
	Options
	// Synced, if set, is told on any goroutine how long each write that appends wait for took.
	Synced atomic.Pointer[func(time.Duration)]

	seed    journal.Seed
	journal *journal.Journal
	logs    map[ReplicaID]*Log
	err     error
	now     time.Time
	space   space
	// lastFolder numbers the newest folder of a rebuild.
	lastFolder uint64
	// queuedBytes are the batches that wait to be durable.
	queuedBytes int64
	// awaited counts the jobs that appends wait for. None has ended since movedAt.
	awaited int
	movedAt time.Time

	jobs             int
	finished         chan func()
	inPlace, flushes chan struct{}

	// next collects records while the round before it is written.
	next, spare round
	writing     bool
	// Rounds count from 1 since Open. The one in next is started+1.
	started, durable uint64

	unsealed   bool
	quietTicks int

	checkpoints checkpoints
	reached     reached
}

type round struct {
	records []byte
	// logs have appends that wait for the round.
	logs []*Log
	// due means that something waits for the round.
	due bool
}

func (s *Store) path(names ...string) string {
	return filepath.Join(append([]string{s.Dir}, names...)...)
}

// openSegments returns the segments in a replica's first folder, 0, or in that of a rebuild.
func (s *Store) openSegments(id ReplicaID, folder uint64, state segment.State) *segment.Log {
	name := strconv.FormatUint(uint64(id), 10)
	if folder > 0 {
		name += "." + strconv.FormatUint(folder, 10)
	}
	return segment.Open(s.FS, s.path(logsDir, name), uint64(id), state)
}

// Err is nil until a write or sync fails.
func (s *Store) Err() error { return s.err }

func (s *Store) fail(err error) {
	if s.err == nil {
		s.err = fmt.Errorf("%w: %w", ErrFailed, err)
		s.Logger.Error("writes have stopped; reads go on", "error", err)
	}
}

// Log returns a replica's log, or nil.
func (s *Store) Log(id ReplicaID) *Log { return s.logs[id] }

// Create adds an empty log. It is durable no later than its first append.
func (s *Store) Create(id ReplicaID, group uint64, founders raftpb.ConfState) *Log {
	l := s.addLog(id, group, Members{ConfState: founders}, 0, segment.State{})
	s.next.records = appendCreate(s.next.records, l)
	return l
}

func (s *Store) addLog(id ReplicaID, group uint64, members Members, folder uint64, state segment.State) *Log {
	l := &Log{
		store: s, id: id, group: group, members: members,
		folder: folder, segments: s.openSegments(id, folder, state),
		untidy: true,
	}
	s.logs[id] = l
	return l
}

// Remove deletes a log. A crash before the next checkpoint brings it back.
func (s *Store) Remove(id ReplicaID) {
	l := s.logs[id]
	if l == nil {
		return
	}
	delete(s.logs, id)
	l.owner, l.removed = nil, true
	l.AbandonRebuild()
	l.dropWrites()
	s.retire(l.segments)
}

// retire deletes segments once a checkpoint without them is durable.
func (s *Store) retire(segments *segment.Log) {
	segments.Close()
	s.checkpoints.retired = append(s.checkpoints.retired, segments)
	s.checkpoints.dirty, s.checkpoints.soon = true, true
}

// Finished delivers the part of each job that the owner must run.
func (s *Store) Finished() <-chan func() { return s.finished }

// Writing reports whether a round is in flight, so that appends would only queue.
func (s *Store) Writing() bool { return s.writing }

// Due reports whether something waits for the next round.
func (s *Store) Due() bool { return s.next.due }

// Backlog returns the bytes of the entries that are not durable yet, and since
// when the disk has kept appends waiting without finishing a write, if it has.
func (s *Store) Backlog() (bytes int64, since time.Time) {
	if s.awaited > 0 {
		since = s.movedAt
	}
	return s.queuedBytes, since
}

func (s *Store) await() {
	if s.awaited++; s.awaited == 1 {
		s.movedAt = s.now
	}
}

func (s *Store) arrive() { s.awaited, s.movedAt = s.awaited-1, s.now }

// run starts a job, behind the others that share its limit. then runs only if
// the store has not failed.
func (s *Store) run(limit chan struct{}, job func() error, then func()) {
	s.jobs++
	s.schedule(func() {
		if limit != nil {
			limit <- struct{}{}
		}
		err := job()
		if limit != nil {
			<-limit
		}
		s.finished <- func() {
			s.jobs--
			if err != nil {
				s.fail(err)
			}
			if s.err == nil {
				then()
			}
		}
	})
}

func (s *Store) schedule(job func()) {
	if s.Schedule != nil {
		s.Schedule(job)
	} else {
		go job()
	}
}

// SetTime tells the store the time, which dates new segments.
func (s *Store) SetTime(now time.Time) { s.now = now }

// Advance starts the round and the checkpoint that are due.
func (s *Store) Advance() {
	if s.err != nil || s.writing {
		return
	}
	if !s.checkpoints.running && (s.checkpoints.due || s.journalFull()) {
		s.startCheckpoint()
	}
	// A full journal holds appends back until the checkpoint has freed the other file.
	if s.next.due && !s.journalFull() {
		s.startRound()
	}
}

func (s *Store) journalFull() bool {
	return s.journal.Next().Offset >= min(s.Memory/2, maxJournalFile)
}

func (s *Store) startRound() {
	r := s.next
	s.next = round{records: journal.NewRound(s.spare.records), logs: s.spare.logs[:0]}
	s.started++
	s.writing = true
	s.await()
	// A round that nothing waits for is a seal: it shows that the one before it was whole.
	if s.unsealed = len(r.logs) > 0; s.unsealed {
		s.quietTicks = 0
	}
	s.run(nil, func() (err error) {
		defer s.noteSync(time.Now())
		r.records, err = s.journal.Write(r.records)
		return err
	}, func() {
		s.writing = false
		s.arrive()
		s.durable++
		for _, l := range r.logs {
			l.deliver()
		}
		clear(r.logs)
		s.spare = r
	})
}

func (s *Store) noteSync(began time.Time) {
	if synced := s.Synced.Load(); synced != nil {
		(*synced)(time.Since(began))
	}
}

// Settled reports whether Tick has nothing left to do.
func (s *Store) Settled() bool {
	return s.err != nil || !s.unsealed && !s.checkpoints.dirty
}

// Tick seals the journal of an idle node, and paces checkpoints.
func (s *Store) Tick() {
	s.noteReached()
	s.quietTicks++
	if s.unsealed && s.quietTicks > 1 {
		s.next.due = true
	}
	c := &s.checkpoints
	c.ticks++
	if c.dirty && (c.soon || c.ticks >= maxCheckpointTicks || s.quietTicks >= idleCheckpointTicks) {
		c.due = true
	}
}

// Close waits for the appends in flight, and leaves a checkpoint and an empty journal.
func (s *Store) Close() error {
	s.drain()
	s.next.due = s.unsealed
	s.drain()
	if s.err == nil {
		// No round follows, so the other file need not be free.
		s.journal.Switch()
		s.startCheckpoint()
		s.drain()
	}
	err := s.err
	if err == nil {
		err = s.journal.Empty()
	}
	return errors.Join(err, s.journal.Close())
}

func (s *Store) drain() {
	for s.Advance(); s.jobs > 0; s.Advance() {
		(<-s.finished)()
	}
}
