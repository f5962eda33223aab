package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"caudal/internal/cluster"
)

const (
	lagStep, lagMemory = 15 * time.Second, time.Hour
	// maxHistories bounds the groups of one namespace whose lag is recorded. Those furthest behind come first.
	maxHistories = 1000
)

// lagHistory records the lag in the namespaces that someone has lately asked this node about.
type lagHistory struct {
	mu      sync.Mutex
	watched map[cluster.ID]*watch
}

type watch struct {
	asked  time.Time
	points map[groupKey][]LagPoint
}

type groupKey struct{ namespace, group, protocol, topic string }

func (g GroupFigures) key() groupKey {
	key := groupKey{namespace: g.Namespace, group: g.Name, protocol: g.Protocol}
	if g.Protocol == AMQP {
		key.topic = g.Lags[0].Topic
	}
	return key
}

// byTopic joins the nodes' parts of each group, and keeps its topics apart.
func byTopic(parts []*Snapshot) map[groupKey][]PartitionLag {
	all := map[groupKey][]PartitionLag{}
	for _, part := range parts {
		for _, g := range part.Groups {
			all[g.key()] = ByTopic(append(all[g.key()], g.Lags...))
		}
	}
	return all
}

// totals joins the nodes' parts of each group.
func totals(parts []*Snapshot, now time.Time) map[groupKey]LagPoint {
	all := map[groupKey]LagPoint{}
	for _, part := range parts {
		for _, g := range part.Groups {
			key := g.key()
			sum := all[key]
			for _, lag := range g.Lags {
				sum.Events, sum.Seconds = sum.Events+lag.Events, max(sum.Seconds, lag.Seconds)
			}
			sum.Time = now.UTC()
			all[key] = sum
		}
	}
	return all
}

// Lags gives the groups of a namespace or, unless it is empty, those with that name.
func (s *Service) Lags(ctx context.Context, n *cluster.Namespace, group string) Lags {
	parts, missing := s.Snapshots(ctx, Scope{Namespace: n.Name, Brief: true})
	present, lags := totals(parts, time.Now()), Lags{Groups: []GroupLag{}, MissingNodes: missing}
	topics := byTopic(parts)
	s.lags.mu.Lock()
	defer s.lags.mu.Unlock()
	w := s.lags.watched[n.ID]
	if w == nil {
		w = &watch{}
		w.record(present, len(missing) == 0)
		if s.lags.watched == nil {
			s.lags.watched = map[cluster.ID]*watch{}
		}
		s.lags.watched[n.ID] = w
		s.tasks.Go(func() { s.keepRecording(n, w) })
	}
	w.asked = time.Now()
	for key, point := range present {
		if group != "" && group != key.group {
			continue
		}
		g := GroupLag{Group: key.group, Protocol: key.protocol, Topic: key.topic, LagPoint: point, Topics: []TopicLag{}, History: append([]LagPoint{}, w.points[key]...)}
		for _, lag := range topics[key] {
			g.Topics = append(g.Topics, TopicLag{lag.Topic, lag.Events, lag.Seconds})
		}
		lags.Groups = append(lags.Groups, g)
	}
	slices.SortFunc(lags.Groups, func(a, b GroupLag) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic))
	})
	return lags
}

func (s *Service) keepRecording(n *cluster.Namespace, w *watch) {
	for wanted := true; wanted; {
		select {
		case <-time.After(lagStep):
		case <-s.running.Done():
			return
		}
		parts, missing := s.Snapshots(s.running, Scope{Namespace: n.Name, Brief: true})
		s.lags.mu.Lock()
		w.record(totals(parts, time.Now()), len(missing) == 0)
		if wanted = time.Since(w.asked) < lagMemory && s.cluster.View().Has(n.ID); !wanted {
			delete(s.lags.watched, n.ID)
		}
		s.lags.mu.Unlock()
	}
}

// record forgets a group that is missing only if every node has answered.
func (w *watch) record(present map[groupKey]LagPoint, complete bool) {
	keys := slices.SortedFunc(maps.Keys(present), func(a, b groupKey) int { return cmp.Compare(present[b].Events, present[a].Events) })
	kept := map[groupKey][]LagPoint{}
	for _, key := range keys[:min(len(keys), maxHistories)] {
		points := append(w.points[key], present[key])
		kept[key] = points[max(len(points)-int(lagMemory/lagStep), 0):]
	}
	for key, points := range w.points {
		if !complete && kept[key] == nil && len(kept) < maxHistories {
			kept[key] = points
		}
	}
	w.points = kept
}
