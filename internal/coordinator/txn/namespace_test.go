package txn

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

func (w *world) tryInit(id ID) (refusal error) {
	w.lastID++
	w.step(func(st *step) {
		w.machine.init(st, id, InitRequest{time.Minute, NoProducer, false}, w.lastID, func(_ Producer, err error) { refusal = err })
	})
	return refusal
}

func (w *world) forget(namespace string) (steps int) {
	for done := false; !done; steps++ {
		w.step(func(st *step) { done = w.machine.forgetNamespace(st, namespace) })
	}
	return steps
}

func TestAFullNamespaceKeepsItsIDsAndGetsNoMore(t *testing.T) {
	w := newWorld()
	want := func(id ID, want error) {
		t.Helper()
		if err := w.tryInit(id); !errors.Is(err, want) {
			t.Fatalf("%v: got %v, want %v", id, err, want)
		}
	}
	want(ID{"full", "oldest"}, nil)
	w.wait(time.Hour)
	for i := range MaxShardIDs - 1 {
		want(ID{"full", fmt.Sprint(i)}, nil)
	}
	want(ID{"full", "new"}, ErrTooMany)
	w.failOver()
	want(ID{"full", "new"}, ErrTooMany)
	want(ID{"full", "0"}, nil)
	want(ID{"other", "new"}, nil)
	w.wait(Retention - time.Hour)
	want(ID{"full", "new"}, nil)
	want(ID{"full", "newer"}, ErrTooMany)
	if steps := w.forget("full"); steps < 2 || len(w.machine.transactions) != 1 {
		t.Errorf("%d steps have left %d ids", steps, len(w.machine.transactions))
	}
	want(ID{"full", "newer"}, nil)
}

func TestMarkersThatEndLateBringNoForgottenIDBack(t *testing.T) {
	w := newWorld()
	var p Producer
	w.init(InitRequest{time.Minute, NoProducer, false}, func(given Producer, _ error) { p = given })
	enroll := EnrollRequest{Producer: p, Participants: []Participant{partitionOf(0)}}
	var waited error
	w.enroll(enroll, func(Enrollment, error) {})
	w.end(EndRequest{Producer: p, Commit: true}, func(Producer, error) {})
	w.enroll(enroll, func(_ Enrollment, err error) { waited = err })
	w.forget(billing.Namespace)
	w.finishEffects()
	if w.failOver(); len(w.machine.transactions) > 0 || !errors.Is(waited, ErrWrongProducer) {
		t.Errorf("the ids are %v, and the request that waited got %v", w.machine.transactions, waited)
	}
}
