package txn

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"caudal/internal/coordinator"
)

func storedRecords() []coordinator.Record {
	w := newWorld()
	w.init(InitRequest{10 * time.Second, NoProducer, false}, func(Producer, error) {})
	w.enroll(EnrollRequest{Producer: Producer{7, 0}, Participants: []Participant{partitionOf(2), {Group: "g"}}}, func(Enrollment, error) {})
	w.end(EndRequest{Producer{7, 0}, true, true}, func(Producer, error) {})
	return slices.Collect(w.machine.Live())
}

func TestTheStoredFormatStaysAsDocumented(t *testing.T) {
	const id = "0864656661756c74 0862696c6c696e67"
	want := []string{
		"02" + id + "00000000", "01 03 01000000000000000000000000000000 00000002 01 00000000000000000000000000000000 00000000 0267",
		"01" + id, "01 02 00000000000000070001 00000000000000070000 00000000000000070001" +
			"0000000000000001 00002710 0000019b76daa800 0000019b76daa800 00000001",
	}
	var got []string
	for _, r := range storedRecords() {
		got = append(got, hex.EncodeToString(r.Key), hex.EncodeToString(r.Value))
	}
	if got, want := strings.Join(got, "\n"), strings.ReplaceAll(strings.Join(want, "\n"), " ", ""); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestMalformedRecordsAreRefused(t *testing.T) {
	for _, r := range storedRecords() {
		for _, bad := range []coordinator.Record{
			{Key: r.Key[:len(r.Key)-1], Value: r.Value},
			{Key: r.Key, Value: r.Value[:len(r.Value)-1]},
			{Key: r.Key, Value: append(slices.Clone(r.Value), 0)},
			{Key: append([]byte{9}, r.Key[1:]...), Value: r.Value},
			{Key: r.Key, Value: append([]byte{2}, r.Value[1:]...)},
			{Key: r.Key, Value: append([]byte{1, 9}, r.Value[2:]...)},
		} {
			if err := newMachine(nil).Replay(bad); !errors.Is(err, errMalformed) {
				t.Errorf("%x: %v", bad, err)
			}
		}
	}
}

func FuzzReplay(f *testing.F) {
	for _, r := range storedRecords() {
		f.Add(r.Key, r.Value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		w := newWorld()
		r := coordinator.Record{Key: key, Value: value}
		if newMachine(nil).Replay(r) != nil {
			return
		}
		w.log = append(w.log, r)
		w.failOver()
		w.wait(MaxTimeout)
		w.finishEffects()
		for _, live := range slices.Collect(w.machine.Live()) {
			if err := newMachine(nil).Replay(live); err != nil {
				t.Errorf("%x led to %x: %v", r, live, err)
			}
		}
	})
}

func TestTheLargestTransactionCostsLinearSpace(t *testing.T) {
	w := newWorld()
	w.init(InitRequest{time.Minute, NoProducer, false}, func(Producer, error) {})
	add := func(indexes ...int32) (outcome error) {
		r := EnrollRequest{Producer: Producer{7, 0}}
		for _, index := range indexes {
			r.Participants = append(r.Participants, partitionOf(index))
		}
		w.enroll(r, func(_ Enrollment, err error) { outcome = err })
		return outcome
	}
	for i := int32(0); i < MaxParticipants; i += 2 {
		if err := add(i, i+1); err != nil {
			t.Fatal(err)
		}
	}
	if repeat, excess := add(0), add(0, MaxParticipants); repeat != nil || !errors.Is(excess, ErrTooLarge) {
		t.Errorf("at the limit a repeat gives %v, and one more %v", repeat, excess)
	}
	size := 0
	for _, r := range w.log {
		size += len(r.Key) + len(r.Value)
	}
	if size > 100*MaxParticipants {
		t.Errorf("the log has %d bytes", size)
	}
}

func TestManyIDsExpireInBoundedSteps(t *testing.T) {
	w := newWorld()
	const count = 3*alarmsPerStep + 1
	for i := range count {
		w.step(func(st *step) {
			w.machine.init(st, ID{"default", fmt.Sprint(i)}, InitRequest{time.Minute, NoProducer, false}, int64(i), func(Producer, error) {})
		})
	}
	if here, other := len(w.machine.list("default")), len(w.machine.list("other")); here != count || other != 0 {
		t.Fatalf("the namespaces list %d and %d ids", here, other)
	}
	steps := 0
	w.observe = func(*step) { steps++ }
	w.wait(Retention)
	if left := len(w.load(w.log).transactions); left != 0 || steps != 4 || !w.machine.Deadline().IsZero() {
		t.Errorf("%d ids are left after %d steps, and the deadline is %v", left, steps, w.machine.Deadline())
	}
}
