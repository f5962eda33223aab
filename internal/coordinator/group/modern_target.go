package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"caudal/internal/coordinator/group/assign"
)

// Planning takes time in proportion to a group's members, subscriptions and
// partitions. A group with more than smallGroup of those rests afterwards, or
// thousands of members that join together would each cause a plan.
const (
	smallGroup  = 1000
	restPerItem = 20 * time.Microsecond
)

// retarget works out the members' targets, if they or their topics have changed.
func (g *group) retarget(st *step) {
	version := g.machine.topics.version()
	current := g.plan.epoch == g.generation
	if current && g.plan.metadataVersion == version || st.Now.Before(g.plan.restUntil) {
		return
	}
	d := g.newDraft()
	g.plan.metadataVersion = version
	if d.size > smallGroup {
		g.plan.restUntil = st.Now.Add(time.Duration(d.size) * restPerItem)
	}
	if current {
		if d.fits {
			return
		}
		g.generation++
	}
	if g.assignor() == RangeAssignor {
		assign.Range(d.Problem)
	} else {
		assign.Uniform(d.Problem)
	}
	for i, target := range d.targets() {
		if mem := d.members[i]; !slices.Equal(mem.target, target) {
			mem.target, mem.unsaved = target, true
			g.save(st, mem)
		}
	}
	g.plan.epoch = g.generation
	g.store(st)
}

func (g *group) assignor() string {
	votes := map[string]int{}
	for _, mem := range g.members {
		votes[mem.Assignor]++
	}
	if votes[RangeAssignor] > votes[UniformAssignor] {
		return RangeAssignor
	}
	return UniformAssignor
}

// A draft is a group and its topics, numbered for an assignor.
type draft struct {
	assign.Problem
	members []*member
	topics  [][16]byte
	numbers map[[16]byte]int // of the topics
	fits    bool             // the last targets are exactly the partitions that there are
	size    int
}

func (g *group) newDraft() *draft {
	// In the order of instance ids, a static member keeps its range when it restarts.
	members := slices.SortedFunc(maps.Values(g.members), func(a, b *member) int {
		if a.InstanceID == "" || b.InstanceID == "" { // static members come first, as in Kafka
			return cmp.Or(len(b.InstanceID)-len(a.InstanceID), a.compare(b))
		}
		return cmp.Compare(a.InstanceID, b.InstanceID)
	})
	d := &draft{members: members, numbers: map[[16]byte]int{}, fits: true}
	pools := map[string]int{}
	for i, mem := range members {
		d.size += 1 + len(mem.Topics)
		key := string(appendStrings(mem.matches[:], mem.Topics))
		pool, known := pools[key]
		if !known {
			pool, pools[key] = len(d.Pools), len(d.Pools)
			d.addPool(g, g.wantedBy(mem))
		}
		d.Pools[pool].Members = append(d.Pools[pool].Members, i)
		d.keepTarget(i, d.Pools[pool].Topics)
	}
	for _, owners := range d.Owners {
		d.size += len(owners)
		d.fits = d.fits && !slices.Contains(owners, assign.Nobody)
	}
	return d
}

func (d *draft) addPool(g *group, names []string) {
	d.size += len(names)
	var topics []int
	for _, name := range names {
		t, exists := g.machine.topics.byName(g.id.Namespace, name)
		if !exists {
			continue
		}
		if _, known := d.numbers[t.id]; !known {
			d.numbers[t.id] = len(d.topics)
			d.topics = append(d.topics, t.id)
			d.Owners = append(d.Owners, slices.Repeat([]int{assign.Nobody}, int(t.partitions)))
		}
		topics = append(topics, d.numbers[t.id])
	}
	slices.Sort(topics)
	d.Pools = append(d.Pools, assign.Pool{Topics: slices.Compact(topics)})
}

func (d *draft) keepTarget(member int, wanted []int) {
	for _, p := range d.members[member].target {
		topic, known := d.numbers[p.Topic]
		if _, wants := slices.BinarySearch(wanted, topic); known && wants && uint(p.Index) < uint(len(d.Owners[topic])) {
			d.Owners[topic][p.Index] = member
		} else {
			d.fits = false
		}
	}
}

func (d *draft) targets() [][]Partition {
	targets := make([][]Partition, len(d.members))
	for topic, owners := range d.Owners {
		for index, member := range owners {
			targets[member] = append(targets[member], Partition{d.topics[topic], int32(index)})
		}
	}
	for _, target := range targets {
		slices.SortFunc(target, Partition.compare)
	}
	return targets
}
