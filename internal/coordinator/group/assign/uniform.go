package assign

import (
	"cmp"
	"slices"
)

// maxRounds bounds the time for subscriptions that overlap in a long chain, along
// which a surplus spreads slowly. Equal subscriptions are even after one round.
const maxRounds = 32

// Uniform evens out the members' numbers of partitions, until none could give one
// to a member that has two fewer. Members with equal subscriptions end up within
// one of each other, by the fewest moves that can do it.
func Uniform(p Problem) {
	b := newBalance(p)
	b.placeUnowned()
	for range maxRounds {
		if !b.shedSurplus() {
			return
		}
	}
}

type slot struct{ topic, partition int }

type balance struct {
	Problem
	pools  [][]int // by topic
	poolOf []int   // by member
	loads  []int   // by member

	// members queues each pool's members. A change of load adds an entry, and
	// leaves the old one to be dropped when it comes up.
	members []queue
	// takers queues each topic's pools by the load of their lightest member. An
	// entry is corrected when it comes up, so one that has fallen since may be
	// missed until the next round.
	takers []queue
}

func newBalance(p Problem) *balance {
	count := 0
	for _, pool := range p.Pools {
		count += len(pool.Members)
	}
	b := &balance{
		Problem: p, pools: p.poolsByTopic(), poolOf: make([]int, count), loads: make([]int, count),
		members: make([]queue, len(p.Pools)), takers: make([]queue, len(p.Owners)),
	}
	for _, owners := range p.Owners {
		for _, member := range owners {
			if member != Nobody {
				b.loads[member]++
			}
		}
	}
	for i, pool := range p.Pools {
		for _, member := range pool.Members {
			b.poolOf[member] = i
			b.members[i].push(entry{b.loads[member], member})
		}
	}
	return b
}

// placeUnowned starts with the topics that leave the least choice.
func (b *balance) placeUnowned() {
	var topics queue
	for topic, pools := range b.pools {
		readers := 0
		for _, pool := range pools {
			readers += len(b.Pools[pool].Members)
		}
		topics.push(entry{readers, topic})
	}
	for len(topics) > 0 {
		topic := topics.pop().id
		for partition, member := range b.Owners[topic] {
			if member == Nobody {
				b.give(slot{topic, partition}, b.lightestReader(topic))
			}
		}
	}
}

// shedSurplus is one round, in which the heaviest member always gives next. It
// reports whether anything moved.
func (b *balance) shedSurplus() (moved bool) {
	clear(b.takers)
	untried := b.holdings()
	var heaviest queue
	for member, load := range b.loads {
		heaviest.push(entry{-load, member})
	}
	for len(heaviest) > 0 {
		giver := heaviest.pop().id
		for len(untried[giver]) > 0 {
			s := untried[giver][0]
			untried[giver] = untried[giver][1:]
			if taker := b.lightestReader(s.topic); b.loads[taker]+1 < b.loads[giver] {
				b.addLoad(giver, -1)
				b.give(s, taker)
				heaviest.push(entry{-b.loads[giver], giver})
				moved = true
				break
			}
		}
	}
	return moved
}

// holdings lists each member's partitions, the highest numbers first. Giving them
// away in that order spreads every topic, and not just the count.
func (b *balance) holdings() [][]slot {
	held := make([][]slot, len(b.loads))
	for topic, owners := range b.Owners {
		for partition, member := range owners {
			held[member] = append(held[member], slot{topic, partition})
		}
	}
	for _, slots := range held {
		slices.SortFunc(slots, func(x, y slot) int { return cmp.Or(y.partition-x.partition, y.topic-x.topic) })
	}
	return held
}

func (b *balance) give(s slot, member int) {
	b.Owners[s.topic][s.partition] = member
	b.addLoad(member, +1)
}

func (b *balance) addLoad(member, n int) {
	b.loads[member] += n
	b.members[b.poolOf[member]].push(entry{b.loads[member], member})
}

func (b *balance) lightestIn(pool int) entry {
	members := &b.members[pool]
	for first := members.first(); first.key != b.loads[first.id]; first = members.first() {
		members.pop()
	}
	return members.first()
}

func (b *balance) lightestReader(topic int) int {
	takers := &b.takers[topic]
	if len(*takers) == 0 {
		for _, pool := range b.pools[topic] {
			takers.push(entry{b.lightestIn(pool).key, pool})
		}
	}
	for {
		lightest := b.lightestIn(takers.first().id)
		if lightest.key == takers.first().key {
			return lightest.id
		}
		takers.rekeyFirst(lightest.key)
	}
}
