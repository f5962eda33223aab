// Package coordinator runs deterministic state machines over internal
// partitions, one machine to a partition. The pair is a shard.
//
// An operation runs alone on its shard. It is given the time, changes the
// machine, and yields keyed records and replies. The runtime promises:
//
//   - An operation's records commit together or not at all, and never without
//     those of the operations before it.
//   - No reply leaves until every record yielded so far has committed. That
//     holds for reads too, and for replies to callers that were left waiting.
//   - A reply without records leaves only once the partition's leader has proved
//     that it has not been deposed.
//   - Operations do not wait for the disk. Those that arrive during one write
//     share the next.
//   - A machine lives on the node that leads its partition, and writes only in
//     the leader epoch in which it was loaded. A failed write or the end of that
//     epoch throws it away, and whoever was waiting gets ErrUnavailable.
//   - An effect starts only once every record yielded so far has committed, and
//     ends with its machine. The next machine must yield it again.
//   - A node that leads a partition loads its machine without being asked, and
//     tries again after a failure.
//   - The log stays within a fixed factor of the live state, so loading does not
//     slow down with the number of operations.
//   - An idle shard has no goroutine, and no timer but for a machine's deadline.
package coordinator

import (
	"context"
	"errors"
	"iter"
	"time"

	"caudal/internal/record"
)

// ErrUnavailable means that the caller should try again. The operation may or
// may not have taken effect. Beside replica.ErrNotLeader, it has not.
var ErrUnavailable = errors.New("the coordinator is not available")

// Record sets one key of a machine's durable state, or removes it if Value is
// nil. The newest record of each key must be enough to rebuild that state,
// whatever the order of the keys.
type Record struct{ Key, Value []byte }

// Machine is the state of one shard. Its methods neither block nor read a clock.
type Machine interface {
	// Replay applies a record from the log. The bytes are borrowed.
	Replay(Record) error
	// Start follows the last Replay. Time-outs count from now.
	Start(now time.Time)
	// Deadline is when to call Expire, or zero for never.
	Deadline() time.Time
	// Expire acts on every deadline that has come.
	Expire(*Step)
	// Tidy removes state that has become useless. It runs before a compaction.
	Tidy(*Step)
	// Live yields records that rebuild the present durable state.
	Live() iter.Seq[Record]
}

// WallTimer is a Machine whose time-outs count from stored times, and so follow the wall clock.
type WallTimer interface {
	// SetBack comes before the first step after that clock has been set back.
	SetBack(now time.Time)
}

// Step is the input and output of one operation.
type Step struct {
	Now     time.Time
	Records []Record
	Replies []func()
	Effects []Effect
}

// Effect is work outside the shard.
type Effect struct {
	// Do runs on a goroutine of its own, and must not touch the machine. It returns
	// when the work is done or ctx has ended. The epoch is the machine's.
	Do func(ctx context.Context, epoch record.Epoch)
	// Then is the step that follows the work.
	Then func(*Step)
}

// Put sets a key. The bytes must not change afterwards.
func (s *Step) Put(key, value []byte) { s.Records = append(s.Records, Record{key, value}) }

// Delete removes a key.
func (s *Step) Delete(key []byte) { s.Put(key, nil) }

// IsLarge tells work that can be split to leave the rest for another step.
func (s *Step) IsLarge() bool { return len(s.Records) >= 1024 }

// Reply answers one caller, once. A machine may keep it for a later step.
type Reply[T any] func(T, error)

// Send answers when the step has committed. The value must share nothing that
// the machine goes on to change.
func (r Reply[T]) Send(s *Step, value T, err error) {
	s.Replies = append(s.Replies, func() { r(value, err) })
}

// Fail answers with an error alone.
func (r Reply[T]) Fail(s *Step, err error) {
	var none T
	r.Send(s, none, err)
}
