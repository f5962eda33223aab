package fault

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"
)

const progressPoll = 10 * time.Millisecond

// A recorder writes down the history while the clients work.
type recorder struct {
	mu sync.Mutex
	history
	// floors is the most that has been promised of each mark.
	floors map[mark]int64
	// shown is what each kind of reader was given, in order.
	shown map[string][]sighting
	// steps counts what each activity has done.
	steps map[activity]int
	// complaints are the errors that reached an application.
	complaints []complaint

	transactions transactionHistory
	// audited is each auditor's next offset in each partition.
	audited map[activity]int64
}

type complaint struct {
	kind string
	at   time.Time
	err  error
}

// An activity is the work of one client, or on one partition.
type activity struct {
	kind  string
	index int
}

// The kinds of activity.
const (
	producing   = "producer"
	following   = "the reader in a rack"
	consuming   = "the group"
	committing  = "the ledger"
	observing   = "the observer"
	transacting = "a teller"
	delaying    = "late requests"
)

func newRecorder() *recorder {
	return &recorder{
		history: history{sent: map[int]int{}, commits: map[position]bool{}},
		floors:  map[mark]int64{}, shown: map[string][]sighting{}, steps: map[activity]int{}, audited: map[activity]int64{},
		transactions: transactionHistory{history: history{sent: map[int]int{}}, commitSent: map[transactionID]bool{}},
	}
}

func (r *recorder) locked(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *recorder) did(a activity) { r.locked(func() { r.steps[a]++ }) }

func (r *recorder) complain(kind string, err error) {
	r.locked(func() { r.complaints = append(r.complaints, complaint{kind, time.Now(), err}) })
}

var digits = regexp.MustCompile(`[0-9]+`)

// tallyComplaints has a line for each kind of error.
func (r *recorder) tallyComplaints() (lines string) {
	counts := map[string]int{}
	r.locked(func() {
		for _, c := range r.complaints {
			counts[digits.ReplaceAllString(fmt.Sprint(c.kind, ": ", c.err), "N")]++
		}
	})
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		lines += fmt.Sprintf("\n%dx %.200q", counts[text], text)
	}
	return lines
}

func (r *recorder) raise(p position) { r.floors[p.mark] = max(r.floors[p.mark], p.offset) }

func (r *recorder) promise(a activity, s sighting) {
	r.locked(func() {
		r.steps[a]++
		r.promised = append(r.promised, s)
		r.raise(position{mark{partition: s.partition}, s.offset + 1})
		if a.kind != producing {
			r.shown[a.kind] = append(r.shown[a.kind], s)
		}
	})
}

// offer comes before a commit is sent, and the function that it returns after it was acknowledged.
func (r *recorder) offer(positions ...position) (acknowledged func(retried bool)) {
	repeated := map[position]bool{}
	r.locked(func() {
		for _, p := range positions {
			settled, sent := r.commits[p]
			r.commits[p], repeated[p] = false, sent && !settled
		}
	})
	return func(retried bool) {
		r.locked(func() {
			for _, p := range positions {
				r.commits[p] = !retried && !repeated[p]
				r.raise(p)
			}
		})
	}
}

// ask comes before a question about marks, and the function that it returns takes each answer.
func (r *recorder) ask() (answered func(position)) {
	var floors map[mark]int64
	r.locked(func() { floors = maps.Clone(r.floors) })
	return func(p position) {
		floor, promised := floors[p.mark]
		if !promised {
			floor = -1
		}
		r.locked(func() {
			r.readings = append(r.readings, reading{p, floor})
			if p.offset >= 0 {
				r.raise(p)
			}
		})
	}
}

// awaitState polls a condition on what has been recorded.
func (r *recorder) awaitState(ctx context.Context, check func() error) error {
	return await(ctx, progressPoll, func() (err error) {
		r.locked(func() { err = check() })
		return err
	})
}

// awaitProgress returns while every client is busy, each having made so many strides
// on every partition. It names the one that took longest.
func (r *recorder) awaitProgress(ctx context.Context, strides int, withTransactions bool) (slowest activity, err error) {
	goals := map[activity]int{{committing, 0}: 3, {observing, 0}: 2}
	for i, p := range producers {
		goals[activity{producing, i}] = p.stride
	}
	for p := range partitions {
		goals[activity{following, p}], goals[activity{consuming, p}] = 20, 20
	}
	if withTransactions {
		for i := range tellers {
			goals[activity{string(commits), i}] = 1
		}
		for kind := range auditors {
			for p := range partitions {
				goals[activity{kind, p}] = 2
			}
		}
	}
	r.locked(func() {
		for a, stride := range goals {
			goals[a] = r.steps[a] + strides*stride
		}
	})
	err = r.awaitState(ctx, func() error {
		maps.DeleteFunc(goals, func(a activity, goal int) bool { return r.steps[a] >= goal })
		for slowest = range goals {
			return fmt.Errorf("waiting for %v", slices.Collect(maps.Keys(goals)))
		}
		return nil
	})
	return slowest, err
}
