package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"caudal/internal/partition"
	"caudal/internal/replica"
)

// retryPause separates attempts to open partitions that failed to open.
const retryPause = 5 * time.Second

// follower brings each applied change to the network, the partitions and then to
// View. It works apart from the proposer, so one that gives up leaves nothing half done.
type follower struct {
	*Cluster
	// done is the view that the partitions are known to follow.
	done *View
	// pending are the topics that may differ from done.
	pending map[ID]struct{}
	// unplaced are stored replicas whose ids the view has not given out yet.
	unplaced []replica.ID
	peers    map[int32]string
}

func (f *follower) run(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.machine.changed:
		case <-retry:
		}
		retry = nil
		if err := f.step(ctx); err != nil && ctx.Err() == nil {
			f.logger.Error("cannot open partitions; will try again", "error", err)
			retry = time.After(retryPause)
		}
	}
}

func (f *follower) step(ctx context.Context) error {
	defer f.watchers.notify()
	view, touched := f.machine.take()
	maps.Copy(f.pending, touched)
	metadata := f.metadata.Load()
	if view.NextNode > f.node && view.indexOf(f.node) < 0 {
		f.removed()
	}
	if !view.includes(metadata.id) {
		return nil
	}
	f.followMembers(view)
	if view.Quorum.Version > f.seized.Load() {
		metadata.SetPlan(view.metadataPlan())
	}

	work := f.compare(view)
	// A node runs one replica of a group at a time.
	f.remove(work.replaced)
	err := f.partitions.Ensure(ctx, work.specs)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	f.unopened.Store(nil)
	if err != nil {
		// The view goes out all the same, without these partitions: holding it back
		// would also hold back the deletion that frees a full disk.
		f.unopened.Store(&err)
	}
	f.view.Store(view)
	f.remove(work.dropped)
	if f.done = view; err == nil {
		clear(f.pending)
	}
	return err
}

// includes reports whether the view is new enough to act on for the node that has
// this copy of the metadata. An older one tells of replicas that the node has lost.
func (v *View) includes(metadata replica.ID) bool {
	self, ok := v.Member(metadata.Node())
	return ok && self.Metadata.Serial() >= metadata.Serial()
}

func (f *follower) followMembers(view *View) {
	addresses, before := view.addresses(), f.done.addresses()
	if maps.Equal(addresses, before) && view.NextNode == f.done.NextNode {
		return
	}
	for id, address := range addresses {
		// What a node said at this one's start is newer than what was stored before it.
		if heard, ok := f.peers[id]; ok && (before[id] == address || before[id] == "") {
			addresses[id] = heard
		}
	}
	f.peers = addresses
	f.network.SetPeers(addresses)
	f.network.Ban(view.removed())
	if err := f.writeNote(f.noteOf(view)); err != nil {
		f.logger.Error("cannot store the members' addresses, which a damaged node needs to find them", "error", err)
	}
}

// work is what a new view asks of this node's replicas.
type work struct {
	specs             []partition.Spec
	replaced, dropped []replica.ID
}

func (f *follower) compare(view *View) (w work) {
	self, _ := view.Member(f.node)
	stored := sync.OnceValue(func() map[replica.ID]bool { return setOf(f.host.Stored()) })
	retrying := f.unopened.Load() != nil
	for id := range f.pending {
		was, t := orEmpty(f.done.TopicByID(id)), orEmpty(view.TopicByID(id))
		for i := range max(len(was.Partitions), len(t.Partitions)) {
			old, p := was.placementAt(i), t.placementAt(i)
			former, had := old.On(f.node)
			own, has := p.On(f.node)
			switch {
			case had && !has:
				w.dropped = append(w.dropped, former)
			case had && former != own:
				w.replaced = append(w.replaced, former)
			}
			switch {
			case !has, had && !retrying && old.sameWork(p) && was.Config == t.Config:
			case own.Serial() < self.Metadata.Serial() && f.partitions.Get(own) == nil && !stored()[own]:
				f.faults.note(own, lost)
			default:
				w.specs = append(w.specs, spec(t, p, own))
			}
		}
	}
	w.replaced = append(w.replaced, f.leftovers(view)...)
	return w
}

// leftovers returns the replicas whose removal a crash cut short. One whose id the
// view has not given out is none: deleting by older metadata would destroy events.
func (f *follower) leftovers(view *View) (ids []replica.ID) {
	if len(f.unplaced) == 0 {
		return nil
	}
	wanted := map[replica.ID]bool{}
	for _, p := range view.placements() {
		if id, ok := p.On(f.node); ok {
			wanted[id] = true
		}
	}
	f.unplaced = slices.DeleteFunc(f.unplaced, func(id replica.ID) bool {
		if id.Serial() < view.NextSerial && !wanted[id] {
			ids = append(ids, id)
		}
		return id.Serial() < view.NextSerial
	})
	return ids
}

func (f *follower) remove(ids []replica.ID) {
	if len(ids) > 0 {
		f.partitions.Remove(ids)
	}
}

// spec describes a node's copy of a partition.
func spec(t *Topic, p Placement, id replica.ID) partition.Spec {
	plan := replica.Plan{
		Version: p.Version, Voters: p.voters(), Sole: p.Sole,
		// Kafka caps it likewise, so that one setting suits topics of any factor.
		MinInSync: min(t.Config.MinInsyncReplicas, len(p.Replicas)),
	}
	return partition.Spec{
		Replica: replica.Spec{ID: id, Group: p.Group, Founders: p.founders(), Plan: plan},
		Config:  t.partitionConfig(),
	}
}

// checkPlaced refuses replicas that a lone node's metadata never created. Nobody
// else has metadata that could be newer.
func (v *View) checkPlaced(stored []replica.ID) error {
	for _, id := range stored {
		if len(v.Nodes) <= 1 && id.Serial() >= v.NextSerial {
			return fmt.Errorf("the data folder holds replica %d, which the metadata never created: the metadata is older than the data", id.Serial())
		}
	}
	return nil
}

func orEmpty(t *Topic) *Topic {
	if t == nil {
		return new(Topic)
	}
	return t
}

func (t *Topic) placementAt(i int) Placement {
	if i < len(t.Partitions) {
		return t.Partitions[i]
	}
	return Placement{}
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
