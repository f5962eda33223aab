package broker

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/quota"
	"caudal/internal/replica/transport"
)

const (
	// demandCall and its JSON are a protocol between releases.
	demandCall = "units.demand"

	// Rounds are brisk while a namespace with units has traffic, and slow while only
	// connections, spells or deflation need them. Otherwise there are none.
	briskRound, slowRound = 200 * time.Millisecond, 5 * time.Second
	// What a node has said is believed for this long.
	demandLife, connectionsLife = time.Second, 3 * slowRound
)

// need is what a node tells the others of one namespace.
type need struct {
	Demand      quota.Load `json:"demand"`
	Used        quota.Load `json:"used"` // since its last round
	Connections int64      `json:"connections"`
}

type needs map[cluster.ID]need

type heardNeeds struct {
	needs needs
	at    time.Time
}

// exchange divides each namespace's rates among the nodes. Every node tells the others
// its demand, and works out its own part from theirs. The controller also inflates.
type exchange struct {
	*Broker
	deflateAfter time.Duration

	mu    sync.Mutex
	heard map[int32]heardNeeds
	used  map[cluster.ID]quota.Load // by the other nodes, since the last round here

	// These belong to run.
	version   uint64
	told      needs
	toldAt    time.Time
	inflaters map[cluster.ID]*quota.Inflater
}

func newExchange(b *Broker, o UnitOptions) *exchange {
	e := &exchange{
		Broker: b, deflateAfter: cmp.Or(o.DeflateAfter, DefaultDeflateAfter),
		heard: map[int32]heardNeeds{}, used: map[cluster.ID]quota.Load{},
	}
	transport.Handle(b.cluster.Network(), demandCall, e.hear)
	return e
}

func (e *exchange) hear(_ context.Context, from int32, theirs needs) (none, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.heard[from] = heardNeeds{theirs, time.Now()}
	for id, n := range theirs {
		e.used[id] = e.used[id].Plus(n.Used)
	}
	e.meters.demand.ring()
	return none{}, nil
}

func (e *exchange) run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	e.cluster.Watch(changed)
	defer e.cluster.Unwatch(changed)
	var due <-chan time.Time
	woken := e.meters.demand.sound
	for e.followView(); ; {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			e.followView()
			continue
		case <-woken:
		case <-due:
		}
		e.meters.demand.rung.Store(false)
		busy, pending := e.round(ctx, time.Now())
		if woken, due = e.meters.demand.sound, nil; busy {
			woken, due = nil, time.After(briskRound)
		} else if pending {
			due = time.After(slowRound)
		}
	}
}

// followView applies changes of units at once, which spares the requests a look at the metadata.
func (e *exchange) followView() {
	view := e.cluster.View()
	if view.Version() == e.version {
		return
	}
	e.version = view.Version()
	for n := range view.AllNamespaces() {
		if e.meters.tenant(n).follow(n); n.Units.Capacity > 0 || n.SKU != "" {
			e.meters.demand.ring()
		}
	}
	e.meters.traffic.ring() // Units may have changed, and a deletion leaves meters to forget.
}

// round reports whether the next one must be brisk, and whether one must follow at all.
func (e *exchange) round(ctx context.Context, now time.Time) (busy, pending bool) {
	view, live := e.cluster.View(), e.cluster.Live()
	e.mu.Lock()
	heard, used := maps.Clone(e.heard), e.used
	e.used = map[cluster.ID]quota.Load{}
	e.mu.Unlock()

	own, inflaters := needs{}, map[cluster.ID]*quota.Inflater{}
	for _, t := range e.meters.allTenants() {
		n := t.in(view)
		if n == nil {
			continue
		}
		pending = e.auditSpells(now, t, n) || pending
		if n.Units.Capacity == 0 && n.SKU == "" {
			continue
		}
		mine := t.need(now, n)
		if mine != (need{}) {
			own[t.id] = mine
		}
		others := e.needsOf(now, t.id, live, heard)
		t.divide(now, n, mine, others, len(view.Members()))
		use := used[t.id].Plus(mine.Used)
		busy = busy || mine.Demand != quota.Load{} || use != quota.Load{}
		canDeflate := n.Units.AutoDeflate && n.Units.Capacity > max(n.Units.Minimum, 1)
		pending = pending || canDeflate || mine.Connections+t.elsewhere.Load() > 0
		// An idle namespace keeps no window, which would thin out its next traffic.
		if n.Units.AutoInflate && e.Controller() == e.NodeID() {
			inflater := cmp.Or(e.inflaters[t.id], new(quota.Inflater))
			if capacity := inflater.Next(now, use, n, e.deflateAfter); capacity != n.Units.Capacity {
				e.meters.stopped.Go(func() { e.resize(ctx, n, capacity) })
			}
			if canDeflate || inflater.Busy() {
				inflaters[t.id], busy = inflater, busy || inflater.Busy()
			}
		}
	}
	e.inflaters = inflaters
	if busy && len(own) > 0 || !maps.Equal(own, e.told) || len(own) > 0 && now.Sub(e.toldAt) >= slowRound {
		e.tell(ctx, live, own)
		e.told, e.toldAt, busy = own, now, true
	}
	return busy, pending
}

func (t *tenant) need(now time.Time, n *cluster.Namespace) (mine need) {
	for d := range t.shares {
		mine.Demand[d], mine.Used[d] = t.shares[d].Report(now)
	}
	if n.Units.Capacity == 0 {
		mine = need{}
	}
	if n.Limits().Connections > 0 {
		mine.Connections = t.connections()
	}
	return mine
}

// needsOf has an entry for each other node that is up. One that is silent needs nothing.
func (e *exchange) needsOf(now time.Time, namespace cluster.ID, live []cluster.Node, heard map[int32]heardNeeds) (others []need) {
	for _, node := range live {
		if node.ID == e.NodeID() {
			continue
		}
		h := heard[node.ID]
		theirs := h.needs[namespace]
		if age := now.Sub(h.at); age > connectionsLife {
			theirs = need{}
		} else if age > demandLife {
			theirs.Demand = quota.Load{}
		}
		others = append(others, theirs)
	}
	return others
}

// divide sets this node's parts. Nodes that reach a majority share the whole rate, since the
// rest are most likely down. Those that do not keep to their own fraction of it.
func (t *tenant) divide(now time.Time, n *cluster.Namespace, mine need, others []need, members int) {
	reached := len(others) + 1
	for d, whole := range quota.Worth(n.Throughput()) {
		if 2*reached <= members {
			whole = whole.Times(float64(reached) / float64(members))
		}
		demands := make([]quota.Amount, len(others))
		for i, theirs := range others {
			demands[i] = theirs.Demand[d]
		}
		t.shares[d].SetPart(now, quota.Divide(whole, mine.Demand[d], demands))
	}
	var elsewhere int64
	for _, theirs := range others {
		elsewhere += theirs.Connections
	}
	t.elsewhere.Store(elsewhere)
}

// tell waits for nobody. The next round makes up for a message that is lost.
func (e *exchange) tell(ctx context.Context, live []cluster.Node, own needs) {
	for _, node := range live {
		if node.ID != e.NodeID() {
			e.meters.stopped.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, demandLife)
				defer cancel()
				_, _ = transport.Call[needs, none](ctx, e.cluster.Network(), node.ID, demandCall, own)
			})
		}
	}
}
