// Package capture archives topics, each partition on the node that leads it.
//
// A window's file is staged where nobody sees it. Then its offsets, its name and a
// random mark are committed to the ledger, the file is published unless the name is
// taken, and the window is committed as done. Whoever finds a window that is not done
// looks for the mark in the file of that name, and otherwise writes the same offsets
// again. Every commit is a compare-and-set, so a deposed leader can at most publish
// the file that its successor would. Retention and compaction get only what is done.
//
// While no topic is captured, the service sleeps until the metadata changes.
package capture

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/service/schema"
)

const (
	// tick is how often the partitions are looked at, which spares the append path any hook.
	tick = 200 * time.Millisecond
	// laneWidth is how many files a node writes to one destination at a time. It bounds capture's memory.
	laneWidth = 4
)

// Config is what the operator sets.
type Config struct {
	// Destinations are by name, in lower case.
	Destinations map[string]*Destination
}

// Options are what Open needs.
type Options struct {
	Config
	Broker  *broker.Broker
	Schemas *schema.Service
	// Folder, unless empty, is a lone node's default destination. With Dev it also stands in for any unknown one.
	Folder string
	Dev    bool
	Logger *slog.Logger
}

// Service runs on every node.
type Service struct {
	broker       *broker.Broker
	cluster      *cluster.Cluster
	schemas      *schema.Service
	destinations destinations
	report       *peer.Method[struct{}, []Status]
	logger       *slog.Logger
	// complaints keeps an outage from logging a line for each partition and attempt.
	complaints rate.Sometimes

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu          sync.Mutex
	view        *cluster.View // that tasks follow
	tasks       []*task
	byPartition map[cluster.PartitionRef]*task
	// lanes are by destination, so that one which hangs holds up no other. That of reading has no name.
	lanes map[string]*lane
}

// lane is a queue, which holds a task once at most, and the number of goroutines that serve it.
type lane struct {
	waiting []*job
	serving int
}

// Open must precede the broker's Serve.
func Open(o Options) *Service {
	s := &Service{
		broker: o.Broker, cluster: o.Broker.Cluster(), schemas: o.Schemas, destinations: newDestinations(o), logger: o.Logger,
		complaints: rate.Sometimes{Interval: 10 * time.Second}, lanes: map[string]*lane{},
	}
	s.report = peer.Register(o.Broker.Router(), "capture.report", s.reportHere)
	o.Broker.CheckTopicsWith(s.checkTopic)
	s.running, s.stop = context.WithCancel(context.Background())
	s.workers.Go(s.run)
	return s
}

// Close abandons the files that are on their way. The next leader writes them again.
func (s *Service) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.workers.Wait()
}

func (s *Service) run() {
	changed := make(chan struct{}, 1)
	s.cluster.Watch(changed)
	defer s.cluster.Unwatch(changed)
	for s.running.Err() == nil {
		if idle := s.step(); idle {
			select {
			case <-changed:
			case <-s.running.Done():
			}
		}
		select {
		case <-time.After(tick):
		case <-s.running.Done():
		}
	}
}

func (s *Service) step() (idle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follow()
	now := time.Now()
	for _, t := range s.tasks {
		s.consider(t, now)
	}
	return len(s.tasks) == 0
}

// follow makes the tasks those of this node's copies of captured partitions.
func (s *Service) follow() {
	view := s.cluster.View()
	if view == s.view {
		return
	}
	former := s.byPartition
	s.view, s.tasks, s.byPartition = view, nil, make(map[cluster.PartitionRef]*task, len(former))
	for namespace := range view.AllNamespaces() {
		for topic := range view.Topics(namespace.Name) {
			for index := 0; index < len(topic.Partitions) && topic.Config.Capture.Enabled; index++ {
				if _, here := topic.Partitions[index].On(s.cluster.Self()); !here {
					continue
				}
				ref := cluster.PartitionRef{Topic: topic.ID, Partition: int32(index)}
				t := former[ref]
				if t != nil && t.copy == s.cluster.Partition(topic.Partitions[index]) {
					delete(former, ref)
				} else {
					t = &task{topic: topic, index: ref.Partition}
				}
				t.follow(topic)
				s.tasks, s.byPartition[ref] = append(s.tasks, t), t
			}
		}
	}
	for _, t := range former {
		t.abandon()
	}
}

// consider starts what is due for a partition.
func (s *Service) consider(t *task, now time.Time) {
	if t.copy == nil {
		if t.copy = s.cluster.Partition(t.topic.Partitions[t.index]); t.copy == nil {
			return
		}
	}
	work := t.due(now)
	if work == nothing || s.running.Err() != nil {
		return
	}
	j := &job{Service: s, task: t, work: work, topic: t.topic, index: t.index, copy: t.copy, state: t.state}
	j.ctx, j.cancel = context.WithCancel(s.running)
	t.job = j

	name := ""
	if work.writes() {
		name = s.destinations.lane(t.topic.Config.Capture.Destination)
	}
	l := s.lanes[name]
	if l == nil {
		l = new(lane)
		s.lanes[name] = l
	}
	if l.waiting = append(l.waiting, j); l.serving < laneWidth {
		l.serving++
		s.workers.Go(func() { s.serve(l) })
	}
}

func (s *Service) serve(l *lane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(l.waiting) > 0 {
		j := l.waiting[0]
		l.waiting[0], l.waiting = nil, l.waiting[1:]
		s.mu.Unlock()
		err := j.run()
		s.mu.Lock()
		if j.task.job == j && s.running.Err() == nil {
			s.finish(j, err)
		}
		j.cancel()
	}
	l.waiting = nil
	l.serving--
}

func (s *Service) finish(j *job, err error) {
	t, now := j.task, time.Now()
	if t.settle(j, err, now) {
		s.complaints.Do(func() {
			s.logger.Error("cannot capture a partition; will try again", "namespace", t.topic.Namespace, "topic", t.topic.Name, "partition", t.index, "error", err)
		})
	}
	s.consider(t, now)
}
