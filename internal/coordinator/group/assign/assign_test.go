package assign

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// drawProblem has up to that many pools, and any last assignment.
func drawProblem(t *rapid.T, maxPools int) (p Problem, members int) {
	topics := rapid.IntRange(1, 6).Draw(t, "topics")
	p.Pools = make([]Pool, rapid.IntRange(1, maxPools).Draw(t, "pools"))
	members = rapid.IntRange(len(p.Pools), 12).Draw(t, "members")
	for member := range members {
		pool := &p.Pools[member%len(p.Pools)]
		pool.Members = append(pool.Members, member)
	}
	for topic := range topics {
		choices := []int{Nobody}
		for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(p.Pools)-1), 1, -1, rapid.ID).Draw(t, "wanted by") {
			p.Pools[i].Topics = append(p.Pools[i].Topics, topic)
			choices = append(choices, p.Pools[i].Members...)
		}
		p.Owners = append(p.Owners, rapid.SliceOfN(rapid.SampledFrom(choices), 1, 30).Draw(t, "owners"))
	}
	return p, members
}

func (p Problem) readers(topic int) (members []int) {
	for _, pool := range p.Pools {
		if slices.Contains(pool.Topics, topic) {
			members = append(members, pool.Members...)
		}
	}
	slices.Sort(members)
	return members
}

func loadsOf(owners []int, members int) []int {
	loads := make([]int, members)
	for _, member := range owners {
		if member != Nobody {
			loads[member]++
		}
	}
	return loads
}

func TestUniformLeavesNoMoveThatWouldHelpAndThenMovesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, members := drawProblem(t, 6)
		Uniform(p)
		first := slices.Concat(p.Owners...)
		loads := loadsOf(first, members)
		for topic, owners := range p.Owners {
			readers := p.readers(topic)
			for _, owner := range owners {
				lighter := func(other int) bool { return loads[other]+1 < loads[owner] }
				if !slices.Contains(readers, owner) || slices.ContainsFunc(readers, lighter) {
					t.Fatalf("topic %d, read by %v, went to %v, with loads %v", topic, readers, owners, loads)
				}
			}
		}
		if Uniform(p); !slices.Equal(first, slices.Concat(p.Owners...)) {
			t.Fatalf("%v became %v", first, p.Owners)
		}
	})
}

func TestUniformMovesTheFewestAmongEqualSubscriptions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, members := drawProblem(t, 1)
		before := slices.Concat(p.Owners...)
		loads := loadsOf(before, members)
		slices.Sort(loads)
		fewest := 0
		for i, load := range loads { // the heaviest get the larger shares
			fewest += max(load-(len(before)+i)/members, 0)
		}
		Uniform(p)
		moves := 0
		for i, owner := range slices.Concat(p.Owners...) {
			if before[i] != Nobody && before[i] != owner {
				moves++
			}
		}
		if moves != fewest {
			t.Fatalf("%v became %v in %d moves, not %d", before, p.Owners, moves, fewest)
		}
	})
}

func TestUniformGivesANewcomerPartOfEveryTopic(t *testing.T) {
	p := Problem{Pools: []Pool{{[]int{0, 1}, []int{0, 1}}}, Owners: [][]int{{0, 0, 0, 0}, {0, 0, 0, 0}}}
	if Uniform(p); !reflect.DeepEqual(p.Owners, [][]int{{0, 0, 1, 1}, {0, 0, 1, 1}}) {
		t.Errorf("got %v", p.Owners)
	}
}

// Comparing every partition with every member would take 10⁹ steps a round.
func TestUniformBalancesTheLargestGroupWithNoTwoSubscriptionsAlike(t *testing.T) {
	members := 10_000
	if testing.Short() {
		members = 100
	}
	p := Problem{Owners: [][]int{make([]int, 9*members)}}
	for member := range members {
		p.Pools = append(p.Pools, Pool{[]int{0, 1 + member}, []int{member}})
		p.Owners = append(p.Owners, []int{Nobody})
	}
	Uniform(p)
	if loads := loadsOf(slices.Concat(p.Owners...), members); slices.Min(loads) != 10 || slices.Max(loads) != 10 {
		t.Errorf("the loads are from %d to %d", slices.Min(loads), slices.Max(loads))
	}
}

func TestRangeGivesEachReaderARunAndTheFirstOnesTheRemainder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, _ := drawProblem(t, 6)
		Range(p)
		for topic, owners := range p.Owners {
			readers := p.readers(topic)
			var want []int
			for i, member := range readers {
				run := len(owners) / len(readers)
				if i < len(owners)%len(readers) {
					run++
				}
				want = append(want, slices.Repeat([]int{member}, run)...)
			}
			if !slices.Equal(owners, want) {
				t.Fatalf("topic %d went to %v, not %v", topic, owners, want)
			}
		}
	})
}
