package group

import (
	"bytes"
	"fmt"
	"slices"
	"time"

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
	observe      func(*step) // sees each step ahead of its replies
}

func newWorld(initialDelay time.Duration) *world {
	w := &world{now: epoch, initialDelay: initialDelay, deleted: map[[16]byte]bool{}, observe: func(*step) {}}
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

func (w *world) byID(id [16]byte) (topic, bool) { return topic{id, topicName(id), 2}, !w.deleted[id] }
