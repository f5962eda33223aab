package simulation

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"caudal/internal/partition"
)

type event struct {
	at     time.Duration
	number int
	run    func()
}

type agenda []*event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(*event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || (a[i].at == a[j].at && a[i].number < a[j].number)
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

var beginning = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)

// world is a cluster, its clients and its clock.
type world struct {
	t      *testing.T
	seed   uint64
	rng    *rand.Rand
	now    time.Time
	age    time.Duration
	agenda agenda
	events int
	// listener, if there is one, is told all that happens.
	listener func(line string)
	covered  coverage

	nodes  []*node
	groups []*group
	serial uint64
	frames int
	// slowDisks makes some jobs take a long time.
	slowDisks   bool
	rebuildRate int64
	config      partition.Config
	// coroutines are stopped when the world ends.
	coroutines []func()
	// unread keeps the readers away that check every replica.
	unread bool
	// killsDue counts the kills that a fault has put off.
	killsDue int
}

func newWorld(t *testing.T, seed uint64, nodes int, options ...func(*world)) *world {
	w := &world{t: t, seed: seed, rng: rand.New(rand.NewPCG(seed, 0)), now: beginning, covered: coverage{}}
	w.config = partition.Config{RetentionMs: -1, RetentionBytes: -1, SegmentBytes: 12_000, SegmentMs: -1}
	for _, option := range options {
		option(w)
	}
	for id := range nodes {
		w.nodes = append(w.nodes, newNode(w, int32(id+1), nodes))
	}
	for _, n := range w.nodes {
		n.start()
	}
	w.every(100*time.Millisecond, w.detectFailures)
	w.every(300*time.Millisecond, w.control)
	return w
}

func (w *world) node(id int32) *node { return w.nodes[id-1] }

func (w *world) note(format string, args ...any) {
	if w.listener != nil {
		w.listener(fmt.Sprintf("%9.4f ", w.age.Seconds()) + fmt.Sprintf(format, args...))
	}
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Helper()
		w.fail("%v", err)
	}
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	for _, g := range w.groups {
		w.t.Logf("group %d: %+v, leaving %v", g.id, g.plan, g.leaving)
		for _, p := range g.copies() {
			w.t.Logf("  replica %d on node %d: %+v %+v %+v", p.id, p.id.Node(), p.Status(), p.Replica().Report(), p.node.host.Leadership(g.id))
		}
	}
	w.t.Fatalf("seed %d, at %s: %s", w.seed, w.age, fmt.Sprintf(format, args...))
}

func (w *world) upTo(longest time.Duration) time.Duration {
	return time.Duration(w.rng.Int64N(int64(longest)) + 1)
}

func (w *world) after(delay time.Duration, run func()) {
	w.events++
	heap.Push(&w.agenda, &event{w.age + delay, w.events, run})
}

func (w *world) every(interval time.Duration, run func()) {
	var again func()
	again = func() {
		run()
		w.after(interval, again)
	}
	w.after(interval, again)
}

func (w *world) step() {
	e := heap.Pop(&w.agenda).(*event)
	w.age, w.now = e.at, beginning.Add(e.at)
	e.run()
}

func (w *world) run(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); {
		w.step()
	}
}

// await runs until something has come about, and returns how long that took.
func (w *world) await(what string, limit time.Duration, done func() bool) time.Duration {
	w.t.Helper()
	began := w.now
	for !done() {
		if w.run(5 * time.Millisecond); w.now.Sub(began) > limit {
			w.fail("waited %s in vain for this: %s", limit, what)
		}
	}
	return w.now.Sub(began)
}
