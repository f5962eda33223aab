package peer

import (
	"cmp"
	"errors"
	"slices"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// Read is one partition's part in a Fetch.
type Read struct {
	Topic     TopicRef
	Partition int32
	Want
	Got

	source source
	// routed is the status of the source's copy before it was read.
	routed partition.Status
	// watched is the copy whose changes end a long poll.
	watched *partition.Partition
	// confirmed is a copy that has caught up with its group since the fetch began.
	confirmed *partition.Partition
	// final says that Got is not to be read again. remote is what another node sent.
	final  bool
	remote []byte
}

// Want is a reader's place in a partition.
type Want struct {
	Offset   record.Offset
	MaxBytes int
	// Epoch must be the leader epoch, and LastEpoch that of the event before
	// Offset. Either may be record.NoEpoch.
	Epoch, LastEpoch record.Epoch
}

// Got is the outcome of a Read.
type Got struct {
	Events Events
	// Aborted has the aborted transactions among the events, and perhaps later ones, in order of their start.
	Aborted []partition.Aborted
	Status  partition.Status
	Err     error

	// Diverged says where the log parts from the history that the reader knows (KIP-595).
	Diverged      bool
	DivergedEpoch record.Epoch
	DivergedEnd   record.Offset
	// Nearer, unless 0, is a node in the reader's rack that it should read from instead.
	Nearer int32
}

// source is where a read is served: by a copy on this node, by another node, or,
// while there is no leader, nowhere.
type source struct {
	local *partition.Partition
	node  int32
	topic cluster.ID
}

// route finds the read's source. Only a copy that is in sync stands in for the leader.
func (f *fetching) route(r *Read) (source, error) {
	t := f.found
	if t == nil || r.Topic != f.foundRef || r.Partition < 0 || int(r.Partition) >= len(t.Partitions) {
		var err error
		if t, err = f.finder.Find(r.Topic, r.Partition); err != nil {
			return source{}, err
		}
		f.found, f.foundRef = t, r.Topic
	}
	placement := t.Partitions[r.Partition]
	local := f.cluster.Partition(placement)
	if local != nil {
		r.routed = local.Status()
		if r.Status = r.routed; r.Status.Leading {
			r.Nearer = f.nearer(placement)
			return source{local: local}, nil
		}
	}
	f.followsLeaders = true
	leader := f.cluster.Leader(placement)
	elsewhere := leader.Node != cluster.NoNode && leader.Node != f.self
	switch {
	case elsewhere && local != nil && slices.Contains(leader.InSync, f.self) && (f.reach == Anywhere || f.inRack(f.self)):
		return source{local: local}, nil
	case f.reach == HereOnly:
		return source{}, replica.ErrNotLeader
	case elsewhere:
		return source{node: leader.Node, topic: t.ID}, nil
	}
	return source{}, replica.ErrNoLeader
}

// nearer picks an in-sync follower in the reader's rack (KIP-392), or returns 0.
func (f *fetching) nearer(placement cluster.Placement) int32 {
	if f.Rack == "" || f.reach != HereOnly || f.inRack(f.self) {
		return 0
	}
	inSync := f.cluster.Leader(placement).InSync
	for i := range inSync {
		// Partitions start at different places, so that a rack's nodes share the work.
		if node := inSync[(placement.Group+uint64(i))%uint64(len(inSync))]; f.inRack(node) {
			return node
		}
	}
	return 0
}

func (f *fetching) inRack(node int32) bool {
	member, _ := f.cluster.View().Member(node)
	return f.Rack != "" && member.Rack == f.Rack
}

// readLocal reads the copy that route has found.
func (r *Read) readLocal(maxBytes int, atLeastOne, uncommitted bool) error {
	local := r.source.local
	if err := checkEpoch(r.Epoch, r.Status.Epoch); err != nil || r.Nearer != 0 {
		return err
	}
	if r.LastEpoch >= 0 {
		epoch, end := local.EndOfEpoch(r.LastEpoch)
		if end < 0 || r.Offset < r.Status.Start {
			return partition.ErrOutOfRange
		}
		if epoch < r.LastEpoch || end < r.Offset {
			r.Diverged, r.DivergedEpoch, r.DivergedEnd = true, epoch, end
			return nil
		}
	}
	var got Got
	var err error
	if uncommitted {
		got.Events.span, got.Status, err = local.ReadCopy(r.Offset, maxBytes, atLeastOne)
	} else {
		got.Events.span, got.Aborted, got.Status, err = local.ReadStable(r.Offset, maxBytes, atLeastOne)
		// KafkaJS takes them in this order.
		slices.SortFunc(got.Aborted, func(a, b partition.Aborted) int { return cmp.Compare(a.First, b.First) })
	}
	if err == nil {
		r.Got = got
	}
	return err
}

// isDoubtful reports an outcome that makes the reader give up its place, from a
// copy that may only be behind: a follower, or a leader that has been deposed.
func (r *Read) isDoubtful() bool {
	return (r.Diverged || errors.Is(r.Err, partition.ErrOutOfRange)) && r.source.local != r.confirmed
}

// isUrgent reports an outcome that waiting would not improve.
func (r *Read) isUrgent(uncommitted bool) bool {
	end := r.Status.Stable
	if uncommitted {
		end = r.Status.End
	}
	// A size limit or a segment's end has cut the events short.
	cutShort := r.Events.Len() > 0 && r.Events.End() < end
	return r.Err != nil && (r.final || !errors.Is(r.Err, replica.ErrNoLeader)) || r.Diverged || r.Nearer != 0 || cutShort
}
