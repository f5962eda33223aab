package monitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"caudal/internal/cluster"
)

// The thresholds are those of deploy/monitoring/alerts.yml.
const (
	serverErrorShare = 0.01
	highLag          = 100_000
	leastFreeShare   = 0.1
	leastFreeBytes   = 1 << 30

	critical, warning = "critical", "warning"
)

// Alerts gives those of a namespace or, with nil, of the cluster. Unlike
// Prometheus's rules, they do not wait for a condition to last.
func (s *Service) Alerts(ctx context.Context, n *cluster.Namespace) Alerts {
	scope := Scope{Brief: true}
	if n != nil {
		scope.Namespace = n.Name
	}
	rates := make(chan Rates, 1)
	go func() { rates <- s.Rates(ctx, n, nil) }()
	parts, missing := s.Snapshots(ctx, scope)
	alerts := slices.Concat(trafficAlerts((<-rates).Topics), lagAlerts(parts), topicAlerts(parts), connectorAlerts(parts), nodeAlerts(parts))
	for _, node := range missing {
		if n == nil {
			alerts = append(alerts, Alert{Name: "CaudalNodeDown", Severity: critical, Node: node, Summary: fmt.Sprintf("Node %d does not answer.", node)})
		}
	}
	slices.SortFunc(alerts, func(a, b Alert) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Summary, b.Summary))
	})
	return Alerts{append([]Alert{}, alerts...)}
}

func trafficAlerts(topics []TopicFlow) (alerts []Alert) {
	sums := map[string]Flow{}
	for _, t := range topics {
		sum := sums[t.Namespace]
		sums[t.Namespace] = Flow{Requests: sum.Requests + t.Requests, Throttled: sum.Throttled + t.Throttled, ServerErrors: sum.ServerErrors + t.ServerErrors}
	}
	for name, sum := range sums {
		if sum.Throttled > 0 {
			alerts = append(alerts, Alert{Name: "CaudalThrottling", Severity: warning, Namespace: name,
				Summary: fmt.Sprintf("Clients of %s have been throttled in the last minute.", name)})
		}
		if sum.ServerErrors > serverErrorShare*sum.Requests {
			alerts = append(alerts, Alert{Name: "CaudalServerErrors", Severity: critical, Namespace: name,
				Summary: fmt.Sprintf("The server has failed %.1f%% of the requests to %s in the last minute.", 100*sum.ServerErrors/sum.Requests, name)})
		}
	}
	return alerts
}

func lagAlerts(parts []*Snapshot) (alerts []Alert) {
	for key, lag := range totals(parts, time.Now()) {
		if lag.Events > highLag {
			alerts = append(alerts, Alert{Name: "CaudalConsumerLag", Severity: warning, Namespace: key.namespace, Topic: key.topic, Group: key.group,
				Summary: fmt.Sprintf("The group %s of %s is %s events behind.", key.group, key.namespace, humanize.Comma(lag.Events))})
		}
	}
	return alerts
}

// topicAlerts count the partitions that are concerned.
func topicAlerts(parts []*Snapshot) (alerts []Alert) {
	leaderless := Alert{Name: "CaudalLeaderlessPartitions", Severity: critical, Summary: "Partitions of %s without a leader: %d."}
	short := Alert{Name: "CaudalUnderReplicatedPartitions", Severity: warning, Summary: "Partitions of %s that are short of copies: %d."}
	uncaptured := Alert{Name: "CaudalCaptureFailing", Severity: critical, Summary: "Partitions of %s whose capture fails: %d."}
	unmirrored := Alert{Name: "CaudalMirrorFailing", Severity: critical, Summary: "Partitions of %s whose mirror fails: %d."}
	counts := map[Alert]int{}
	add := func(a Alert, namespace, topic string, n int) {
		a.Namespace, a.Topic = namespace, topic
		counts[a] += n
	}
	for _, part := range parts {
		for _, n := range part.Namespaces {
			for _, t := range n.Topics {
				for _, p := range t.Partitions {
					if p.Leader == cluster.NoNode {
						add(leaderless, n.Name, t.Name, 1)
					} else if p.UnderReplicated {
						add(short, n.Name, t.Name, 1)
					}
				}
			}
		}
		for _, c := range part.Captures {
			add(uncaptured, c.Namespace, c.Topic, c.Failing)
		}
		for _, m := range part.Mirrors {
			add(unmirrored, m.Namespace, m.Topic, m.Failing)
		}
		if part.Own != nil {
			add(leaderless, "", "", part.Own.Leaderless)
			add(short, "", "", part.Own.UnderReplicated)
		}
	}
	for a, n := range counts {
		name := a.Namespace + "/" + a.Topic
		if a.Topic == "" {
			name = "the internal topics"
		}
		if a.Summary = fmt.Sprintf(a.Summary, name, n); n > 0 {
			alerts = append(alerts, a)
		}
	}
	return alerts
}

func nodeAlerts(parts []*Snapshot) (alerts []Alert) {
	for _, part := range parts {
		own := part.Own
		if own == nil {
			continue
		}
		if !own.Healthy {
			alerts = append(alerts, Alert{Name: "CaudalNodeUnhealthy", Severity: critical, Node: part.Node,
				Summary: fmt.Sprintf("Node %d cannot do its work. Its log says why.", part.Node)})
		}
		if damaged := own.Integrity.Damaged; damaged > 0 {
			alerts = append(alerts, Alert{Name: "CaudalDamagedCopies", Severity: critical, Node: part.Node,
				Summary: fmt.Sprintf("Damaged copies on node %d that are not rebuilt: %d.", part.Node, damaged)})
		}
		if free := float64(own.FreeBytes); free >= 0 && free < max(leastFreeBytes, leastFreeShare*(free+float64(own.StoredBytes))) {
			alerts = append(alerts, Alert{Name: "CaudalDiskLow", Severity: critical, Node: part.Node,
				Summary: fmt.Sprintf("Node %d has %s of disk left.", part.Node, humanize.IBytes(uint64(own.FreeBytes)))})
		}
	}
	return alerts
}
