package connect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"caudal/internal/cluster"
)

const (
	// goneAfter is how long a node is down before its claims are taken. Its lease has then lapsed.
	goneAfter = leaseTime + tick
	// steadyAfter is how long a node is up before running tasks move to it.
	steadyAfter = 30 * time.Second
)

// roster is the nodes as the book's leader sees them.
type roster struct {
	// willing take tasks, and are in order. steady are some of them.
	willing, steady []int32
	isGone          func(node int32) bool
}

// schedule does the leader's part, if this node leads.
func (s *Service) schedule(ctx context.Context, e *edit) {
	if !s.store.leads() || s.isClosing() {
		s.leadsSince = time.Time{}
		return
	}
	if s.leadsSince.IsZero() {
		s.leadsSince = time.Now()
	}
	s.forgetDeletedNamespaces(ctx, e)
	network := s.cluster.Network()
	nodes := roster{isGone: func(node int32) bool {
		// It may have renewed its lease with an earlier leader.
		peer := network.Peer(node)
		return !peer.Up && min(time.Since(peer.Since), time.Since(s.leadsSince)) > goneAfter
	}}
	for _, n := range s.cluster.Live() {
		if peer := network.Peer(n.ID); !n.Leaving && !peer.Draining {
			if nodes.willing = append(nodes.willing, n.ID); time.Since(peer.Since) > steadyAfter {
				nodes.steady = append(nodes.steady, n.ID)
			}
		}
	}
	e.place(nodes)
}

func (s *Service) forgetDeletedNamespaces(ctx context.Context, e *edit) {
	deleted := func() (refs []ref) {
		exists := map[cluster.ID]bool{}
		for n := range s.cluster.View().AllNamespaces() {
			exists[n.ID] = true
		}
		for r := range e.definitions {
			if !exists[r.Owner] {
				refs = append(refs, r)
			}
		}
		for task := range e.slots {
			if !exists[task.Owner] {
				refs = append(refs, task.ref)
			}
		}
		return refs
	}
	// This node may only not have heard of the namespace yet.
	if deleted() == nil || s.cluster.Sync(ctx) != nil {
		return
	}
	for _, r := range deleted() {
		if e.definitions[r] != nil {
			e.deleteDefinition(r)
		}
		// Their runs end as their claims go, and the namespace takes its transactions with it.
		for _, task := range e.slotsOf(r) {
			e.deleteSlot(task.taskRef)
		}
	}
}

// place takes the claims of nodes that are gone, drops the slots that are spent, and gives each due task a node.
func (e *edit) place(nodes roster) {
	load, movable := map[int32]int{}, map[int32]slot{}
	var homeless []slot
	for _, task := range slices.SortedFunc(maps.Keys(e.slots), taskRef.compare) {
		if e.isFull() {
			return
		}
		now, d := e.slots[task], e.definitions[task.ref]
		if now.claimed() && nodes.isGone(now.Claim.Node) {
			now.Claim, now.Unsettled = claim{}, true
		}
		switch {
		case !d.has(task.Task) && !now.claimed() && !now.Unsettled:
			e.deleteSlot(task)
			continue
		case !e.isDue(now):
		case d.Pin != 0:
			now.Node = d.Pin
			load[now.Node]++
		case slices.Contains(nodes.willing, now.Node):
			load[now.Node]++
			movable[now.Node] = now
		default:
			homeless = append(homeless, now)
		}
		e.putSlot(now)
	}
	byLoad := func(a, b int32) int { return cmp.Compare(load[a], load[b]) }
	for _, now := range homeless {
		if len(nodes.willing) > 0 && !e.isFull() {
			now.Node = slices.MinFunc(nodes.willing, byLoad)
			load[now.Node]++
			e.putSlot(now)
		}
	}
	// One move at a time evens the load out after a node has joined or come back.
	if len(homeless) == 0 && len(movable) > 0 && len(nodes.steady) > 0 {
		from, to := slices.MaxFunc(slices.Sorted(maps.Keys(movable)), byLoad), slices.MinFunc(nodes.steady, byLoad)
		if now := movable[from]; load[from] > load[to]+1 {
			now.Node = to
			e.putSlot(now)
		}
	}
}
