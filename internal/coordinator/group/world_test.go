package group

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// world stands in for the runtime: it has the clock, the log and the topics.
type world struct {
	machine      *machine
	now          time.Time
	log          []coordinator.Record
	initialDelay time.Duration
	deleted      map[[16]byte]bool
	grown        map[[16]byte]int32 // partitions beyond the four that a topic starts with
	metadata     uint64
	observe      func(*step) // sees each step ahead of its replies
}

func newWorld(initialDelay time.Duration) *world {
	w := &world{
		now: epoch, initialDelay: initialDelay, observe: func(*step) {},
		deleted: map[[16]byte]bool{}, grown: map[[16]byte]int32{}, metadata: 1,
	}
	w.restart()
	return w
}

func (w *world) load(records []coordinator.Record) *machine {
	m := newMachine(settings{w.initialDelay, DefaultRetention}, w)
	for _, r := range records {
		borrowed := coordinator.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
		if err := m.Replay(borrowed); err != nil {
			panic(fmt.Sprintf("replay %x: %v", r, err))
		}
		clear(borrowed.Key)
		clear(borrowed.Value)
	}
	m.Start(w.now)
	return m
}

func (w *world) restart() { w.machine = w.load(w.log) }

func (w *world) compact() {
	w.step(w.machine.Tidy)
	w.log = slices.Collect(w.machine.Live())
}

func (w *world) step(operation func(*step)) {
	st := step{Now: w.now}
	operation(&st)
	w.log = append(w.log, st.Records...)
	w.observe(&st)
	for _, reply := range st.Replies {
		reply()
	}
}

func (w *world) wait(d time.Duration) {
	until := w.now.Add(d)
	for due(w.machine.Deadline(), until) {
		if at := w.machine.Deadline(); at.After(w.now) {
			w.now = at
		}
		w.step(w.machine.Expire)
	}
	w.now = until
}

func topicID(name string) (id [16]byte) {
	copy(id[:], name)
	return id
}

func topicName(id [16]byte) string { return string(bytes.TrimRight(id[:], "\x00")) }

func (w *world) byID(id [16]byte) (topic, bool) {
	return topic{id, topicName(id), 4 + w.grown[id]}, !w.deleted[id]
}

func (w *world) byName(_, name string) (topic, bool) { return w.byID(topicID(name)) }
func (w *world) version() uint64                     { return w.metadata }

func (w *world) maxGroups(string) int { return 0 }

func (w *world) setTopic(name string, exists bool) {
	w.deleted[topicID(name)] = !exists
	w.metadata++
}

func (w *world) growTopic(name string, by int32) {
	w.grown[topicID(name)] += by
	w.metadata++
}

var patternTopics = []string{"audit", "orders", "refunds"}

// send does for a beat what the broker does. Patterns choose among patternTopics.
func (w *world) send(st *step, id ID, r Beat, freshID string) (BeatResult, error) {
	match := func(pattern string) []string {
		matches, _ := CompilePattern(pattern)
		return slices.DeleteFunc(slices.Clone(patternTopics), func(name string) bool { return !matches(name) || w.deleted[topicID(name)] })
	}
	r.SessionTimeout, r.Interval = 45*time.Second, 5*time.Second
	r.MetadataVersion, r.Matches = w.metadata, match(r.Pattern.Value)
	result, err := w.machine.beat(st, id, r, freshID)
	if result.StalePattern != "" {
		err = w.machine.rematch(st, id, Rematch{result.MemberID, result.StalePattern, w.metadata, match(result.StalePattern)})
	}
	return result, err
}

func given[T any](value T) Optional[T] { return Optional[T]{value, true} }

func modernJoin(who Identity, topics ...string) Beat {
	return Beat{Caller: Caller{Identity: who}, RebalanceTimeout: given(30 * time.Second), Topics: given(topics), Owned: given([]Share{})}
}

func classicSubscription(topics []string, owned []Share) []byte {
	subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: topics}
	for _, s := range owned {
		subscription.OwnedPartitions = append(subscription.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: s.Topic, Partitions: s.Partitions})
	}
	return subscription.AppendTo(nil)
}

func classicAssignment(shares []Share) []byte {
	var assignment kmsg.ConsumerMemberAssignment
	for _, s := range shares {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: s.Topic, Partitions: s.Partitions})
	}
	return assignment.AppendTo(nil)
}

func sharesIn(assignment []byte) (shares []Share, legible bool) {
	var a kmsg.ConsumerMemberAssignment
	legible = a.ReadFrom(assignment) == nil
	for _, t := range a.Topics {
		shares = append(shares, Share{topicID(t.Topic), t.Topic, t.Partitions})
	}
	return shares, legible
}
