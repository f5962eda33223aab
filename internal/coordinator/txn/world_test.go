package txn

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"caudal/internal/coordinator"
	"caudal/internal/record"
)

var (
	dawn    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	billing = ID{"default", "billing"}
)

// world stands in for the runtime and the service: it has the clock, the log and the producer ids.
type world struct {
	machine *machine
	now     time.Time
	log     []coordinator.Record
	epoch   record.Epoch
	lastID  int64
	// effects are this machine's, and have not run.
	effects []coordinator.Effect

	observe func(*step)  // sees each step ahead of its replies
	mark    func(Ending) // is the effects' work
}

func newWorld() *world {
	w := &world{now: dawn, lastID: 6, observe: func(*step) {}, mark: func(Ending) {}}
	w.failOver()
	return w
}

func (w *world) load(records []coordinator.Record) *machine {
	m := newMachine(func(_ context.Context, e Ending) { w.mark(e) })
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

func (w *world) failOver() {
	w.machine, w.effects = w.load(w.log), nil
	w.epoch++
	w.wait(0)
}

func (w *world) compact() { w.log = slices.Collect(w.machine.Live()) }

func (w *world) step(operation func(*step)) {
	st := step{Now: w.now}
	operation(&st)
	w.log, w.effects = append(w.log, st.Records...), append(w.effects, st.Effects...)
	w.observe(&st)
	for _, reply := range st.Replies {
		reply()
	}
}

// finishEffects stores the markers that are owed.
func (w *world) finishEffects() {
	effects := w.effects
	w.effects = nil
	for _, e := range effects {
		e.Do(context.Background(), w.epoch)
		w.step(e.Then)
	}
}

func (w *world) wait(d time.Duration) {
	until := w.now.Add(d)
	for at := w.machine.Deadline(); !at.IsZero() && !at.After(until); at = w.machine.Deadline() {
		if at.After(w.now) {
			w.now = at
		}
		w.step(w.machine.Expire)
	}
	w.now = until
}

func (w *world) withSpare(operation func(*step, int64, producerReply), reply producerReply) {
	w.step(func(st *step) {
		operation(st, record.NoProducer, func(p Producer, err error) {
			if err != errNeedsID { //nolint:errorlint // it is never wrapped
				reply(p, err)
				return
			}
			w.lastID++
			w.step(func(st *step) { operation(st, w.lastID, reply) })
		})
	})
}

func (w *world) init(r InitRequest, reply producerReply) {
	w.withSpare(func(st *step, spare int64, reply producerReply) { w.machine.init(st, billing, r, spare, reply) }, reply)
}

func (w *world) end(r EndRequest, reply producerReply) {
	w.withSpare(func(st *step, spare int64, reply producerReply) { w.machine.end(st, billing, r, spare, reply) }, reply)
}

func (w *world) enroll(r EnrollRequest, reply coordinator.Reply[Enrollment]) {
	w.step(func(st *step) { w.machine.enroll(st, billing, r, reply) })
}

// skipEpochs stands for many inits.
func (w *world) skipEpochs(to int16) {
	w.step(func(st *step) {
		t := w.machine.transactions[billing]
		t.producer.Epoch = to
		w.machine.store(st, t)
	})
}

func partitionOf(index int32) Participant { return Participant{Topic: [16]byte{1}, Index: index} }
