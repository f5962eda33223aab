package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// world is metadata whose groups do at once what they are told.
type world struct {
	t failer
	*machine
	health health
	// copied counts the replicas that moves have made.
	copied int
}

func newWorld(t failer, racks ...string) *world {
	w := &world{t: t, machine: foundedMachine(t)}
	w.do(command{DescribeNode: &describeNode{firstNode, Description{Address: "1", Rack: racks[0]}}})
	w.join(racks[1:]...)
	return w
}

func (w *world) do(c command) edit {
	w.t.Helper()
	o := submit(w.t, w.machine, c)
	if o.refusal != nil {
		w.t.Fatalf("refused: %v", o.refusal)
	}
	return o.edit
}

func (w *world) join(racks ...string) {
	for _, rack := range racks {
		w.do(admission(int(w.state.NextNode), rack))
	}
}

func (w *world) create(partitions int32, factor int) ID {
	c := creation(fmt.Sprint("t", w.state.NextGroup), partitions)
	c.CreateTopic.Factor, c.CreateTopic.Down = int16(factor), w.health.down
	return w.do(c).topics[0].ID
}

func (w *world) plan(room int) []move {
	leader := func(p Placement) Leader { return Leader{Node: p.Wanted()[0], InSync: p.Wanted()} }
	return (&balancer{view: w.state, health: w.health, leader: leader, room: room}).plan()
}

// converge runs the controller's rounds until it has no more to do.
func (w *world) converge(room int) {
	w.t.Helper()
	for range 2000 {
		moves := w.plan(room)
		if len(moves) == 0 {
			return
		}
		w.do(command{Steer: &steer{Moves: moves}})
		var settled []settlement
		for ref, p := range w.state.placements() {
			if p.Moving() {
				settled, w.copied = append(settled, settlement{ref, p.Group, p.Version}), w.copied+len(p.Adding())
			}
		}
		if len(settled) > room {
			w.t.Fatalf("%d moves at once, with room for %d", len(settled), room)
		}
		w.do(command{Steer: &steer{Settled: settled}})
	}
	w.t.Fatalf("the moves never end: %+v", w.plan(room))
}

// unevenness is the largest difference between two nodes that stay.
func (w *world) unevenness(of func(Placement) []int32, topics ...*Topic) int {
	counts := map[int32]int{}
	for _, n := range w.state.Nodes {
		if !n.Leaving {
			counts[n.ID] = 0
		}
	}
	for _, t := range topics {
		for _, p := range t.Partitions {
			for _, node := range of(p) {
				counts[node]++
			}
		}
	}
	all := slices.Collect(maps.Values(counts))
	return slices.Max(all) - slices.Min(all)
}

func preferred(p Placement) []int32 { return p.Wanted()[:1] }

func TestNodesThatComeAndGoEndUpEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, room := newWorld(t, ""), rapid.IntRange(1, 50).Draw(t, "room")
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			switch rapid.IntRange(0, 2).Draw(t, "step") {
			case 0:
				w.join("")
			case 1:
				w.create(rapid.Int32Range(1, 20).Draw(t, "partitions"), rapid.IntRange(0, w.state.Staying()).Draw(t, "factor"))
			default:
				node := rapid.SampledFrom(w.state.nodeIDs()).Draw(t, "node")
				if o := submit(t, w.machine, command{Decommission: &Decommission{Node: node}}); o.refusal != nil && !errors.Is(o.refusal, ErrNodeNeeded) {
					t.Fatal(o.refusal)
				}
			}
			if rapid.Bool().Draw(t, "converge") {
				w.converge(room)
			}
		}
		w.converge(room)
		topics := slices.Collect(w.state.topics.all())
		for _, topic := range topics {
			if n := w.unevenness(Placement.Wanted, topic); n > 1 {
				t.Fatalf("the copies of a topic differ by %d between nodes: %+v", n, topic)
			}
			for _, p := range topic.Partitions {
				if len(p.Replicas) != w.state.factorOf(topic) {
					t.Fatalf("%+v should have %d copies", p, w.state.factorOf(topic))
				}
			}
			if n := w.unevenness(preferred, topic); n > 1 && topic.ReplicationFactor() == w.state.Staying() {
				t.Fatalf("the leaders of a topic differ by %d between nodes: %+v", n, topic)
			}
		}
		if n := w.unevenness(Placement.Wanted, topics...); n > 1 {
			t.Fatalf("all copies differ by %d between nodes", n)
		}
		for _, n := range w.state.Nodes {
			if n.Leaving && w.state.loads[n.ID].replicas > 0 {
				t.Fatalf("node %d keeps %+v", n.ID, w.state.loads[n.ID])
			}
		}
	})
}

func TestCopiesGoToAsManyRacksAsThereAre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		racks := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 1, 5)
		w := newWorld(t, racks.Draw(t, "racks")...)
		check := func(topic ID) {
			all := map[string]bool{}
			for _, n := range w.state.Nodes {
				all[n.Rack] = true
			}
			for _, p := range w.state.TopicByID(topic).Partitions {
				used := map[string]bool{}
				for _, s := range newLayout(w.state, health{}).sites(p.Wanted()) {
					used[s.rack] = true
				}
				if len(used) != min(len(all), len(p.Replicas)) {
					t.Fatalf("%v are in the racks %v of %v", p.Wanted(), used, all)
				}
			}
		}
		topic := w.create(rapid.Int32Range(1, 20).Draw(t, "partitions"), rapid.IntRange(0, w.state.Staying()).Draw(t, "factor"))
		check(topic)
		w.join(racks.Draw(t, "later racks")...)
		w.converge(MaxMoves)
		check(topic)
	})
}

func TestNewTopicsNeedNoCopying(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, make([]string, rapid.IntRange(1, 9).Draw(t, "nodes"))...)
		w.converge(MaxMoves)
		w.copied = 0
		for range 4 {
			w.create(rapid.Int32Range(1, 30).Draw(t, "partitions"), rapid.IntRange(0, w.state.Staying()).Draw(t, "factor"))
		}
		if w.converge(MaxMoves); w.copied > 0 {
			t.Fatalf("%d copies were made", w.copied)
		}
	})
}

func TestANewNodeIsGivenItsShareAndNoMore(t *testing.T) {
	w := newWorld(t, "", "", "", "", "")
	topic := w.create(600, 3)
	w.converge(MaxMoves)
	w.copied = 0
	w.join("")
	w.converge(MaxMoves)
	if share := w.state.loads[6].replicas; share < 300 || w.copied != share {
		t.Errorf("%d copies were made to give the new node %d", w.copied, share)
	}
	if n := w.unevenness(preferred, w.state.TopicByID(topic)); n > 1 {
		t.Errorf("the leaders differ by %d between nodes", n)
	}
}

func TestTheDefaultFactorGoesFromOneStraightToThree(t *testing.T) {
	w := newWorld(t, "")
	byDefault, explicit := w.create(4, 0), w.create(4, 1)
	expect := func(when string, copies, voters int) {
		t.Helper()
		w.converge(MaxMoves)
		w.do(command{SetVoters: &setVoters{w.state.wantedVoters(w.health)}})
		for ref, p := range w.state.placements() {
			if ref.Topic == explicit && len(p.Replicas) != 1 || ref.Topic != explicit && len(p.Replicas) != copies {
				t.Errorf("%s: %q has copies on %v", when, w.state.TopicByID(ref.Topic).Name, p.Wanted())
			}
		}
		if len(w.state.Quorum.Voters) != voters {
			t.Errorf("%s: %v vote", when, w.state.Quorum.Voters)
		}
	}
	w.join("")
	expect("two nodes", 1, 1)
	w.join("")
	w.health.down = []int32{3}
	expect("the third is down", 1, 1)
	w.health.down = nil
	expect("three nodes", 3, 3)
	w.join("")
	expect("four nodes", 3, 3)
	w.join("", "", "")
	expect("seven nodes", 3, 5)
	if w.state.TopicByID(byDefault).RequestedFactor != 0 {
		t.Error("the topic no longer follows the default")
	}
}

func TestANodeThatIsDownKeepsItsCopiesUntilItIsGone(t *testing.T) {
	w := newWorld(t, "", "", "", "")
	w.do(command{SetVoters: &setVoters{[]int32{1, 2, 3}}})
	w.create(12, 0)
	w.converge(MaxMoves)
	held := w.state.loads[2]

	w.health.down = []int32{2}
	w.create(12, 0)
	if moves := w.plan(MaxMoves); len(moves) > 0 || w.state.loads[2] != held || !slices.Equal(w.state.wantedVoters(w.health), []int32{1, 2, 3}) {
		t.Errorf("while it is down: moves %+v, and it has %+v of %+v", moves, w.state.loads[2], held)
	}
	w.health.gone = w.health.down
	if w.converge(MaxMoves); w.state.loads[2] != (load{}) || !slices.Equal(w.state.wantedVoters(w.health), []int32{1, 3, 4}) {
		t.Errorf("once it is gone it has %+v, and %v vote", w.state.loads[2], w.state.wantedVoters(w.health))
	}
}

func TestPinnedPartitionsMoveOnlyOffANodeThatLeaves(t *testing.T) {
	w := newWorld(t, "", "", "", "")
	c := creation("pinned", 3)
	c.CreateTopic.Assignment = Assignment{{1, 2}, {1, 2}, {1, 2}}
	topic := w.do(c).topics[0].ID
	on := func() (nodes []int32) {
		w.converge(MaxMoves)
		for _, p := range w.state.TopicByID(topic).Partitions {
			nodes = append(nodes, p.Wanted()...)
		}
		return nodes
	}
	if got := on(); !slices.Equal(got, []int32{1, 2, 1, 2, 1, 2}) {
		t.Errorf("pinned copies moved to %v", got)
	}
	w.do(command{Decommission: &Decommission{Node: 2}})
	if got := on(); len(got) != 6 || slices.Contains(got, 2) || got[0]*got[2]*got[4] != 1 {
		t.Errorf("after the decommission they are on %v", got)
	}
	w.do(command{Unpin: &unpin{}})
	if on(); w.unevenness(Placement.Wanted, w.state.TopicByID(topic)) > 0 {
		t.Errorf("unpinned, they are on %v", on())
	}
}

func TestVotersSpreadOverRacks(t *testing.T) {
	w := newWorld(t, "a", "a", "b")
	w.do(command{SetVoters: &setVoters{w.state.wantedVoters(health{})}})
	w.join("c")
	if got := w.state.wantedVoters(health{}); !slices.Equal(got, []int32{1, 3, 4}) {
		t.Errorf("the voters are %v", got)
	}
}

func BenchmarkPlanForAnEvenCluster(b *testing.B) {
	w := newWorld(b, "", "", "")
	w.create(10_000, 0)
	w.converge(MaxMoves)
	for b.Loop() {
		w.plan(MaxMoves)
	}
}
