package admin

import (
	"fmt"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/endpoint/web"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// Groups are the Kafka groups that the credential may see, in order of name.
type Groups struct {
	Groups []GroupSummary `json:"groups"`
}

// GroupSummary is a Kafka group's line in a list.
type GroupSummary struct {
	Name         string `json:"name"`
	State        string `json:"state" enum:"Empty,PreparingRebalance,CompletingRebalance,Stable,Assigning,Reconciling"`
	Protocol     string `json:"protocol" enum:"classic,consumer"`
	ProtocolType string `json:"protocol_type" doc:"Such as consumer or connect. Empty if the group has only ever stored offsets."`
	MemberCount  int    `json:"member_count"`
}

// GroupReport is a Kafka group with its members, and its progress in the topics that the credential may see.
type GroupReport struct {
	GroupSummary
	Assignor   string          `json:"assignor"`
	Members    []GroupMember   `json:"members"`
	Partitions []GroupProgress `json:"partitions"`
}

// GroupMember is one consumer.
type GroupMember struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id,omitempty"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
}

// GroupProgress is a partition in which a group has an offset, a reader or both.
type GroupProgress struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Member    string `json:"member,omitempty"`
	Committed int64  `json:"committed" doc:"-1 if nothing is."`
	EndOffset int64  `json:"end_offset" doc:"-1 while the partition has no leader."`
	Lag       int64  `json:"lag" doc:"-1 if nothing is committed, or the end is unknown."`
}

// GroupReset moves a group that has no members. An offset outside a partition becomes its nearest end.
type GroupReset struct {
	Topic     string     `json:"topic"`
	Partition *int32     `json:"partition,omitempty" doc:"By default, all."`
	To        string     `json:"to" enum:"earliest,latest,offset,time"`
	Offset    *int64     `json:"offset,omitempty"`
	Time      *time.Time `json:"time,omitempty"`
	DryRun    bool       `json:"dry_run,omitempty"`
}

// GroupMoves are what a reset did, or would do.
type GroupMoves struct {
	Moves  []GroupMove `json:"moves"`
	DryRun bool        `json:"dry_run,omitempty"`
}

// GroupMove is a reset in one partition.
type GroupMove struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from" doc:"-1 if nothing was committed."`
	To        int64 `json:"to"`
}

func newGroupSummary(g group.Summary) GroupSummary {
	protocol := "classic"
	if g.Modern {
		protocol = "consumer"
	}
	return GroupSummary{g.Name, g.State.String(), protocol, g.ProtocolType, g.MemberCount}
}

func (s *Server) listGroups(r request) (any, error) {
	groups, err := r.session.Groups(r.Context())
	shown := make([]GroupSummary, len(groups))
	for i, g := range groups {
		shown[i] = newGroupSummary(g)
	}
	return Groups{shown}, err
}

func (s *Server) getGroup(r request) (any, error) {
	g, err := r.session.ReportGroup(r.Context(), r.PathValue("group"))
	if err != nil {
		return nil, err
	}
	report := GroupReport{newGroupSummary(g.Summary), g.Protocol, make([]GroupMember, len(g.Members)), make([]GroupProgress, len(g.Progress))}
	for i, m := range g.Members {
		report.Members[i] = GroupMember{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost}
	}
	for i, p := range g.Progress {
		report.Partitions[i] = GroupProgress{p.Topic, p.Partition, p.MemberID, int64(p.Committed), int64(p.End), p.Lag}
	}
	return report, nil
}

func (s *Server) deleteGroup(r request) (any, error) {
	return nil, r.session.DeleteGroup(r.Context(), r.PathValue("group"))
}

func (s *Server) resetGroup(r request) (any, error) {
	var reset GroupReset
	if err := r.decode(&reset); err != nil {
		return nil, err
	}
	name := r.PathValue("group")
	if err := r.session.Authorize(access.UseGroup, name); err != nil {
		return nil, err
	}
	offsets, err := r.planReset(reset)
	if err != nil {
		return nil, err
	}
	former := make([]broker.GroupOffset, len(offsets))
	copy(former, offsets)
	if err := r.session.FetchOffsets(r.Context(), name, group.Query{}, former); err != nil {
		return nil, err
	}
	moves := make([]GroupMove, len(offsets))
	for i, o := range offsets {
		moves[i] = GroupMove{o.Partition, int64(former[i].Offset), int64(o.Offset)}
	}
	if !reset.DryRun {
		err = r.session.SetGroupOffsets(r.Context(), name, offsets)
	}
	return GroupMoves{moves, reset.DryRun}, err
}

var resetAsks = map[string]peer.Ask{"earliest": peer.AskStart, "latest": peer.AskEnd, "offset": peer.AskEnd, "time": peer.AskTime}

func (r request) planReset(reset GroupReset) ([]broker.GroupOffset, error) {
	ask, known := resetAsks[reset.To]
	switch {
	case !known:
		return nil, fmt.Errorf(`%w: "to" must be earliest, latest, offset or time`, web.ErrBody)
	case (reset.To == "offset") != (reset.Offset != nil), (reset.To == "time") != (reset.Time != nil):
		return nil, fmt.Errorf(`%w: give "offset" or "time" if and only if "to" names it`, web.ErrBody)
	case reset.Topic == "":
		return nil, fmt.Errorf(`%w: "topic" is missing`, web.ErrBody)
	}
	t, err := r.session.Topic(broker.TopicRef{Name: reset.Topic})
	if err != nil {
		return nil, err
	}
	var queries []peer.Query
	for i := range int32(len(t.Partitions)) {
		q := peer.Query{Topic: broker.TopicRef{ID: t.ID}, Partition: i, Epoch: record.NoEpoch, Ask: ask}
		if reset.Time != nil {
			q.Timestamp = max(reset.Time.UnixMilli(), 0)
		}
		if reset.Partition == nil || *reset.Partition == i {
			queries = append(queries, q)
		}
	}
	if queries == nil {
		return nil, fmt.Errorf("%w: %s has no partition %d", cluster.ErrUnknownPartition, t.Name, *reset.Partition)
	}
	r.session.Lookup(r.Context(), queries)
	offsets := make([]broker.GroupOffset, len(queries))
	for i, q := range queries {
		to := q.Position.Offset
		switch {
		case q.Err != nil:
			return nil, q.Err
		case reset.Offset != nil:
			to = min(max(record.Offset(*reset.Offset), q.Status.Start), q.Status.End)
		case !q.Found:
			to = q.Status.End
		}
		offsets[i] = broker.GroupOffset{Topic: q.Topic, Partition: q.Partition, Position: group.Position{Offset: to, LeaderEpoch: record.NoEpoch}}
	}
	return offsets, nil
}
