package txn

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/btree"

	"caudal/internal/coordinator"
)

type step = coordinator.Step

// machine holds the transactional ids of one shard.
type machine struct {
	transactions map[ID]*transaction
	counts       map[string]int // of the ids, by namespace
	alarms       *btree.BTreeG[*transaction]
	// mark returns when every participant has its marker, or ctx has ended.
	mark func(ctx context.Context, e Ending)

	// replayed has the additions that Start has yet to give to their transactions.
	replayed map[addition][]Participant
}

func newMachine(mark func(context.Context, Ending)) *machine {
	const degree = 16
	earlier := func(a, b *transaction) bool { return cmp.Or(a.alarm.Compare(b.alarm), a.id.compare(b.id)) < 0 }
	return &machine{
		transactions: map[ID]*transaction{}, counts: map[string]int{},
		alarms: btree.NewG(degree, earlier), mark: mark, replayed: map[addition][]Participant{},
	}
}

// transaction is an id, and its newest transaction.
type transaction struct {
	id ID
	status

	// additions are the participants, in the portions in which they were stored.
	additions    [][]Participant
	participants map[Participant]bool

	alarm   time.Time // its place in the machine's alarms
	marking bool      // this machine has yielded the effect
	waiters []waiter  // oldest first
}

// status is what an id's own record holds.
type status struct {
	state    State
	producer Producer
	// previous is the same client before its epoch last rose, for as long as it may
	// not have heard of that. Otherwise it is NoProducer.
	previous Producer
	// marked is the producer that the markers name.
	marked           Producer
	serial           int64
	timeout          time.Duration
	started, updated time.Time
	additionCount    int32
}

// A waiter is a request that can go on once the transaction has ended.
type waiter struct {
	until  time.Time
	resume func(*step)
	fail   func(*step, error)
}

func (m *machine) wait(st *step, t *transaction, fail func(*step, error), resume func(*step)) {
	t.waiters = append(t.waiters, waiter{st.Now.Add(endingPatience).Round(0), resume, fail})
	m.setAlarm(t)
}

// held finds an id on behalf of the producer that has it.
func (m *machine) held(id ID, by Producer) (*transaction, error) {
	t := m.transactions[id]
	switch {
	case t == nil || by.ID != t.producer.ID:
		return nil, ErrWrongProducer
	case by != t.producer || by.Epoch == spentEpoch:
		return nil, ErrFenced
	}
	return t, nil
}

func (t *transaction) include(added []Participant) {
	if t.participants == nil {
		t.participants = map[Participant]bool{}
	}
	for _, p := range added {
		t.participants[p] = true
	}
	t.additions = append(t.additions, added)
}

func (t *transaction) summary() Summary {
	return Summary{Name: t.id.Name, Producer: t.producer, MarkedID: t.marked.ID, State: t.state, Started: t.started.UnixMilli()}
}

func (m *machine) describe(id ID) (Description, error) {
	t := m.transactions[id]
	if t == nil {
		return Description{}, ErrNotFound
	}
	return Description{t.summary(), t.timeout, slices.Concat(t.additions...)}, nil
}

// list is in order of name.
func (m *machine) list(namespace string) (found []Summary) {
	for id, t := range m.transactions {
		if id.Namespace == namespace {
			found = append(found, t.summary())
		}
	}
	slices.SortFunc(found, func(a, b Summary) int { return cmp.Compare(a.Name, b.Name) })
	return found
}
