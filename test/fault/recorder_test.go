package fault

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"
)

const progressPoll, statusPoll = 10 * time.Millisecond, 200 * time.Millisecond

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
	table        table
	// reached is each reader's next offset in each partition.
	reached map[activity]int64
	// strides is how many steps each activity takes to get somewhere.
	strides map[activity]int
	// Once it is sealed, the history takes no more promises. All readers have had those that it holds.
	sealed bool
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
	receiving   = "the AMQP reader"
	polling     = "the bridge's consumer"
	balancing   = "the compacted topic's producer"
	committing  = "the ledger"
	observing   = "the observer"
	transacting = "a teller"
	delaying    = "late requests"
)

func newRecorder() *recorder {
	return &recorder{
		history: history{sent: map[int]int{}, unanswered: map[eventID]bool{}, commits: map[position]bool{}}, strides: map[activity]int{},
		floors: map[mark]int64{}, shown: map[string][]sighting{}, steps: map[activity]int{}, reached: map[activity]int64{},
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
		if r.steps[a]++; r.sealed {
			return
		}
		r.promised = append(r.promised, s)
		r.raise(position{mark{partition: s.partition}, s.offset + 1})
		if a.kind != producing {
			r.shown[a.kind], r.reached[a] = append(r.shown[a.kind], s), max(r.reached[a], s.offset+1)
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

// expect makes a stride on each of some partitions, or by each of some clients, a part of progress.
func (r *recorder) expect(kind string, indexes, stride int) {
	for i := range indexes {
		r.strides[activity{kind, i}] = stride
	}
}

func (a activity) needsTransactions() bool {
	_, audits := auditors[a.kind]
	return audits || a.kind == string(commits)
}

func (a activity) readsOrders() bool {
	return slices.Contains([]string{following, consuming, receiving, polling}, a.kind)
}

// ends has the most that has been promised of each partition of the orders.
func (r *recorder) ends() map[int32]int64 {
	ends := map[int32]int64{}
	for p := range int32(partitions) {
		ends[p] = r.floors[mark{partition: p}]
	}
	return ends
}

// checkReaders names one that is short of events which exist.
func (r *recorder) checkReaders(among map[activity]int) error {
	for a := range among {
		if p := int32(a.index); a.readsOrders() {
			if err := checkReached(a.kind, map[int32]int64{p: r.reached[a]}, map[int32]int64{p: r.floors[mark{partition: p}]}); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitProgress returns while every client is busy, each having made so many strides
// on every partition. It names the one that took longest.
func (r *recorder) awaitProgress(ctx context.Context, strides int, withTransactions bool) (slowest activity, err error) {
	goals := map[activity]int{}
	r.locked(func() {
		for a, stride := range r.strides {
			if withTransactions || !a.needsTransactions() {
				goals[a] = r.steps[a] + strides*stride
			}
		}
	})
	err = r.awaitState(ctx, func() error {
		maps.DeleteFunc(goals, func(a activity, goal int) bool { return r.steps[a] >= goal })
		for slowest = range goals {
			return errors.Join(fmt.Errorf("waiting for %v", slices.Collect(maps.Keys(goals))), r.checkReaders(goals))
		}
		return nil
	})
	return slowest, err
}
