package connect

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"caudal/internal/service/connect/api"
)

func TestPlacementComesToRestEvenAndTakesNoLiveClaim(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const nodes = 5
		up := rapid.SliceOfNDistinct(rapid.Int32Range(1, nodes), 1, nodes, rapid.ID).Draw(t, "up")
		slices.Sort(up)
		gone := rapid.Bool().Draw(t, "the others are gone")
		seen := roster{willing: up, steady: up, isGone: func(node int32) bool { return gone && !slices.Contains(up, node) }}
		e := &edit{catalog: emptyCatalog()}
		for i := range rapid.IntRange(1, 12).Draw(t, "connectors") {
			d := definition{ref: ref{Name: fmt.Sprint(i)}, Target: api.Running, Tasks: rapid.IntRange(1, MaxTasks).Draw(t, "tasks")}
			if d.Tasks == 1 {
				d.Pin = rapid.Int32Range(0, nodes).Draw(t, "pin")
			}
			e.define(d, true)
			for _, task := range e.slotsOf(d.ref) {
				task.Node = rapid.Int32Range(0, nodes).Draw(t, "node")
				task.Claim.Node = task.Node
				e.putSlot(task)
			}
		}
		before := e.clone()
		for round := 0; e.changes != nil; round++ {
			if round > 2*len(e.slots) {
				t.Fatal("tasks go on moving")
			}
			e = &edit{catalog: e.catalog}
			e.place(seen)
		}
		load, movable := map[int32]int{}, map[int32]bool{}
		for at, task := range e.slots {
			pin, held := e.definitions[at.ref].Pin, before.slots[at].Claim.Node
			if pin != 0 && task.Node != pin || pin == 0 && !slices.Contains(up, task.Node) {
				t.Fatalf("%v is placed on node %d", at, task.Node)
			}
			if taken := held != 0 && seen.isGone(held); task.Unsettled != taken || (task.Claim.Node == held) == taken {
				t.Fatalf("the claim of node %d has become %+v", held, task)
			}
			load[task.Node]++
			movable[task.Node] = movable[task.Node] || pin == 0
		}
		for _, from := range up {
			for _, to := range up {
				if movable[from] && load[from] > load[to]+1 {
					t.Fatalf("the load is %v", load)
				}
			}
		}
	})
}
