package cluster

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	// MaxListed bounds the partitions that a status names.
	MaxListed        = 100
	workloadPatience = 2 * time.Second
)

// Status is the cluster as one node sees it. Its JSON is that of the admin API.
type Status struct {
	ClusterID  string       `json:"cluster_id"`
	Controller int32        `json:"controller"`
	Nodes      []NodeStatus `json:"nodes"`

	// These count partitions, the internal ones too.
	Partitions int `json:"partitions"`
	Leaderless int `json:"leaderless"`
	// UnderReplicated have a copy that is not in sync, or fewer than their topic asks for.
	UnderReplicated int `json:"under_replicated"`
	// CatchingUp have a copy that is not in sync on a node that is up.
	CatchingUp int `json:"catching_up"`
	Moving     int `json:"moving"`
	// Queued is what the controller would move next, had it the room.
	Queued int `json:"queued"`
	// NotPreferred are led by another copy than the preferred one.
	NotPreferred int `json:"not_preferred"`
	Pinned       int `json:"pinned"`

	// CopiedBytes and CopyBytes are the progress of the copies being made at present.
	CopiedBytes int64 `json:"copied_bytes"`
	CopyBytes   int64 `json:"copy_bytes"`
	// Settled means that the cluster has nothing left to move or copy among the nodes that are up.
	Settled bool `json:"settled"`
	// SingleCopy names the topics that the loss of one disk would destroy, at least in part.
	SingleCopy []TopicName `json:"single_copy"`
	// Attention lists the first partitions without a leader, and then those that lack a copy or move.
	Attention []PartitionStatus `json:"attention"`
}

// The states of a node.
const (
	NodeUp       = "up"
	NodeStopping = "stopping"
	NodeDown     = "down"
)

// NodeStatus is a member's state.
type NodeStatus struct {
	ID      int32  `json:"node_id"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
	State   string `json:"state"`
	Leaving bool   `json:"leaving"`
	Voter   bool   `json:"voter"` // on the metadata
	// Replicas includes those that are on their way in or out.
	Replicas int   `json:"replicas"`
	Leaders  int   `json:"leaders"`
	Bytes    int64 `json:"bytes"`
	// Faulty counts the copies that are lost or damaged, and not yet replaced.
	Faulty  int    `json:"faulty"`
	Problem string `json:"problem,omitempty"`
	// Damage describes the first of the damaged ones.
	Damage []Damage `json:"damage,omitempty"`
	// Version is empty for a node that is down, or runs the first release.
	Version string `json:"version,omitempty"`
}

// TopicName names a topic of any namespace. An internal one has none.
type TopicName struct {
	Namespace string `json:"namespace"`
	Topic     string `json:"topic"`
}

// PartitionStatus is a partition that is not as it should be.
type PartitionStatus struct {
	TopicName
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	InSync    []int32 `json:"in_sync"`
	Adding    []int32 `json:"adding,omitempty"`
	Removing  []int32 `json:"removing,omitempty"`
}

// workload is what only a node knows of itself.
type workload struct {
	Bytes       int64  `json:"bytes"`
	CopiedBytes int64  `json:"copied_bytes"`
	CopyBytes   int64  `json:"copy_bytes"`
	Faulty      int    `json:"faulty"`
	Problem     string `json:"problem,omitempty"`

	Damage  []Damage `json:"damage,omitempty"`
	Version string   `json:"version,omitempty"`
}

func (c *Cluster) workload(context.Context, struct{}) (w workload, _ error) {
	w.Faulty, w.Version = len(c.faults.all()), c.options.Release
	if err := c.Ready(); err != nil {
		w.Problem = err.Error()
	}
	view := c.View()
	for ref, p := range view.placements() {
		local := c.Partition(p)
		if local == nil {
			continue
		}
		w.Bytes += local.Bytes()
		if d, found := c.damageTo(view, ref, p); found && len(w.Damage) < MaxListed {
			w.Damage = append(w.Damage, d)
		}
		if l := c.host.Leadership(p.Group); leadingNode(l) == c.node && len(without(p.Replicas, l.InSync)) > 0 {
			for _, f := range local.Replica().Report().Followers {
				if f.Rebuilding {
					w.CopiedBytes, w.CopyBytes = w.CopiedBytes+f.SentBytes, w.CopyBytes+f.TotalBytes
				}
			}
		}
	}
	return w, nil
}

// Status needs no majority, since it is wanted most when there is none.
func (c *Cluster) Status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, workloadPatience)
	defer cancel()
	synced := c.Controller() != NoNode && c.Sync(ctx) == nil
	v := c.View()
	h, _ := c.health(v)
	s := Status{
		ClusterID: v.ClusterID.String(), Controller: c.Controller(), Queued: len(c.planMoves(v, h, math.MaxInt)),
		SingleCopy: []TopicName{}, Attention: []PartitionStatus{},
	}
	for _, r := range askEach(v.nodeIDs(), func(id int32) (workload, error) { return workloadCall.ask(ctx, c, id, struct{}{}) }) {
		s.Nodes = append(s.Nodes, c.nodeStatus(v, r))
		s.CopiedBytes, s.CopyBytes = s.CopiedBytes+r.value.CopiedBytes, s.CopyBytes+r.value.CopyBytes
	}
	returning := 0
	// The many internal partitions come last, or they would crowd the others out of Attention.
	for _, internal := range []bool{false, true} {
		for t := range v.topics.all() {
			if internal == (t.Namespace == internalNamespace) {
				returning += c.addTopic(&s, v, t, h)
			}
		}
	}
	slices.SortStableFunc(s.SingleCopy, func(a, b TopicName) int { return strings.Compare(a.Namespace, b.Namespace) })
	s.Settled = synced && s.CatchingUp+s.Moving+s.Queued+returning == 0 && v.Staying() == len(v.Nodes) &&
		slices.Equal(v.wantedVoters(h), v.Quorum.Voters) && c.host.Leadership(metadataGroup).Settled >= v.Quorum.Version
	if c.member.Err() != nil {
		s.Nodes = slices.DeleteFunc(s.Nodes, func(n NodeStatus) bool { return n.ID == c.node })
	}
	return s
}

func (c *Cluster) nodeStatus(v *View, r reply[int32, workload]) NodeStatus {
	member, _ := v.Member(r.from)
	n := NodeStatus{
		ID: member.ID, Address: member.Address, Rack: member.Rack, State: NodeUp,
		Leaving: member.Leaving, Voter: slices.Contains(v.Quorum.Voters, member.ID),
		Bytes: r.value.Bytes, Faulty: r.value.Faulty, Problem: r.value.Problem,
		Damage: r.value.Damage, Version: r.value.Version,
	}
	switch peer := c.network.Peer(member.ID); {
	case !peer.Up:
		n.State, n.Problem = NodeDown, peer.Problem
	case peer.Draining:
		n.State = NodeStopping
	case r.err != nil:
		n.Problem = r.err.Error()
	}
	return n
}

// addTopic counts a topic's partitions, and returns how many of them wait to be
// handed back to a preferred leader that is up.
func (c *Cluster) addTopic(s *Status, v *View, t *Topic, h health) (returning int) {
	name, single := TopicName{t.Namespace, t.Name}, false
	for i, p := range t.Partitions {
		leader, preferred := c.Leader(p), p.Replicas[0].Node()
		for _, node := range p.Nodes() {
			n := &s.Nodes[v.indexOf(node)]
			n.Replicas++
			n.Leaders += oneIf(node == leader.Node)
		}
		leaderless := leader.Node == NoNode
		if leaderless {
			leader.InSync = []int32{}
		}
		lacking := !leaderless && len(leader.InSync) < v.wantedCopies(t, p)
		s.Partitions++
		s.Leaderless += oneIf(leaderless)
		s.UnderReplicated += oneIf(lacking)
		s.CatchingUp += oneIf(!leaderless && len(without(without(p.Wanted(), leader.InSync), h.down)) > 0)
		s.Moving += oneIf(p.Moving())
		s.Pinned += oneIf(p.Pinned)
		s.NotPreferred += oneIf(!leaderless && leader.Node != preferred)
		returning += oneIf(!leaderless && leader.Node != preferred && !slices.Contains(h.down, preferred))
		single = single || len(p.Replicas) == 1 || len(p.Before) == 1

		if leaderless || lacking || p.Moving() {
			at := len(s.Attention)
			if leaderless {
				at = min(s.Leaderless-1, at)
			}
			s.Attention = slices.Insert(s.Attention, at, PartitionStatus{name, int32(i), leader.Node, p.Nodes(), leader.InSync, p.Adding(), p.Removing()})
			s.Attention = s.Attention[:min(len(s.Attention), MaxListed)]
		}
	}
	if single {
		s.SingleCopy = append(s.SingleCopy, name)
	}
	return returning
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
