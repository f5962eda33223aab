package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/quota"
)

const (
	// Steps begin at the same moments on every node, so their histories add up.
	step                   = 5 * time.Second
	keptTime, averagedTime = 15 * time.Minute, time.Minute
)

// history is this node's recent traffic. Steps and topics without any take no room.
type history struct {
	mu    sync.Mutex
	steps map[int64]map[source]broker.Counts // by the Unix time of their start
}

type source struct{ namespace, topic cluster.ID }

func (h *history) add(at time.Time, news []broker.Traffic) {
	maps.DeleteFunc(h.steps, func(start int64, _ map[source]broker.Counts) bool { return start < at.Add(-keptTime-step).Unix() })
	start := at.Truncate(step).Unix()
	for _, n := range news {
		for _, t := range n.Topics {
			if h.steps == nil {
				h.steps = map[int64]map[source]broker.Counts{}
			}
			if h.steps[start] == nil {
				h.steps[start] = map[source]broker.Counts{}
			}
			addTo(h.steps[start], source{n.ID, t.ID}, t.Counts)
		}
	}
}

func addTo[K comparable](sums map[K]broker.Counts, key K, more broker.Counts) {
	sum := sums[key]
	sum.Add(more)
	sums[key] = sum
}

// selection picks traffic. An id that is zero picks all.
type selection struct {
	Namespace cluster.ID `json:"namespace"`
	Topic     cluster.ID `json:"topic"`
	// Since is the first step that counts for recent.Topics.
	Since int64 `json:"since"`
}

func picks(wanted, id cluster.ID) bool { return wanted == cluster.ID{} || wanted == id }

type recent struct {
	Steps       map[int64]broker.Counts      `json:"steps"`
	Topics      map[cluster.ID]broker.Counts `json:"topics"`
	Connections int64                        `json:"connections"`
}

func newRecent() recent {
	return recent{Steps: map[int64]broker.Counts{}, Topics: map[cluster.ID]broker.Counts{}}
}

func (s *Service) recentHere(_ context.Context, q selection) (recent, error) {
	s.sample(time.Now())
	r := newRecent()
	for n := range s.cluster.View().AllNamespaces() {
		if picks(q.Namespace, n.ID) {
			r.Connections += s.Broker.Connections(n)
		}
	}
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	for start, sources := range s.history.steps {
		var sum broker.Counts
		for from, counts := range sources {
			if !picks(q.Namespace, from.namespace) || !picks(q.Topic, from.topic) {
				continue
			}
			if sum.Add(counts); start >= q.Since {
				addTo(r.Topics, from.topic, counts)
			}
		}
		r.Steps[start] = sum
	}
	return r, nil
}

// Rates gives the traffic of a topic or, where that is nil, of a namespace or the cluster.
func (s *Service) Rates(ctx context.Context, n *cluster.Namespace, topic *cluster.Topic) Rates {
	now := time.Now()
	present := now.Truncate(step)
	since := present.Add(step - averagedTime)
	rates, q := Rates{StepSeconds: int(step.Seconds()), Topics: []TopicFlow{}}, selection{Since: since.Unix()}
	if n != nil {
		q.Namespace, rates.Limit = n.ID, LimitOf(n)
	}
	if topic != nil {
		q.Topic = topic.ID
	}
	var answers []recent
	answers, rates.MissingNodes = s.recents.askAll(ctx, q)
	all := newRecent()
	for _, r := range answers {
		rates.Connections += r.Connections
		for start, counts := range r.Steps {
			addTo(all.Steps, start, counts)
		}
		for id, counts := range r.Topics {
			addTo(all.Topics, id, counts)
		}
	}
	for at := present.Add(-keptTime); at.Before(present); at = at.Add(step) {
		rates.Points = append(rates.Points, Point{at.UTC(), flowOf(all.Steps[at.Unix()], step)})
	}
	var sum broker.Counts
	for id, counts := range all.Topics {
		sum.Add(counts)
		if t := s.cluster.View().TopicByID(id); t != nil {
			rates.Topics = append(rates.Topics, TopicFlow{t.Namespace, t.Name, flowOf(counts, now.Sub(since))})
		}
	}
	rates.Now = flowOf(sum, now.Sub(since))
	slices.SortFunc(rates.Topics, func(a, b TopicFlow) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Topic, b.Topic))
	})
	return rates
}

func flowOf(c broker.Counts, within time.Duration) Flow {
	rate := func(f broker.Figure) float64 { return float64(c[f]) / within.Seconds() }
	return Flow{
		rate(broker.EventsIn), rate(broker.BytesIn), rate(broker.EventsOut), rate(broker.BytesOut),
		rate(broker.Requests), rate(broker.ThrottledRequests), rate(broker.UserErrors), rate(broker.ServerErrors),
	}
}

// LimitOf is nil for a namespace without units.
func LimitOf(n *cluster.Namespace) *Limit {
	if n.Throughput() == 0 {
		return nil
	}
	worth := quota.Worth(n.Throughput())
	in, out := worth[cluster.Producing], worth[cluster.Consuming]
	return &Limit{n.Units.Capacity, in.Events, in.Bytes, out.Events, out.Bytes}
}
