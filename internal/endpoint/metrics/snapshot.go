package metrics

import (
	"fmt"
	"net"
	"slices"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/service/monitor"
)

// kafkaListeners are tried in this order for a node's address.
var kafkaListeners = []string{"kafka_tls", "kafka"}

// unnamedFigures are those that a request can have whose topic does not exist.
var unnamedFigures = []broker.Figure{broker.Requests, broker.UserErrors, broker.ServerErrors}

// add takes the labels that tell the node from others on the page. Only what every node has of its own gets them.
func (p *page) add(s *monitor.Snapshot, node labels) {
	if s.Speaks {
		p.addMembers(s)
	}
	for _, n := range s.Namespaces {
		in := unlabelled.with("namespace", n.Name)
		p.addTraffic(n.Traffic, in+node)
		if s.Speaks && n.Limit != nil {
			p.addUnits(n, in)
		}
		for _, t := range n.Topics {
			p.addTopic(t, in.with("topic", t.Name), node, s.Speaks)
		}
	}
	for _, g := range s.Groups {
		p.addGroup(g)
	}
	for _, c := range s.Captures {
		l := node.with("namespace", c.Namespace).with("topic", c.Topic)
		set(p, backlogEvents, l, c.BacklogEvents)
		set(p, backlogBytes, l, c.BacklogBytes)
		set(p, captureFailing, l, c.Failing)
	}
	for _, c := range s.Connectors {
		p.addConnector(c, node)
	}
	for _, m := range s.Mirrors {
		l := node.with("namespace", m.Namespace).with("mirror", m.Mirror).with("topic", m.Topic)
		set(p, mirrorLagEvents, l, m.LagEvents)
		set(p, mirrorLagSeconds, l, m.LagSeconds)
		set(p, mirrorMissed, l, m.MissedEvents)
		set(p, mirrorFailing, l, m.Failing)
	}
	if s.Own != nil {
		p.addNode(s.Own, node)
	}
}

func (p *page) addMembers(s *monitor.Snapshot) {
	up := 0
	for _, m := range s.Members {
		id := unlabelled.with("id", fmt.Sprint(m.ID))
		if up += oneIf(m.Up); s.Own != nil {
			set(p, nodeUp, id, oneIf(m.Up))
		}
		for _, name := range kafkaListeners {
			if at, open := m.Listeners[name]; open && m.Up {
				set(p, brokerInfo, id.with("address", net.JoinHostPort(at.Host, fmt.Sprint(at.Port))), 1)
				break
			}
		}
	}
	set(p, brokers, unlabelled, up)
}

func (p *page) addTraffic(t broker.Traffic, in labels) {
	set(p, connections, in, t.Opened-t.Closed)
	set(p, connectionsOpened, in, t.Opened)
	set(p, connectionsClosed, in, t.Closed)
	set(p, connectionsRefused, in, t.TurnedAway)
	for _, topic := range t.Topics {
		l := in.with("topic", topic.Name)
		for figure, n := range topic.Counts {
			if topic.Name != "" || slices.Contains(unnamedFigures, broker.Figure(figure)) {
				set(p, traffic[figure], l, n)
			}
		}
	}
}

func (p *page) addUnits(n monitor.NamespaceFigures, in labels) {
	set(p, units, in, n.Limit.Units)
	if n.Maximum > 0 {
		set(p, mostUnits, in, n.Maximum)
	}
	incoming, outgoing := in.with("direction", "incoming"), in.with("direction", "outgoing")
	set(p, byteLimit, incoming, n.Limit.BytesIn)
	set(p, byteLimit, outgoing, n.Limit.BytesOut)
	set(p, eventsLimit, incoming, n.Limit.EventsIn)
	set(p, eventsLimit, outgoing, n.Limit.EventsOut)
}

func (p *page) addTopic(t monitor.TopicFigures, topic, node labels, speaks bool) {
	if speaks {
		set(p, topicPartitions, topic, t.Count)
	}
	var bytes int64
	for _, f := range t.Partitions {
		l := topic.withPartition(f.Index)
		if bytes += f.Bytes; f.Leader != cluster.NoNode {
			set(p, endOffset, l, f.End)
			set(p, startOffset, l, f.Start)
		}
		set(p, leader, l, f.Leader)
		set(p, preferred, l, oneIf(f.Preferred))
		set(p, replicas, l, f.Replicas)
		set(p, inSync, l, f.InSync)
		set(p, underReplicated, l, oneIf(f.UnderReplicated))
	}
	set(p, topicBytes, topic+node, bytes)
}

func (p *page) addGroup(g monitor.GroupFigures) {
	group, isKafka := unlabelled.with("consumergroup", legible(g.Name)).with("namespace", g.Namespace), g.Protocol == monitor.Kafka
	protocol := unlabelled.with("protocol", g.Protocol)
	for _, lag := range g.Lags {
		l := group.with("topic", lag.Topic).withPartition(lag.Partition)
		if isKafka {
			set(p, groupOffset, l, lag.Offset)
		}
		if isKafka && lag.Events >= 0 {
			set(p, groupLag, l, lag.Events)
		}
		if l += protocol; lag.Events >= 0 {
			set(p, lagEvents, l, lag.Events)
		}
		if lag.Seconds >= 0 {
			set(p, lagSeconds, l, lag.Seconds)
		}
	}
	if !isKafka {
		return
	}
	set(p, groupMembers, group, g.Members)
	for _, sum := range monitor.ByTopic(g.Lags) {
		l := group.with("topic", sum.Topic)
		set(p, groupOffsetSum, l, sum.Offset)
		set(p, groupLagSum, l, sum.Events)
	}
}

func (p *page) addNode(own *monitor.NodeFigures, node labels) {
	set(p, healthy, node, oneIf(own.Healthy))
	set(p, controller, node, oneIf(own.Controller))
	set(p, nodeReplicas, node, own.Replicas)
	set(p, nodeLeaders, node, own.Leaders)
	if own.FreeBytes >= 0 {
		set(p, freeBytes, node, own.FreeBytes)
	}
	set(p, storedBytes, node, own.StoredBytes)
	set(p, innerLeaderless, node, own.Leaderless)
	set(p, innerShort, node, own.UnderReplicated)
	set(p, damagedCopies, node, own.Integrity.Damaged)
	set(p, damageFound, node, own.Integrity.Found)
	set(p, scrubbedBytes, node, own.Integrity.ScrubbedBytes)
	set(p, scrubbedAt, node, own.Integrity.ScrubbedAt)
	set(p, lackingBatches, node, own.LackingBatches)
	set(p, lackingBytes, node, own.LackingBytes)
}
