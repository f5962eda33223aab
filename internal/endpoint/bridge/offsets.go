package bridge

import (
	"cmp"
	"errors"
	"net/http"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
)

type offsetList struct {
	Offsets []struct {
		named
		Offset *record.Offset `json:"offset"`
	} `json:"offsets"`
}

// cursors gives each entry as a cursor at its offset.
func (c *call) cursors(list offsetList) (all []cursor, _ error) {
	for _, entry := range list.Offsets {
		if entry.Offset == nil || *entry.Offset < 0 {
			return nil, malformed("each entry needs an offset of 0 or more")
		}
		k, err := c.resolve(entry.named)
		if err != nil {
			return nil, err
		}
		k.Next = *entry.Offset
		all = append(all, k)
	}
	return all, nil
}

func (k *cursor) inGroup() broker.GroupOffset {
	return broker.GroupOffset{
		Topic: broker.TopicRef{ID: k.Topic}, Partition: k.Partition, Position: group.Position{Offset: k.Next, LeaderEpoch: record.NoEpoch},
	}
}

func (c *call) commit() error {
	var body offsetList
	decoded := c.decode(&body)
	return c.finish(c.withConsumer(func(in *instance) error {
		if decoded != nil {
			return decoded
		}
		if body.Offsets == nil {
			for i := range in.Cursors {
				in.Cursors[i].Committed = false // Another offset may have been committed by hand.
			}
			return in.commitCursors(in.Cursors)
		}
		wanted, err := c.cursors(body)
		if err != nil {
			return err
		}
		return in.commitCursors(wanted)
	}))
}

// commitCursors gives the group the positions that it lacks.
func (in *instance) commitCursors(cursors []cursor) error {
	var offsets []broker.GroupOffset
	for i := range cursors {
		if k := &cursors[i]; k.Next != unknown && !k.Committed {
			offsets = append(offsets, k.inGroup())
		}
	}
	if offsets == nil {
		return nil
	}
	caller := in.caller()
	if in.Epoch == group.JoinEpoch {
		caller = group.Caller{Generation: group.NoGeneration}
	}
	if err := in.session.CommitOffsets(in.ctx, in.group, group.Commit{Caller: caller}, offsets); err != nil {
		return err
	}
	for _, o := range offsets {
		if o.Err != nil && !errors.Is(o.Err, cluster.ErrUnknownTopicID) {
			return o.Err
		}
	}
	for i := range cursors {
		cursors[i].Committed = true
	}
	return nil
}

// autoCommit commits what earlier polls have delivered. Like Java's consumer, it goes on
// if the group will not take offsets from it, and others then read those records again.
func (in *instance) autoCommit() error {
	if !in.AutoCommit {
		return nil
	}
	if err := in.commitCursors(in.Cursors); !isOutOfGroup(err) && !errors.Is(err, group.ErrNotFound) {
		return err
	}
	return nil
}

// own returns the consumer's cursors in the partitions of these.
func (in *instance) own(wanted []cursor) (own []*cursor, _ error) {
	for i, w := range wanted {
		k := in.find(w)
		if k == nil {
			return nil, refuse(http.StatusNotFound, "No current assignment for partition %d of entry %d. A subscribed consumer gets its partitions when it polls.", w.Partition, i)
		}
		own = append(own, k)
	}
	return own, nil
}

func (c *call) seek() error {
	var body offsetList
	decoded := c.decode(&body)
	return c.finish(c.withConsumer(func(in *instance) error {
		if decoded != nil {
			return decoded
		}
		wanted, err := c.cursors(body)
		if err != nil {
			return err
		}
		own, err := in.own(wanted)
		for i, k := range own {
			k.moveTo(wanted[i].Next)
		}
		return err
	}))
}

func (c *call) seekToBeginning() error { return c.seekTo(resetEarliest) }
func (c *call) seekToEnd() error       { return c.seekTo(resetLatest) }

// seekTo takes an empty list for all of the consumer's partitions, as Java's consumer does.
func (c *call) seekTo(edge string) error {
	var body partitionList
	decoded := c.decode(&body)
	return c.finish(c.withConsumer(func(in *instance) (err error) {
		if decoded != nil {
			return decoded
		}
		wanted := make([]cursor, len(body.Partitions))
		for i, n := range body.Partitions {
			if wanted[i], err = c.resolve(n); err != nil {
				return err
			}
		}
		if len(wanted) == 0 {
			wanted = in.Cursors
		}
		own, err := in.own(wanted)
		if err != nil {
			return err
		}
		return in.moveToEdge(own, edge)
	}))
}

// moveToEdge moves those that it can, also beside an error.
func (in *instance) moveToEdge(cursors []*cursor, edge string) error {
	if len(cursors) == 0 {
		return nil
	}
	if edge == resetNone {
		return refuse(http.StatusConflict, "There is no valid offset for partition %d of %s, and auto.offset.reset is none. Seek to one.",
			cursors[0].Partition, in.topicName(cursors[0]))
	}
	queries := make([]peer.Query, len(cursors))
	for i, k := range cursors {
		queries[i] = peer.Query{Topic: broker.TopicRef{ID: k.Topic}, Partition: k.Partition, Epoch: record.NoEpoch, Ask: peer.AskEnd}
	}
	in.session.Lookup(in.ctx, queries)
	var failed error
	for i, q := range queries {
		switch {
		case q.Err != nil:
			failed = cmp.Or(failed, q.Err)
		case edge == resetEarliest:
			cursors[i].moveTo(q.Status.Start)
		default:
			cursors[i].moveTo(in.endOf(q.Status))
		}
	}
	return failed
}

// endOf is how far the consumer may read.
func (in *instance) endOf(status partition.Status) record.Offset {
	if in.ReadCommitted {
		return status.Stable
	}
	return status.End
}

func (in *instance) topicName(k *cursor) string {
	if t := in.Gate.Broker.Cluster().View().TopicByID(k.Topic); t != nil {
		return t.Name
	}
	return "a deleted topic"
}

// findPositions starts the consumer in its new partitions: at the group's offset, or else as it was told to.
func (in *instance) findPositions() error {
	var fresh, unset []*cursor
	var offsets []broker.GroupOffset
	for i := range in.Cursors {
		if k := &in.Cursors[i]; k.Next == unknown {
			fresh, offsets = append(fresh, k), append(offsets, k.inGroup())
		}
	}
	if fresh == nil {
		return nil
	}
	if err := in.session.FetchOffsets(in.ctx, in.group, group.Query{Stable: true}, offsets); err != nil {
		return err
	}
	for i, o := range offsets {
		switch {
		case errors.Is(o.Err, group.ErrUnstable): // The partition waits for a later round.
		case o.Err != nil:
			return o.Err
		case o.Offset < 0:
			unset = append(unset, fresh[i])
		default:
			fresh[i].Next, fresh[i].Committed = o.Offset, true
		}
	}
	if err := in.moveToEdge(unset, in.Reset); err != nil && !isLeaderless(err) {
		return err
	}
	// If it lost the partitions before its next poll, "latest" would be found anew, past all that came between.
	return in.autoCommit()
}
