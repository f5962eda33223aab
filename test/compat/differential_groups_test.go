package compat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// longTimeout keeps the clock out of a group's fate.
const longTimeout = 600_000

// A caller is who a request says that it is from.
type caller struct {
	id         string
	instance   *string
	generation int32
}

var outsider = caller{generation: -1}

// claimed is c, or a near miss.
func (t *sequenceTopic) claimed(c caller) caller {
	return mostly(t.sequence, c, outsider, caller{ownMemberPrefix + "stranger", c.instance, c.generation},
		caller{c.id, c.instance, c.generation + 1}, caller{c.id, c.instance, c.generation - 1}, caller{c.id, new("other"), c.generation})
}

func (t *sequenceTopic) group() string { return mostly(t.sequence, t.name, t.name+"-other") }

func (t *sequenceTopic) commit(c caller) {
	t.commitTo(t.group(), t.claimed(c), pick(t.sequence, nil, new("note")))
}

// commitLongNote has a group of its own, which Kafka creates even if it refuses the commit.
func (t *sequenceTopic) commitLongNote() {
	t.flawed = true
	t.commitTo(t.name+"-notes", outsider, new(strings.Repeat("x", pick(t.sequence, 4096, 4097))))
}

func (t *sequenceTopic) commitTo(group string, c caller, metadata *string) {
	p := t.place()
	t.ask(&kmsg.OffsetCommitRequest{
		Version: t.version(kmsg.OffsetCommit), Group: group, Generation: c.generation, MemberID: c.id, InstanceID: c.instance, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: p.topic, TopicID: p.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{
			Partition: p.partition, Offset: t.Int64N(100) - 2, LeaderEpoch: t.Int32N(3) - 1, Metadata: metadata,
		}}}},
	})
}

func (t *sequenceTopic) fetchCommits(c caller) {
	p, group := t.place(), kmsg.OffsetFetchRequestGroup{Group: t.group(), MemberEpoch: c.generation}
	if c.id != "" {
		group.MemberID = &c.id
	}
	request := &kmsg.OffsetFetchRequest{Version: t.version(kmsg.OffsetFetch), Group: group.Group, RequireStable: t.IntN(2) == 0}
	if request.Version < 2 || t.IntN(2) == 0 {
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: p.topic, Partitions: []int32{p.partition}}}
		group.Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: p.topic, TopicID: p.id, Partitions: []int32{p.partition}}}
	}
	request.Groups = []kmsg.OffsetFetchRequestGroup{group}
	t.ask(request)
}

// administerGroup is one of an operator's requests.
func (t *sequenceTopic) administerGroup() {
	switch groups := []string{t.group()}; t.IntN(6) {
	case 0:
		t.ask(&kmsg.DeleteGroupsRequest{Version: t.version(kmsg.DeleteGroups), Groups: groups})
	case 1:
		p := t.place()
		t.ask(&kmsg.OffsetDeleteRequest{Group: groups[0], Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: p.topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: p.partition}}},
		}})
	case 2, 3:
		t.ask(&kmsg.DescribeGroupsRequest{Version: t.version(kmsg.DescribeGroups), Groups: groups})
	default:
		t.ask(&kmsg.ConsumerGroupDescribeRequest{Version: t.version(kmsg.ConsumerGroupDescribe), Groups: groups})
	}
}

// classicMember is its group's only member between moves, so that no request waits for another's.
type classicMember struct {
	*sequenceTopic
	caller // without an id while it is not in the group
}

func classicGroupMoves(s *sequence) []func() {
	m := &classicMember{s.newTopic(2), outsider}
	if s.sometimes() {
		m.instance = new("static")
	}
	commit, fetch := func() { m.commit(m.caller) }, func() { m.fetchCommits(outsider) }
	return []func(){
		m.join, m.join, m.sync, m.sync, m.sync, m.heartbeat, m.heartbeat, m.handOver, m.leave,
		commit, commit, commit, m.commitLongNote, fetch, fetch, m.administerGroup, m.administerGroup,
	}
}

func (m *classicMember) joinRequest(version int16, c caller) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{pick(m.sequence, m.name, m.name, "missing")}}
	return &kmsg.JoinGroupRequest{
		Version: version, Group: m.name, MemberID: c.id, InstanceID: c.instance, SessionTimeoutMillis: longTimeout, RebalanceTimeoutMillis: longTimeout,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

func (m *classicMember) joinVersion() int16 {
	if m.instance != nil {
		return m.version(kmsg.JoinGroup, 5)
	}
	return m.version(kmsg.JoinGroup)
}

func (m *classicMember) join() {
	request := m.joinRequest(m.joinVersion(), m.caller)
	if m.instance != nil && m.sometimes() {
		request.MemberID = "" // after a restart
	}
	request.Group = mostly(m.sequence, m.name, "")
	request.MemberID = mostly(m.sequence, request.MemberID, ownMemberPrefix+"stranger")
	request.SessionTimeoutMillis = mostly[int32](m.sequence, longTimeout, 10, 10*longTimeout)
	request.ProtocolType = mostly(m.sequence, "consumer", "")
	request.Protocols = mostly(m.sequence, request.Protocols, nil)
	joined := m.ask(request).(*kmsg.JoinGroupResponse)
	if joined.ErrorCode == kerr.MemberIDRequired.Code {
		request.MemberID = joined.MemberID
		joined = m.ask(request).(*kmsg.JoinGroupResponse)
	}
	if joined.ErrorCode == 0 {
		m.caller.id, m.generation = joined.MemberID, joined.Generation
	}
}

func (m *classicMember) sync() {
	c := m.claimed(m.caller)
	m.ask(&kmsg.SyncGroupRequest{
		Version: m.version(kmsg.SyncGroup), Group: m.group(), Generation: c.generation, MemberID: c.id, InstanceID: c.instance,
		ProtocolType: mostly(m.sequence, new("consumer"), new("connect"), nil), Protocol: mostly(m.sequence, new("range"), new("sticky"), nil),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: c.id, MemberAssignment: []byte(pick(m.sequence, "all", "none"))}},
	})
}

func (m *classicMember) heartbeat() {
	c := m.claimed(m.caller)
	m.ask(&kmsg.HeartbeatRequest{Version: m.version(kmsg.Heartbeat), Group: m.group(), Generation: c.generation, MemberID: c.id, InstanceID: c.instance})
}

func (m *classicMember) leave() { m.leaveAs(m.claimed(m.caller)) }

func (m *classicMember) leaveAs(c caller) {
	left := m.ask(&kmsg.LeaveGroupRequest{
		Version: m.version(kmsg.LeaveGroup), Group: m.name, MemberID: c.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: c.id, InstanceID: c.instance}},
	})
	if slices.Max(errorCodes(left)) == 0 {
		m.caller.id, m.generation = "", -1
	}
}

// handOver has a second member join, and the first leave in the middle of the rebalance.
func (m *classicMember) handOver() {
	if m.caller.id == "" {
		return
	}
	request := m.joinRequest(m.version(kmsg.JoinGroup, 4), outsider)
	request.MemberID = m.ask(request).(*kmsg.JoinGroupResponse).MemberID
	kafka, caudal := m.kafka.begin(request), m.caudal.begin(request)
	m.each(func(d *side) {
		d.until("the second member has joined", func() bool {
			return len(d.call(&kmsg.DescribeGroupsRequest{Groups: []string{m.name}}).(*kmsg.DescribeGroupsResponse).Groups[0].Members) == 2
		})
	})
	m.heartbeat()
	m.commit(m.caller)
	m.flawed = true // by the rebalance
	m.sync()
	m.administerGroup()
	m.leaveAs(m.caller)
	joined := m.compare(request, kafka(), caudal()).(*kmsg.JoinGroupResponse)
	m.caller = caller{id: joined.MemberID, generation: joined.Generation}
}

// consumerMember speaks KIP-848. It is alone, since each server may share out partitions in its own way.
type consumerMember struct {
	*sequenceTopic
	caller // at generation 0 while it is not in the group
	owned  []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func consumerGroupMoves(s *sequence) []func() {
	m := &consumerMember{sequenceTopic: s.newTopic(3), caller: caller{id: ownMemberPrefix + "a", instance: pick(s, nil, new("static"))}}
	commit, fetch := func() { m.commit(m.caller) }, func() { m.fetchCommits(m.claimed(m.caller)) }
	return []func(){m.beat, m.beat, m.beat, m.beat, m.beat, m.beat, m.rejoin, commit, commit, commit, fetch, fetch, fetch, m.administerGroup, m.administerGroup}
}

func (m *consumerMember) beat() {
	request := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: mostly(m.sequence, m.name, ""), MemberID: mostly(m.sequence, m.caller.id, ""), InstanceID: m.instance,
		MemberEpoch: m.generation, RebalanceTimeoutMillis: -1, Topics: m.owned,
	}
	if m.generation == 0 {
		request.RebalanceTimeoutMillis = mostly[int32](m.sequence, longTimeout, -1)
		request.SubscribedTopicNames = mostly(m.sequence, []string{m.name}, nil)
		request.SubscribedTopicRegex = mostly(m.sequence, nil, new("("))
		request.ServerAssignor = mostly(m.sequence, new("range"), new("lottery"))
		request.Topics = mostly(m.sequence, []kmsg.ConsumerGroupHeartbeatRequestTopic{}, nil)
	} else {
		request.MemberEpoch = mostly(m.sequence, m.generation, m.generation+5, -3)
		request.MemberID = mostly(m.sequence, request.MemberID, ownMemberPrefix+"stranger")
	}
	answer := m.ask(request).(*kmsg.ConsumerGroupHeartbeatResponse)
	if answer.ErrorCode != 0 {
		return
	}
	if m.generation = answer.MemberEpoch; answer.Assignment != nil {
		m.owned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, share := range answer.Assignment.Topics {
			m.owned = append(m.owned, kmsg.ConsumerGroupHeartbeatRequestTopic(share))
		}
	}
}

func (m *consumerMember) rejoin() {
	left := m.ask(&kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: m.name, MemberID: m.caller.id, InstanceID: m.instance, MemberEpoch: mostly[int32](m.sequence, -1, -2), RebalanceTimeoutMillis: -1,
	})
	if left.(*kmsg.ConsumerGroupHeartbeatResponse).ErrorCode == 0 {
		m.generation, m.flawed, m.remark = 0, true, "after a leave"
		m.beat()
	}
}

// rangeMoves have members join under the range assignor, which leaves a server no choice.
func rangeMoves(s *sequence) []func() {
	t, members := s.newTopic(2+s.Int32N(8)), 0
	join := func() {
		if members++; members > 5 {
			panic(parted{}) // more would show nothing new
		}
		name := fmt.Sprint(s.IntN(1000), "-", members)
		s.ask(&kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: t.name, MemberID: ownMemberPrefix + name, InstanceID: pick(s, nil, nil, new(fmt.Sprint(s.IntN(1000), name))),
			RebalanceTimeoutMillis: longTimeout, SubscribedTopicNames: []string{t.name}, ServerAssignor: new("range"),
			Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		})
		s.ask(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{t.name}})
	}
	return []func(){join}
}
