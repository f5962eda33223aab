package capture

import (
	"context"
	"sync"
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/peer"
)

// reportPatience is how long a report waits for a partition's leader.
const reportPatience = 2 * time.Second

// Status is how far one partition is captured.
type Status struct {
	Namespace string `json:"-"`
	Topic     string `json:"-"`
	Partition int32  `json:"partition"`
	// NextOffset is the first that is in no file yet, or -1 while that is unknown.
	NextOffset int64 `json:"next_offset"`
	// The backlog runs from there to the log's end. Its events are offsets, and its bytes are as stored.
	BacklogEvents int64 `json:"backlog_events"`
	BacklogBytes  int64 `json:"backlog_bytes"`
	// LastFile is the newest that holds events.
	LastFile     string    `json:"last_file,omitempty"`
	LastFileTime time.Time `json:"last_file_time,omitzero"`
	// Failing says that the latest attempt failed. LastError stays after that has passed.
	Failing       bool      `json:"failing"`
	LastError     string    `json:"last_error,omitempty"`
	LastErrorTime time.Time `json:"last_error_time,omitzero"`
}

// Report is a topic's capture. It has no partitions unless that is enabled.
type Report struct {
	Enabled       bool     `json:"enabled"`
	Destination   string   `json:"destination"`
	Container     string   `json:"container"`
	Encoding      string   `json:"encoding"`
	BacklogEvents int64    `json:"backlog_events"`
	BacklogBytes  int64    `json:"backlog_bytes"`
	Partitions    []Status `json:"partitions"`
}

// Statuses describes the partitions that this node captures now. It does no I/O.
func (s *Service) Statuses() []Status { return s.statuses(func(*task) bool { return true }) }

func (s *Service) statuses(wanted func(*task) bool) (all []Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tasks {
		if t.leading && wanted(t) {
			all = append(all, t.status())
		}
	}
	return all
}

// status counts the whole log as backlog until the ledger has said otherwise.
func (t *task) status() Status {
	log := t.copy.Status()
	status := Status{
		Namespace: t.topic.Namespace, Topic: t.topic.Name, Partition: t.index, NextOffset: -1,
		BacklogEvents: int64(log.End - log.Start), BacklogBytes: t.backlogBytes,
		LastFile: t.LastFile, LastFileTime: t.LastFileTime,
		Failing: t.failures > 0, LastError: t.lastError, LastErrorTime: t.lastErrorTime,
	}
	if next := max(t.Next, log.Start); t.loaded || log.Start == log.End {
		status.NextOffset, status.BacklogEvents = int64(next), int64(max(log.End-next, 0))
	}
	return status
}

func (s *Service) reportHere(_ context.Context, led peer.Led, _ struct{}) ([]Status, error) {
	s.mu.Lock()
	s.follow()
	for index := range led.Topic.Partitions {
		if t := s.byPartition[cluster.PartitionRef{Topic: led.Topic.ID, Partition: int32(index)}]; t != nil {
			s.consider(t, time.Now())
		}
	}
	s.mu.Unlock()
	return s.statuses(func(t *task) bool { return t.topic.ID == led.Topic.ID }), nil
}

// Report asks each node that leads any of a topic's partitions. It takes the right to see the topic's settings.
func (s *Service) Report(ctx context.Context, session *broker.Session, topic string) (Report, error) {
	t, err := session.TopicSettings(topic)
	if err != nil {
		return Report{}, err
	}
	c := t.Config.Capture
	report := Report{Enabled: c.Enabled, Destination: c.Destination, Container: c.Container, Encoding: c.Encoding, Partitions: []Status{}}
	if !c.Enabled {
		return report, nil
	}
	oneOfEach := map[int32]int32{}
	for index, p := range t.Partitions {
		oneOfEach[s.cluster.Leader(p).Node] = int32(index)
		report.Partitions = append(report.Partitions, Status{
			Partition: int32(index), NextOffset: -1, Failing: true, LastError: "the partition has no leader that answers", LastErrorTime: time.Now().UTC(),
		})
	}
	delete(oneOfEach, cluster.NoNode)

	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	var asking sync.WaitGroup
	answers := make(chan []Status, len(oneOfEach))
	for _, index := range oneOfEach {
		asking.Go(func() {
			statuses, _ := s.report.Call(ctx, t, index, struct{}{}) // What a node does not answer stays failing.
			answers <- statuses
		})
	}
	asking.Wait()
	close(answers)
	for statuses := range answers {
		for _, status := range statuses {
			if int(status.Partition) < len(report.Partitions) {
				report.Partitions[status.Partition] = status
			}
		}
	}
	for _, status := range report.Partitions {
		report.BacklogEvents += status.BacklogEvents
		report.BacklogBytes += status.BacklogBytes
	}
	return report, nil
}
