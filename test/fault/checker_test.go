package fault

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

// An eventID is a producer's own count of what it has sent.
type eventID struct{ producer, number int }

// A sighting is an event at a place in the topic, according to an
// acknowledgement or to a reader.
type sighting struct {
	id        eventID
	partition int32
	offset    int64
}

// unknownOffset is in the acknowledgements of protocols that give none.
const unknownOffset = -1

// A mark is an offset that must not go back: a group's committed one or, with no group, a partition's end.
type mark struct {
	group     string
	partition int32
}

// A position is a value of a mark. Before the first commit, it is -1.
type position struct {
	mark
	offset int64
}

// A reading is an answer about a mark, and what was promised of it before the question.
type reading struct {
	position
	floor int64
}

// A history is what the clients did and were told.
type history struct {
	// sent is how many events each producer has handed to its client.
	sent map[int]int
	// unanswered were sent once, and may arrive after later ones.
	unanswered map[eventID]bool
	// promised is all that was acknowledged, or shown to a reader.
	promised []sighting
	// commits has all that were sent. One is true if its only request was
	// answered; the others may still be on their way, and arrive after later ones.
	commits  map[position]bool
	readings []reading
}

var (
	errLost       = errors.New("lost")
	errDuplicated = errors.New("duplicated")
	errReordered  = errors.New("reordered")
	errPhantom    = errors.New("never sent")
	errMoved      = errors.New("moved")
	errWentBack   = errors.New("gone back")
	errStalled    = errors.New("stalled")
)

// check compares the history with the topic as one reader or replica has it, in
// order within each partition, and returns the first fault. An event that was
// sent and never promised may be there or not.
func (h history) check(stored []sighting) error {
	type stream struct {
		producer  int
		partition int32
	}
	found := make(map[eventID]sighting, len(stored))
	highest := map[stream]int{}
	nextOffset := map[int32]int64{}
	for _, s := range stored {
		first, repeated := found[s.id]
		its := stream{s.id.producer, s.partition}
		switch {
		case s.id.number < 0 || s.id.number >= h.sent[s.id.producer]:
			return fmt.Errorf("%+v was %w", s, errPhantom)
		case repeated:
			return fmt.Errorf("%+v is %w at %+v", first, errDuplicated, s)
		case s.id.number < highest[its] && !h.unanswered[s.id], s.offset < nextOffset[s.partition]:
			return fmt.Errorf("%+v is %w", s, errReordered)
		}
		found[s.id], highest[its], nextOffset[s.partition] = s, max(highest[its], s.id.number), s.offset+1
	}
	for _, promise := range h.promised {
		if s, ok := found[promise.id]; !ok {
			return fmt.Errorf("%+v is %w", promise, errLost)
		} else if s.partition != promise.partition || s.offset != promise.offset && promise.offset != unknownOffset {
			return fmt.Errorf("%+v has %w to %+v", promise, errMoved, s)
		}
	}
	return nil
}

// checkMarks returns the first reading that cannot be right.
func (h history) checkMarks() error {
	for _, r := range h.readings {
		settled, sent := h.commits[r.position]
		switch {
		case !sent && r.group != "" && r.offset != -1:
			return fmt.Errorf("%+v was %w", r.position, errPhantom)
		case r.offset < r.floor && (settled || !sent):
			return fmt.Errorf("%+v has %w from %d", r.position, errWentBack, r.floor)
		}
	}
	return nil
}

// checkReached must come to hold for each reader, while no fault hinders it.
func checkReached(reader string, next, ends map[int32]int64) error {
	for partition, end := range ends {
		if next[partition] < end {
			return fmt.Errorf("%s has %w at offset %d of partition %d, which ends at %d", reader, errStalled, next[partition], partition, end)
		}
	}
	return nil
}

func TestCheckerAllowsOnlyWhatAProtocolLeavesOpen(t *testing.T) {
	first, given, last := eventID{0, 0}, eventID{0, 1}, eventID{0, 2}
	h := history{sent: map[int]int{0: 3}, unanswered: map[eventID]bool{given: true}, promised: []sighting{{first, 0, unknownOffset}, {last, 0, unknownOffset}}}
	for name, c := range map[string]struct {
		stored []eventID
		want   error
	}{
		"one that was given up is missing": {[]eventID{first, last}, nil},
		"it is late":                       {[]eventID{first, last, given}, nil},
		"it is early":                      {[]eventID{given, first, last}, errReordered},
		"it is there twice":                {[]eventID{first, given, last, given}, errDuplicated},
		"an acknowledged one is late":      {[]eventID{last, given, first}, errReordered},
		"an acknowledged one is missing":   {[]eventID{first, given}, errLost},
	} {
		var stored []sighting
		for offset, id := range c.stored {
			stored = append(stored, sighting{id, 0, int64(offset)})
		}
		if err := h.check(stored); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestCheckerFindsWrongOffsets(t *testing.T) {
	end, billing := mark{}, mark{group: group}
	commits := map[position]bool{{billing, 3}: true, {billing, 5}: false, {billing, 7}: true, {billing, 9}: false}
	for name, c := range map[string]struct {
		read position
		want error
	}{
		"the last commit":              {position{billing, 7}, nil},
		"a commit under way":           {position{billing, 9}, nil},
		"a retried commit, late":       {position{billing, 5}, nil},
		"an earlier commit":            {position{billing, 3}, errWentBack},
		"no commit":                    {position{billing, -1}, errWentBack},
		"what nobody committed":        {position{billing, 8}, errPhantom},
		"another partition's commit":   {position{mark{group, 1}, 7}, errPhantom},
		"an end past the promised":     {position{end, 8}, nil},
		"an end short of the promised": {position{end, 5}, errWentBack},
	} {
		h := history{commits: commits, readings: []reading{{c.read, 7}}}
		if err := h.checkMarks(); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestCheckerFindsWrongEvents(t *testing.T) {
	at := func(offset int64, producer, number int) sighting {
		return sighting{id: eventID{producer, number}, offset: offset}
	}
	elsewhere := func(s sighting) sighting {
		s.partition = 1
		return s
	}
	promised := []sighting{at(0, 1, 0), at(1, 2, 0), at(2, 1, 1)}
	h := history{sent: map[int]int{1: 4, 2: 1}, promised: promised}
	followedBy := func(more ...sighting) []sighting { return slices.Concat(promised, more) }
	for name, c := range map[string]struct {
		stored []sighting
		want   error
	}{
		"only what was promised":     {promised, nil},
		"also what was in flight":    {followedBy(at(3, 1, 3), elsewhere(at(0, 1, 2))), nil},
		"nothing":                    {nil, errLost},
		"the tail lost":              {promised[:2], errLost},
		"a hole":                     {[]sighting{promised[0], promised[2]}, errLost},
		"a retry stored again":       {followedBy(at(3, 1, 1)), errDuplicated},
		"a copy in other partition":  {followedBy(elsewhere(at(0, 1, 1))), errDuplicated},
		"a later event overtakes":    {followedBy(at(3, 1, 3), at(4, 1, 2)), errReordered},
		"one offset for two events":  {followedBy(at(2, 1, 2)), errReordered},
		"an event not yet sent":      {followedBy(at(3, 2, 1)), errPhantom},
		"an unknown producer":        {followedBy(at(3, 9, 0)), errPhantom},
		"not at its promised offset": {[]sighting{promised[0], promised[1], at(3, 1, 1)}, errMoved},
		"in another partition":       {[]sighting{promised[0], promised[1], elsewhere(promised[2])}, errMoved},
	} {
		if err := h.check(c.stored); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
