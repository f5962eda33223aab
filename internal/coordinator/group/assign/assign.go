// Package assign shares partitions among the members of a consumer group.
//
// Topics and members are numbered from 0. The same problem always has the same
// answer, in which each partition belongs to a member that wants its topic.
package assign

import "slices"

// Nobody owns a partition that is new, or whose owner has gone or no longer wants it.
const Nobody = -1

// Pool is the members that want the same topics. Each member is in one pool.
type Pool struct {
	Topics  []int
	Members []int // in rising order, and at least one
}

// Problem is a group's wishes and its last assignment, which an assignor replaces.
type Problem struct {
	Pools  []Pool
	Owners [][]int // by topic and partition. Some pool wants each topic.
}

// Range gives the members that want a topic, in their order, a run of its
// partitions each. So topics with the same readers and as many partitions are
// shared alike, which a join needs.
func Range(p Problem) {
	for topic, pools := range p.poolsByTopic() {
		owners := p.Owners[topic]
		var readers []int
		for _, pool := range pools {
			members := p.Pools[pool].Members
			readers = append(readers, members[:min(len(members), len(owners))]...)
		}
		slices.Sort(readers)
		for i, member := range readers {
			left := len(readers) - i
			run := (len(owners) + left - 1) / left
			for partition := range run {
				owners[partition] = member
			}
			owners = owners[run:]
		}
	}
}

func (p Problem) poolsByTopic() [][]int {
	found := make([][]int, len(p.Owners))
	for i, pool := range p.Pools {
		for _, topic := range pool.Topics {
			found[topic] = append(found[topic], i)
		}
	}
	return found
}
