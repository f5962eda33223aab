package fault

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

// A transaction has this many parts, which its teller numbers as a producer does its
// events. All are events but the last, which is an offset for a group of its own.
const partsPerTransaction = 4

type transactionID struct{ teller, number int }

func (id eventID) transaction() transactionID {
	return transactionID{id.producer, id.number / partsPerTransaction}
}

func (id transactionID) part(i int) eventID {
	return eventID{id.teller, id.number*partsPerTransaction + i}
}

// offsetAt shows the transaction's committed offset as an event in a partition that only its teller has.
func (id transactionID) offsetAt(offset int64) sighting {
	return sighting{id.part(partsPerTransaction - 1), int32(-1 - id.teller), offset}
}

// A transactionHistory promises the parts of each transaction whose commit was acknowledged, and all that a reader was shown.
type transactionHistory struct {
	history
	// commitSent has the transactions that may have committed. The others are open or aborted.
	commitSent map[transactionID]bool
	// premature was shown to a reader while its transaction was not in commitSent.
	premature []sighting
}

var (
	errUncommitted = errors.New("read, though open or aborted")
	errTorn        = errors.New("torn")
	errStuck       = errors.New("stuck")
)

func (h *transactionHistory) show(s sighting) {
	h.promised = append(h.promised, s)
	if !h.commitSent[s.id.transaction()] {
		h.premature = append(h.premature, s)
	}
}

// check takes all the events and offsets that are visible once every transaction has ended.
func (h *transactionHistory) check(visible []sighting) error {
	if len(h.premature) > 0 {
		return fmt.Errorf("%+v was %w", h.premature[0], errUncommitted)
	}
	parts := map[transactionID]int{}
	for _, s := range visible {
		parts[s.id.transaction()]++
	}
	for _, s := range visible {
		switch id := s.id.transaction(); {
		case !h.commitSent[id]:
			return fmt.Errorf("%+v was %w", s, errUncommitted)
		case parts[id] < partsPerTransaction:
			return fmt.Errorf("transaction %+v is %w: %d of its parts are visible", id, errTorn, parts[id])
		}
	}
	return h.history.check(visible)
}

// checkStable must come to hold once the tellers have stopped.
func checkStable(ends, stable map[int32]int64) error {
	for partition, end := range ends {
		if stable[partition] < end {
			return fmt.Errorf("the stable offset of partition %d is %w at %d, before the end at %d", partition, errStuck, stable[partition], end)
		}
	}
	return nil
}

func TestCheckerFindsWrongTransactions(t *testing.T) {
	committed, aborted, unanswered := transactionID{0, 0}, transactionID{0, 1}, transactionID{0, 2}
	whole := func(id transactionID) (parts []sighting) {
		for i := range partsPerTransaction - 1 {
			parts = append(parts, sighting{id.part(i), int32(i), int64(id.number)})
		}
		return append(parts, id.offsetAt(int64(id.number)))
	}
	const offset = partsPerTransaction - 1
	with := func(more ...sighting) []sighting { return slices.Concat(whole(committed), more) }
	for name, c := range map[string]struct {
		// Readers were shown these before and after the unanswered commit was sent.
		before, after []sighting
		visible       []sighting
		want          error
	}{
		"an unanswered commit that failed":  {visible: with()},
		"an unanswered commit that worked":  {after: whole(unanswered), visible: with(whole(unanswered)...)},
		"an aborted transaction":            {visible: with(whole(aborted)...), want: errUncommitted},
		"an aborted event":                  {visible: with(whole(aborted)[0]), want: errUncommitted},
		"an aborted offset":                 {visible: with(whole(aborted)[offset]), want: errUncommitted},
		"an aborted event, for a while":     {after: whole(aborted)[:1], visible: with(), want: errUncommitted},
		"an event before its commit":        {before: whole(unanswered)[:1], visible: with(whole(unanswered)...), want: errUncommitted},
		"an acknowledged commit undone":     {want: errLost},
		"a commit that was read, undone":    {after: whole(unanswered)[:1], visible: with(), want: errLost},
		"a partition left out":              {visible: whole(committed)[1:], want: errTorn},
		"events without their offset":       {visible: with(whole(unanswered)[:offset]...), want: errTorn},
		"an offset without its events":      {visible: with(whole(unanswered)[offset]), want: errTorn},
		"another offset than was committed": {visible: append(whole(committed)[:offset], committed.offsetAt(7)), want: errMoved},
		"a late write stored again":         {visible: with(sighting{committed.part(0), 0, 9}), want: errDuplicated},
	} {
		h := transactionHistory{
			history:    history{sent: map[int]int{0: 3 * partsPerTransaction}, promised: whole(committed)},
			commitSent: map[transactionID]bool{committed: true},
		}
		for _, s := range c.before {
			h.show(s)
		}
		h.commitSent[unanswered] = true
		for _, s := range c.after {
			h.show(s)
		}
		if err := h.check(c.visible); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestCheckerFindsAStuckStableOffset(t *testing.T) {
	ends := map[int32]int64{0: 5, 1: 9}
	must(t, checkStable(ends, ends))
	for _, stable := range []map[int32]int64{{0: 5, 1: 8}, {0: 5}} {
		if err := checkStable(ends, stable); !errors.Is(err, errStuck) {
			t.Errorf("%v: got %v, want %v", stable, err, errStuck)
		}
	}
}
