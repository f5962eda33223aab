package pair

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/ledger"
	"caudal/internal/peer"
	"caudal/internal/record"
)

const cutKey = "cut"

// ends are the next offsets of each topic's partitions, by its public id.
type ends map[cluster.ID][]int64

// cut is what a side had of the other's events when it was forced to take over. Up to there, their logs are the same.
type cut struct {
	// Revision is the pair's when it was forced.
	Revision uint64 `json:"revision"`
	Term     uint64 `json:"term"`
	Ends     ends   `json:"ends"`
}

func (s side) storedCut(ctx context.Context) (c cut, version uint64, _ error) {
	entry, err := s.Broker.Ledger().Get(ctx, bookOf(s.Namespace), cutKey)
	if err == nil && entry.Version != 0 {
		err = json.Unmarshal(entry.Value, &c)
	}
	return c, entry.Version, err
}

// cut is nil if it is not known, and then none of the other's events count as copied.
func (s side) cut(ctx context.Context) (ends, error) {
	c, _, err := s.storedCut(ctx)
	if err != nil || !s.Pair.Forced || c.Term != s.Pair.Term {
		return nil, err
	}
	return c.Ends, nil
}

// noteCut comes before the promotion, whose markers already belong to the new history.
func (s side) noteCut(ctx context.Context) error {
	former, version, err := s.storedCut(ctx)
	if err != nil || former.Revision >= s.Pair.Revision {
		return err
	}
	c := cut{s.Pair.Revision, s.Pair.Term, ends{}}
	if m := s.cluster.View().Mirror(s.Name, MirrorName); m != nil && m.State.Follows() {
		_, _ = s.Mirrors.Pause(ctx, s.session, MirrorName) // An event that comes after the cut is only reported in vain.
		topics := s.cluster.View().MirroredTopics(m)
		held, err := s.held(ctx, topics)
		if err != nil {
			return err
		}
		for _, t := range topics {
			for _, span := range held[t.ID] {
				c.Ends[t.PublicID()] = append(c.Ends[t.PublicID()], span.To)
			}
		}
	}
	value, err := json.Marshal(c)
	if err == nil {
		_, err = s.Broker.Ledger().Commit(ctx, bookOf(s.Namespace), ledger.Commit{If: map[string]uint64{cutKey: version}, Put: map[string][]byte{cutKey: value}})
	}
	if errors.Is(err, cluster.ErrConflict) { // Another node has noted it.
		return nil
	}
	return err
}

// held gives the offsets in each partition of the topics, by their ids.
func (s side) held(ctx context.Context, topics []*cluster.Topic) (map[cluster.ID][]Span, error) {
	var queries []peer.Query
	for _, t := range topics {
		for index := range int32(len(t.Partitions)) {
			queries = append(queries, peer.Query{Topic: broker.TopicRef{Name: t.Name}, Partition: index, Epoch: record.NoEpoch, Ask: peer.AskEnd})
		}
	}
	s.session.Lookup(ctx, queries)
	held := map[cluster.ID][]Span{}
	for _, t := range topics {
		for _, q := range queries[:len(t.Partitions)] {
			if q.Err != nil {
				return nil, fmt.Errorf("find the end of partition %d of %s: %w", q.Partition, t.Name, q.Err)
			}
			held[t.ID] = append(held[t.ID], Span{t.Name, q.Partition, int64(q.Status.Start), int64(q.Status.End)})
		}
		queries = queries[len(t.Partitions):]
	}
	return held, nil
}

// unreplicated returns the events that following the primary would cost a deposed side, and the side as the primary's answer leaves it.
func (s side) unreplicated(ctx context.Context) (_ side, spans []Span, _ error) {
	s, theirs, err := s.call(ctx, copyPatience, Request{Call: callCut})
	if err == nil && (!theirs.From.Role.Serves() || theirs.Contents == nil) {
		err = fmt.Errorf("the other side is %s", theirs.From.Role)
	}
	if err != nil {
		return s, nil, conflict("only the primary can tell what it lacks: %s", err)
	}
	topics := slices.Collect(s.cluster.View().Topics(s.Name))
	if !s.Pair.Events { // Each side keeps its own events, in the topics that go on.
		kept := map[cluster.ID]bool{}
		for _, shape := range theirs.Contents.Topics {
			kept[shape.ID] = true
		}
		topics = slices.DeleteFunc(topics, func(t *cluster.Topic) bool { return kept[t.PublicID()] })
	}
	held, err := s.held(ctx, topics)
	for _, t := range topics {
		copied := theirs.Cut[t.PublicID()]
		for i, span := range held[t.ID] {
			if i < len(copied) {
				span.From = max(span.From, copied[i])
			}
			// A partition that the primary lacks is in the way even if it is empty, but loses nothing.
			if span.From < span.To || i < len(copied) && span.To > copied[i] || len(copied) > 0 && i >= len(copied) {
				spans = append(spans, span)
			}
		}
	}
	return s, spans, err
}

// halted returns the partitions that a secondary's mirror has found to differ from the primary's.
func (s side) halted(ctx context.Context) (spans []Span, _ error) {
	report, err := s.report(ctx)
	for _, t := range report.Topics {
		for _, p := range t.Partitions {
			if p.Halted {
				spans = append(spans, Span{t.Name, p.Partition, 0, p.End})
			}
		}
	}
	return spans, err
}

// Rejoining asks a deposed side to become the secondary.
type Rejoining struct {
	Discard bool `json:"discard,omitempty" doc:"Delete the topics that have events which the primary lacks, and copy them afresh."`
	DryRun  bool `json:"dry_run,omitempty"`
}

// Rejoined is what that has cost, or would.
type Rejoined struct {
	Alias        string   `json:"alias"`
	DryRun       bool     `json:"dry_run"`
	Unreplicated []Span   `json:"unreplicated" doc:"Offsets that only this side has."`
	Topics       []string `json:"discarded_topics"`
}

// Rejoin makes a deposed side follow the new primary. On a secondary, it has the topics whose logs differ copied afresh.
func (s *Service) Rejoin(ctx context.Context, session *broker.Session, r Rejoining) (Rejoined, error) {
	here, err := s.findFor(ctx, session)
	if err != nil {
		return Rejoined{}, err
	}
	here, _, _ = here.call(ctx, askPatience, Request{Call: callGreet}) // It may not have heard yet. The next call tells of a failure.
	var spans []Span
	switch here.Pair.Role {
	case cluster.Deposed:
		if err = cmp.Or(here.releaseMirror(ctx), here.pauseOwnMirrors(ctx)); err == nil {
			err = here.settle(ctx)
		}
		if err == nil {
			here, spans, err = here.unreplicated(ctx)
		}
	case cluster.Secondary:
		spans, err = here.halted(ctx)
	default:
		err = conflict("this side is %s; only one that was deposed by a forced failover rejoins", here.Pair.Role)
	}
	done := Rejoined{here.Pair.Alias, r.DryRun, append([]Span{}, spans...), []string{}}
	for _, span := range spans {
		done.Topics = append(done.Topics, span.Topic)
	}
	switch done.Topics = slices.Compact(done.Topics); {
	case err != nil || r.DryRun:
		return done, err
	case len(spans) > 0 && !r.Discard:
		return done, conflict("%d partitions have events that the primary lacks, such as offsets %d to %d in partition %d of %s; save them, and then let their topics be discarded",
			len(spans), spans[0].From, spans[0].To-1, spans[0].Partition, spans[0].Topic)
	}
	if err := here.endOwnMirrors(ctx); err != nil {
		return done, err
	}
	if err := here.discard(ctx, done.Topics); err != nil {
		return done, err
	}
	if here.Pair.Role == cluster.Deposed {
		if _, err := here.become(ctx, standing{cluster.Secondary, here.Pair.Term}, nil); err != nil {
			return done, err
		}
	}
	session.Audit("pair rejoined", "alias", done.Alias, "discarded_topics", done.Topics)
	return done, nil
}

// discard also drops a deposed side's group offsets, which may be ahead of the new history's.
func (s side) discard(ctx context.Context, topics []string) error {
	view, err := s.unchanged(ctx)
	for _, name := range topics {
		if t := view.Topic(s.Name, name); t != nil && err == nil {
			err = s.cluster.DiscardTopic(ctx, s.Namespace, t)
		}
	}
	if err != nil || s.Pair.Role != cluster.Deposed || !s.Pair.Events {
		return err
	}
	if err := s.dismissMembers(ctx); err != nil {
		return err
	}
	groups, err := s.session.Groups(ctx)
	for _, g := range groups {
		// A group that shows no offsets may hold a source connector's positions, which are this side's own.
		offsets, err := s.session.GroupOffsets(ctx, g.Name, group.Query{})
		if len(offsets) > 0 {
			err = s.session.DeleteGroup(ctx, g.Name)
		}
		if err != nil && !errors.Is(err, group.ErrNotFound) {
			return err
		}
	}
	return err
}
