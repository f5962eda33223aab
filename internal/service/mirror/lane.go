package mirror

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/cluster"
	"caudal/internal/record"
)

const (
	fetchBytes, leastPartitionBytes = 4 << 20, 1 << 20
	// fetchWait is also how long a feed may wait to join its lane.
	fetchWait = 250 * time.Millisecond
	// leastIdleFetch keeps a source that answers at once with nothing of use from taking a whole core.
	leastIdleFetch = 20 * time.Millisecond
)

// lane fetches for all the feeds whose partitions one of the source's brokers leads. It asks for
// more as soon as it has handed an answer to the logs, so the network and the disks work side by side.
type lane struct {
	worker  *worker
	id      int32
	broker  *kgo.Broker
	fetches uint64
	// feeds is guarded by the worker's mutex.
	feeds []*feed
}

func (l *lane) run() {
	paused := l.worker.mirror.State == cluster.MirrorPaused
	for feeds := l.take(); len(feeds) > 0; feeds = l.take() {
		if feeds = l.place(feeds, paused); paused {
			pause(l.worker.ctx, min(l.worker.interval(), time.Second))
		} else if len(feeds) > 0 {
			began := time.Now()
			if feeds = l.fetch(feeds); !slices.ContainsFunc(feeds, func(f *feed) bool { return f.served == l.fetches }) {
				pause(l.worker.ctx, leastIdleFetch-time.Since(began))
			}
		}
		l.worker.mu.Lock()
		l.feeds = append(feeds, l.feeds...)
		l.worker.mu.Unlock()
	}
}

// take returns the lane's feeds that this node still leads, or ends the lane.
func (l *lane) take() (feeds []*feed) {
	w := l.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	feeds, l.feeds = slices.DeleteFunc(l.feeds, func(f *feed) bool { return w.feeds[f.ref] != f }), nil
	if len(feeds) == 0 || w.ctx.Err() != nil {
		delete(w.lanes, l.id)
		return nil
	}
	return feeds
}

// keep returns the feeds for which step succeeds. The others go back to the worker.
func keep(feeds []*feed, step func(*feed) error) []*feed {
	return slices.DeleteFunc(feeds, func(f *feed) bool {
		err := step(f)
		if err != nil {
			f.rest(err)
		}
		return err != nil
	})
}

// place looks up the bounds for the feeds that are new to the lane. A paused mirror does only this, to know its lag.
func (l *lane) place(feeds []*feed, paused bool) []*feed {
	asked := map[address]int32{}
	for _, f := range feeds {
		if !f.placed {
			asked[f.address] = f.sourceEpoch
		}
	}
	if len(asked) == 0 {
		return feeds
	}
	starts := bounds(l.worker.ctx, l.broker, earliest, asked)
	ends := bounds(l.worker.ctx, l.broker, latest, asked)
	return keep(feeds, func(f *feed) error {
		start, end := starts[f.address], ends[f.address]
		if err := cmp.Or(start.err, end.err); err != nil || f.placed {
			return err
		}
		return f.place(start.offset, end.offset, paused)
	})
}

// fetchRequest stops at the first version with topic ids, or before it for a source that gives none.
type fetchRequest struct {
	*kmsg.FetchRequest
	byName bool
}

func (r fetchRequest) MaxVersion() int16 {
	if r.byName {
		return 12
	}
	return 13
}

// fetchKey has a topic's name or its id, whichever an answer has.
type fetchKey struct {
	address
	id [16]byte
}

func (l *lane) request(feeds []*feed) fetchRequest {
	r := fetchRequest{FetchRequest: kmsg.NewPtrFetchRequest()}
	r.MinBytes, r.MaxBytes, r.MaxWaitMillis = 1, fetchBytes, int32(fetchWait.Milliseconds())
	// Only the first partition with data may exceed the limits, so those that have waited longest go first (KIP-74).
	slices.SortStableFunc(feeds, func(a, b *feed) int { return cmp.Or(cmp.Compare(a.served, b.served), cmp.Compare(a.topic, b.topic)) })
	for _, f := range feeds {
		if n := len(r.Topics); n == 0 || r.Topics[n-1].Topic != f.topic {
			r.Topics, r.byName = append(r.Topics, kmsg.FetchRequestTopic{Topic: f.topic, TopicID: f.sourceID}), r.byName || f.sourceID == [16]byte{}
		}
		p, t := kmsg.NewFetchRequestTopicPartition(), &r.Topics[len(r.Topics)-1]
		p.Partition, p.CurrentLeaderEpoch, p.FetchOffset = f.index, f.sourceEpoch, int64(f.position)
		p.PartitionMaxBytes = int32(max(fetchBytes/len(feeds), leastPartitionBytes))
		t.Partitions = append(t.Partitions, p)
	}
	return r
}

func (l *lane) fetch(feeds []*feed) []*feed {
	w := l.worker
	answer, err := l.broker.Request(w.ctx, l.request(feeds))
	response, _ := answer.(*kmsg.FetchResponse)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	answers, d := map[fetchKey]*kmsg.FetchResponseTopicPartition{}, &delivery{service: w.Service}
	if err == nil {
		for _, t := range response.Topics {
			for i, p := range t.Partitions {
				answers[fetchKey{address{t.Topic, p.Partition}, t.TopicID}] = &t.Partitions[i]
				d.bytes = min(d.bytes+int64(len(p.RecordBatches)), w.memory)
			}
		}
		err = w.unwritten.Acquire(w.ctx, d.bytes)
	}
	if err != nil {
		return keep(feeds, func(*feed) error { return err })
	}
	d.hold()
	defer d.release()
	l.fetches++
	return keep(feeds, func(f *feed) error {
		p := cmp.Or(answers[fetchKey{address: f.address}], answers[fetchKey{address{index: f.index}, f.sourceID}])
		switch refusal := f.refusal.Load(); {
		case refusal != nil:
			return *refusal
		case p == nil:
			return nil
		case p.ErrorCode != 0:
			return kerr.ErrorForCode(p.ErrorCode)
		}
		return l.serve(f, p, d)
	})
}

func (l *lane) serve(f *feed, p *kmsg.FetchResponseTopicPartition, d *delivery) error {
	before, sourceEnd := f.position, record.Offset(p.HighWatermark)
	if err := f.take(p.RecordBatches, d); err != nil {
		return err
	}
	if f.position > before {
		f.served = l.fetches
	} else if f.position > f.end && f.position == sourceEnd {
		// The source has deleted all of its events, and the next one must still get its offset.
		filler := record.Filler(sourceEnd)
		if err := filler.CheckCopy(); err != nil {
			return fmt.Errorf("the end of the source's log: %w", err)
		}
		f.append(filler, d)
	}
	compared, committed := f.position >= f.end, f.log.Status().End
	if compared {
		f.log.FollowStart(f.tenure, record.Offset(p.LogStartOffset))
	}
	// The feed has recovered only once the log takes what it is given.
	f.hear(max(sourceEnd, f.end), compared && (committed > f.placedAt || committed == f.end))
	return nil
}

// delivery is one answer's share of the service's memory. Its batches share one buffer.
type delivery struct {
	service *Service
	bytes   int64
	holders atomic.Int64
}

func (d *delivery) hold() { d.holders.Add(1) }

func (d *delivery) release() {
	if d.holders.Add(-1) == 0 {
		d.service.unwritten.Release(d.bytes)
	}
}
