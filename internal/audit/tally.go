package audit

import (
	"maps"
	"slices"
	"strings"
	"time"

	"caudal/internal/cluster"
)

const (
	// window is how long equal events are counted before the count is written.
	window = time.Minute
	// In one window, a node lists so many different events for one namespace and kind,
	// and so many for all. The rest share one count for each namespace and kind.
	maxListed    = 50
	maxAllListed = 1000

	unlisted = "too many different events to list"
)

// tally counts the refusals and throttles of one window.
type tally struct {
	repeats map[likeness]*owned // with the count that has not been written
	listed  map[source]int
	total   int
}

type source struct {
	owner cluster.ID
	kind  Kind
}

// likeness is the same for events that differ only in their time.
type likeness struct {
	source
	text string
}

func (e *owned) likeness() likeness {
	parts := []string{e.Namespace, e.Principal, e.Address, e.What}
	for _, key := range slices.Sorted(maps.Keys(e.Details)) {
		parts = append(parts, key, e.Details[key])
	}
	return likeness{source{e.owner, e.Kind}, strings.Join(parts, "\x00")}
}

// add returns the entry to write now, which is the first of its like in the window, or else nil.
func (t *tally) add(e owned, like likeness) *owned {
	if t.repeats == nil {
		t.repeats, t.listed = map[likeness]*owned{}, map[source]int{}
	}
	switch {
	case t.repeats[like] != nil:
	case t.listed[like.source] < maxListed && t.total < maxAllListed:
		t.listed[like.source]++
		t.total++
	default:
		like.text, e.Principal, e.Address, e.What, e.Details = "", "", "", unlisted, nil
		if e.owner == (cluster.ID{}) {
			e.Namespace = ""
		}
	}
	if counted := t.repeats[like]; counted != nil {
		counted.Count, counted.Time = counted.Count+1, e.Time
		return nil
	}
	counted := e
	counted.Count = 0
	t.repeats[like] = &counted
	return &e
}

// take returns the counts so far, and counts on from 0.
func (t *tally) take() (counts []owned) {
	for _, counted := range t.repeats {
		if counted.Count > 0 {
			counts, counted.Count = append(counts, *counted), 0
		}
	}
	return counts
}
