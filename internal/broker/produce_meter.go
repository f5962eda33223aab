package broker

import (
	"sync"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/partition"
)

// meteredAppend stands in as an append's Done, so that only what became durable counts as traffic.
type meteredAppend struct {
	append        *partition.Append
	done          interface{ Done() }
	session       *Session
	tenant        *tenant
	topic         *topicMeter
	events, bytes int64
	began         time.Time
}

var meteredAppends = sync.Pool{New: func() any { return new(meteredAppend) }}

// startAppend charges a batch that has passed every check, and sends it to its leader.
func (s *Session) startAppend(topic *cluster.Topic, index int32, a *partition.Append) {
	if t := s.tenant(); t != nil {
		m := meteredAppends.Get().(*meteredAppend)
		*m = meteredAppend{a, a.Done, s, t, s.topicMeter(t, topic), int64(a.Batch.Count()), int64(len(a.Batch)), time.Now()}
		if a.Done = m; t.limited.Load() {
			s.spend(t, topic, cluster.Producing, m.began, m.events, m.bytes)
		}
	}
	s.broker.router.Append(&s.producer, topic, index, a, s.reach)
}

// Done is called by the partition.
func (m *meteredAppend) Done() {
	if err := m.append.Err; err != nil {
		m.session.countFailure(m.topic, err)
	} else {
		m.topic.counts[Requests].Add(1)
		m.topic.counts[EventsIn].Add(m.events)
		m.topic.counts[BytesIn].Add(m.bytes)
		m.tenant.appendSeconds.Observe(time.Since(m.began).Seconds())
		m.session.broker.meters.traffic.ring()
	}
	done := m.done
	m.append.Done, *m = done, meteredAppend{}
	meteredAppends.Put(m)
	done.Done()
}
