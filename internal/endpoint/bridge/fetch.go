package bridge

import (
	"errors"
	"slices"
	"time"

	"caudal/internal/broker"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// fetch reads the partitions in which the consumer has a position, from the one whose turn it is.
func (in *instance) fetch(out *answer, wait time.Duration) error {
	f := &peer.Fetch{MaxBytes: out.room, MinBytes: max(in.MinBytes, 1), Wait: wait, Uncommitted: !in.ReadCommitted, Lease: &out.lease}
	var order []int // of the cursors
	for i := range in.Cursors {
		at := (in.Turn + i) % len(in.Cursors)
		if k := &in.Cursors[at]; k.Next != unknown {
			order = append(order, at)
			f.Reads = append(f.Reads, peer.Read{
				Topic: broker.TopicRef{ID: k.Topic}, Partition: k.Partition,
				Want: peer.Want{Offset: k.Next, MaxBytes: max(out.room, 1), Epoch: record.NoEpoch, LastEpoch: record.NoEpoch},
			})
		}
	}
	until := time.Now().Add(wait)
	if order == nil {
		return in.pause(until)
	}
	in.session.Read(in.ctx, f)

	// These begin anew at once, since the others may never run dry.
	var lost []*cursor
	for i := range f.Reads {
		if errors.Is(f.Reads[i].Err, partition.ErrOutOfRange) {
			lost = append(lost, &in.Cursors[order[i]])
		}
	}
	if err := in.moveToEdge(lost, in.Reset); err != nil && !isLeaderless(err) {
		return err
	}

	// What stops an answer is reported by a later poll, once the records before it have left.
	err := in.gather(out, f.Reads, order)
	if in.Sending = out.records > 0; in.Sending {
		return nil
	}
	in.endSending(true) // past markers and aborted records
	if err == nil && slices.ContainsFunc(f.Reads, func(r peer.Read) bool { return isLeaderless(r.Err) }) {
		return in.pause(until)
	}
	return err
}

// isLeaderless reports trouble with one partition that must not hold up the others.
func isLeaderless(err error) bool { return errors.Is(err, replica.ErrNotLeader) }

// gather fills the answer, and passes the turn on. Only the first partition of a poll is sure to be
// served whatever its sizes, so the turn goes to the first that had records and gave none.
func (in *instance) gather(out *answer, reads []peer.Read, order []int) error {
	served, owed := false, false
	pass := func(to int, isOwed bool) {
		if !owed {
			in.Turn, owed = to, isOwed
		}
	}
	for i := range reads {
		read, k := &reads[i], &in.Cursors[order[i]]
		switch {
		case isLeaderless(read.Err), errors.Is(read.Err, partition.ErrOutOfRange):
		case read.Err != nil:
			pass(order[i], true)
			return read.Err
		case read.Events.Len() > 0:
			served = true
			err := out.take(in, read, k)
			if err == nil || errors.Is(err, errFull) && k.Ahead > 0 {
				pass(order[i]+1, false)
			} else {
				pass(order[i], true)
			}
			if err != nil {
				return err
			}
		case served && k.Next < in.endOf(read.Status):
			pass(order[i], true)
		}
	}
	return nil
}

func (in *instance) pause(until time.Time) error {
	select {
	case <-time.After(time.Until(until)):
		return nil
	case <-in.ctx.Done():
		return in.ctx.Err()
	}
}
