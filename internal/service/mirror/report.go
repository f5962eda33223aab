package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"caudal/internal/cluster"
)

const (
	// A report waits this long for a node, which waits a part of it for new feeds to hear from the source.
	reportPatience, firstWordPatience = 3 * time.Second, time.Second
	pollInterval                      = 20 * time.Millisecond
)

// nodeReport is what one node knows of a mirror.
type nodeReport struct {
	Partitions []Status  `json:"partitions"`
	Findings   *findings `json:"findings,omitempty"`
}

// Statuses describes the partitions that this node copies now. It does no I/O.
func (s *Service) Statuses() (all []Status) {
	for _, w := range s.follow() {
		all = append(all, w.statuses()...)
	}
	return all
}

func (w *worker) statuses() (all []Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.followLeadership()
	for _, f := range w.feeds {
		all = append(all, Status{w.mirror.Namespace, w.mirror.Name, f.topic, f.report()})
	}
	return all
}

func (f *feed) report() PartitionReport {
	end := int64(f.log.Status().End)
	r := PartitionReport{
		Partition: f.index, End: end, SourceEnd: int64(f.sourceEnd), Checked: f.checked, LagEvents: max(int64(f.sourceEnd)-end, 0),
		OpenTransactions: f.log.OpenTransactions(), MissedEvents: f.note.Missed, LastGap: f.note.LastGap,
		Halted: f.note.Halt != "", Problem: f.note.Halt,
	}
	if f.problem != nil && !r.Halted {
		r.Problem = f.problem.Error()
	}
	// While the source cannot be heard, it may have anything.
	if !f.level.IsZero() && (r.LagEvents > 0 || r.Problem != "" && !errors.Is(f.problem, errGone)) {
		r.LagSeconds = math.Round(max(time.Since(f.level).Seconds(), 0)*1000) / 1000
	}
	return r
}

func (w *worker) reportHere(ctx context.Context) (nodeReport, error) {
	ctx, cancel := context.WithTimeout(ctx, firstWordPatience)
	defer cancel()
	r := nodeReport{Partitions: w.statuses()}
	unheard := func(s Status) bool { return s.Problem == "" && !s.Checked }
	for w.mirror.State.Follows() && slices.ContainsFunc(r.Partitions, unheard) && pause(ctx, pollInterval) {
		w.wake()
		r.Partitions = w.statuses()
	}
	if w.cluster.Controller() == w.cluster.Self() {
		r.Findings = w.surveyor.last.Load()
	}
	return r, nil
}

// askNodes leaves out the nodes that do not answer.
func (s *Service) askNodes(ctx context.Context, m *cluster.Mirror) (partitions map[address]PartitionReport, found findings) {
	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	nodes := s.cluster.Live()
	answers := make([]nodeReport, len(nodes))
	var asking sync.WaitGroup
	for i, n := range nodes {
		asking.Go(func() { answers[i], _ = s.report(ctx, n.ID, m) })
	}
	asking.Wait()
	partitions = map[address]PartitionReport{}
	for _, answer := range answers {
		for _, p := range answer.Partitions {
			// A deposed leader may answer too.
			if other, twice := partitions[address{p.Topic, p.Partition}]; !twice || other.End < p.End {
				partitions[address{p.Topic, p.Partition}] = p.PartitionReport
			}
		}
		if answer.Findings != nil && answer.Findings.Time.After(found.Time) {
			found = *answer.Findings
		}
	}
	return partitions, found
}

// gather asks every node.
func (s *Service) gather(ctx context.Context, m *cluster.Mirror) Report {
	r := Report{Summary: summarize(m), Problems: []string{}, Topics: []TopicReport{}}
	if m.State == cluster.MirrorPromoted {
		return r
	}
	partitions, found := s.askNodes(ctx, m)
	r.Groups, r.Surveyed, r.CaughtUp = found.Groups, found.Time, len(found.Unmirrored) == 0 && found.Failure == ""
	if found.Failure != "" {
		r.Problems = append(r.Problems, found.Failure)
	}
	r.Problems = append(r.Problems, found.Warnings...)
	listed := map[string]bool{}
	for _, t := range s.cluster.View().MirroredTopics(m) {
		topic := TopicReport{Name: t.Name, Problem: found.Unmirrored[t.Name]}
		for index := range int32(len(t.Partitions)) {
			p, answered := partitions[address{t.Name, index}]
			if !answered {
				p = PartitionReport{Partition: index, End: -1, SourceEnd: -1, Problem: "the partition has no leader that answers"}
			}
			r.count(p)
			if topic.Partitions = append(topic.Partitions, p); topic.Problem == "" && p.Problem != "" {
				topic.Problem = fmt.Sprintf("partition %d: %s", index, p.Problem)
			}
		}
		r.Topics, listed[t.Name] = append(r.Topics, topic), true
	}
	for name, why := range found.Unmirrored {
		if !listed[name] {
			r.Topics = append(r.Topics, TopicReport{Name: name, Problem: "not mirrored: " + why, Partitions: []PartitionReport{}})
		}
	}
	slices.SortFunc(r.Topics, func(a, b TopicReport) int { return cmp.Compare(a.Name, b.Name) })
	for _, t := range r.Topics {
		if t.Problem != "" {
			r.Problems = append(r.Problems, t.Name+": "+t.Problem)
		}
	}
	return r
}

func (r *Report) count(p PartitionReport) {
	r.LagEvents, r.LagSeconds = r.LagEvents+p.LagEvents, max(r.LagSeconds, p.LagSeconds)
	r.MissedEvents, r.OpenTransactions = r.MissedEvents+p.MissedEvents, r.OpenTransactions+p.OpenTransactions
	r.CaughtUp = r.CaughtUp && p.Checked && p.Problem == "" && p.End == p.SourceEnd
}
