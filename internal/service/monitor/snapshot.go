package monitor

import (
	"context"
	"slices"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/record"
	"caudal/internal/service/connect/api"
)

// Scope says what a Snapshot is to hold.
type Scope struct {
	// Namespace is empty for all of them, and the node's own figures.
	Namespace string `json:"namespace"`
	// Brief leaves out the traffic and the sound partitions, and joins each group's lags by topic.
	Brief bool `json:"brief"`
}

func (s Scope) has(namespace string) bool { return s.Namespace == "" || s.Namespace == namespace }

// Snapshot is what one node has to report. It travels between nodes.
type Snapshot struct {
	Node int32
	// Speaks says that the node also reports what belongs to none. Only then has it Members.
	Speaks     bool
	Members    []Member
	Namespaces []NamespaceFigures
	Groups     []GroupFigures
	Captures   []CaptureFigures
	Connectors []api.Figures
	Mirrors    []MirrorFigures
	// Own is nil in a namespace's scope.
	Own *NodeFigures
}

// Member is a node, as the one that speaks sees it.
type Member struct {
	ID        int32
	Listeners map[string]cluster.Endpoint
	Up        bool
}

// NamespaceFigures has the namespace's traffic, and the topics of which there is something to say.
type NamespaceFigures struct {
	Name    string
	Limit   *Limit
	Maximum int // of auto-inflate, or 0
	Traffic broker.Traffic
	Topics  []TopicFigures
}

// TopicFigures lists the partitions that the node leads and, if it speaks, those that nobody leads.
type TopicFigures struct {
	Name       string
	Count      int
	Partitions []PartitionFigures
}

// PartitionFigures has no offsets or size without a leader.
type PartitionFigures struct {
	Index, Leader              int32
	Start, End                 record.Offset
	Bytes                      int64
	Replicas, InSync           int
	Preferred, UnderReplicated bool
}

// CaptureFigures is for those of a topic's partitions that the node captures.
type CaptureFigures struct {
	Namespace, Topic            string
	BacklogEvents, BacklogBytes int64
	Failing                     int
}

// NodeFigures are for the operator.
type NodeFigures struct {
	Healthy, Controller bool
	// FreeBytes is -1 if the disk does not tell.
	FreeBytes, StoredBytes int64
	Replicas, Leaders      int
	// These two count partitions of the internal topics.
	Leaderless, UnderReplicated int
	// What the copies that are not in sync lack, in the partitions that the node leads.
	LackingBatches, LackingBytes int64
	Integrity                    cluster.Integrity
}

// Snapshot gives this node's part of the figures.
func (s *Service) Snapshot(ctx context.Context, scope Scope) *Snapshot {
	view, live, self := s.cluster.View(), s.cluster.Live(), s.cluster.Self()
	speaker := s.cluster.Controller()
	if speaker == cluster.NoNode && len(live) > 0 {
		speaker = live[0].ID
	}
	snap := &Snapshot{Node: self, Speaks: speaker == self, Groups: s.groups(ctx, view, scope), Captures: s.captures(scope), Mirrors: s.mirrors(scope)}
	snap.Connectors = slices.DeleteFunc(s.Connectors(), func(f api.Figures) bool { return !scope.has(f.Namespace) })
	for _, m := range view.Members() {
		if snap.Speaks {
			up := slices.ContainsFunc(live, func(n cluster.Node) bool { return n.ID == m.ID })
			snap.Members = append(snap.Members, Member{m.ID, m.Listeners, up})
		}
	}
	if scope.Namespace == "" {
		snap.Own = s.own(view, snap)
	}
	for n := range view.AllNamespaces() {
		if scope.has(n.Name) {
			snap.Namespaces = append(snap.Namespaces, s.namespace(view, n, snap, scope.Brief))
		}
	}
	return snap
}

// Snapshots gives the parts of all nodes that answer.
func (s *Service) Snapshots(ctx context.Context, scope Scope) (parts []*Snapshot, missing []int32) {
	return s.snapshots.askAll(ctx, scope)
}

func (s *Service) namespace(view *cluster.View, n *cluster.Namespace, snap *Snapshot, brief bool) NamespaceFigures {
	f := NamespaceFigures{Name: n.Name, Limit: LimitOf(n)}
	if n.Units.AutoInflate {
		f.Maximum = n.Units.Maximum
	}
	if !brief {
		f.Traffic = s.Broker.Traffic(view, n)
	}
	for t := range view.Topics(n.Name) {
		partitions := s.partitions(view, t, snap.Speaks, snap.Own)
		if brief {
			partitions = slices.DeleteFunc(partitions, func(p PartitionFigures) bool { return !p.UnderReplicated })
		}
		if len(partitions) > 0 || snap.Speaks && !brief {
			f.Topics = append(f.Topics, TopicFigures{t.Name, len(t.Partitions), partitions})
		}
	}
	return f
}

// partitions also adds the node's copies to own, unless that is nil.
func (s *Service) partitions(view *cluster.View, t *cluster.Topic, speaks bool, own *NodeFigures) (all []PartitionFigures) {
	for i, placement := range t.Partitions {
		local, leader := s.cluster.Partition(placement), s.cluster.Leader(placement)
		p := PartitionFigures{Index: int32(i), Leader: leader.Node, Replicas: len(placement.Replicas), UnderReplicated: true}
		if local != nil && own != nil {
			own.Replicas++
			own.StoredBytes += local.Bytes()
		}
		if leader.Node == cluster.NoNode && speaks {
			all = append(all, p)
		}
		if leader.Node != s.cluster.Self() || local == nil {
			continue
		}
		status := local.Status()
		p.Start, p.End, p.Bytes, p.InSync = status.Start, status.End, local.Bytes(), len(leader.InSync)
		p.Preferred, p.UnderReplicated = placement.Replicas[0].Node() == leader.Node, view.UnderReplicated(t, placement, leader)
		if all = append(all, p); own == nil {
			continue
		}
		if own.Leaders++; p.InSync < p.Replicas {
			report := local.Replica().Report()
			for _, f := range report.Followers {
				if !f.InSync {
					own.LackingBatches += max(int64(report.LastIndex)-int64(f.Match), 0)
					own.LackingBytes += max(f.TotalBytes-f.SentBytes, 0)
				}
			}
		}
	}
	return all
}

// own begins the node's figures, with the internal topics.
func (s *Service) own(view *cluster.View, snap *Snapshot) *NodeFigures {
	own := &NodeFigures{Healthy: s.cluster.Health() == nil, Controller: s.cluster.Controller() == snap.Node, FreeBytes: -1}
	own.Integrity = s.cluster.Integrity()
	if _, free, err := s.cluster.Disk(); err == nil {
		own.FreeBytes = free
	}
	for t := range view.InternalTopics() {
		for _, p := range s.partitions(view, t, snap.Speaks, own) {
			if p.Leader == cluster.NoNode {
				own.Leaderless++
			} else if p.UnderReplicated {
				own.UnderReplicated++
			}
		}
	}
	return own
}

func (s *Service) captures(scope Scope) (all []CaptureFigures) {
	at := map[cluster.TopicName]int{}
	for _, status := range s.Captures() {
		if !scope.has(status.Namespace) {
			continue
		}
		name := cluster.TopicName{Namespace: status.Namespace, Topic: status.Topic}
		if _, seen := at[name]; !seen {
			at[name], all = len(all), append(all, CaptureFigures{Namespace: status.Namespace, Topic: status.Topic})
		}
		f := &all[at[name]]
		f.BacklogEvents += status.BacklogEvents
		f.BacklogBytes += status.BacklogBytes
		if status.Failing {
			f.Failing++
		}
	}
	return all
}
