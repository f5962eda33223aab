package group

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

type group struct {
	id      ID
	machine *machine
	membership
	parts     parts  // while the log is replayed
	stored    []byte // the value of the last group record, which a rebalance runs ahead of
	positions map[Partition]committed
	undecided map[int64]map[Partition]committed // sent in transactions that are open, by producer
	commits   int64                             // the highest order of any position

	// pending holds the ids given to newcomers that have yet to come back with
	// them, and when each lapses.
	pending map[string]time.Time

	// Deadlines, zero while they do not apply.
	joinBy    time.Time // the end of PreparingRebalance
	gatherBy  time.Time // how far newcomers can push joinBy in a group that was empty
	syncBy    time.Time // members that have not asked for their assignment are removed
	sweepAt   time.Time // positions may have lapsed
	discardAt time.Time

	assignedWeight int

	alarm      time.Time // no deadline of the group or its members is earlier
	alarmIndex int
}

// membership is what a group record holds, and indexes over it.
type membership struct {
	state                  State
	generation             int32
	protocolType, protocol string
	leader                 string
	storedAt               time.Time
	members                map[string]*member
	plan                   *plan // nil in a classic group

	instances map[string]*member // static members
	support   map[string]int     // how many members offer each protocol
	classic   int                // how many offer any
	bytes     int                // the sum of the members' sizes
	joined    int                // how many members wait for the next generation
}

type member struct {
	Identity
	Profile
	stake
	assignment []byte

	expires  time.Time
	newcomer bool // it has not been in any generation yet
	owesSync bool
	joining  joinReply // set while its join waits
	syncing  syncReply // set while its sync waits
}

func (g *group) resetMembership() {
	g.membership = membership{
		members: map[string]*member{}, instances: map[string]*member{}, support: map[string]int{},
	}
}

func (g *group) sortedMembers() []*member {
	return slices.SortedFunc(maps.Values(g.members), (*member).compare)
}

func (mem *member) compare(other *member) int { return cmp.Compare(mem.MemberID, other.MemberID) }

// identify finds a member, and tells a static one if it has been replaced.
func (g *group) identify(who Identity) (*member, error) {
	mem := g.members[who.MemberID]
	if who.InstanceID != "" {
		mem = g.instances[who.InstanceID]
	}
	switch {
	case mem == nil:
		return nil, ErrUnknownMember
	case mem.MemberID != who.MemberID:
		return nil, ErrFenced
	}
	return mem, nil
}

func (g *group) add(mem *member) {
	g.members[mem.MemberID] = mem
	if mem.InstanceID != "" {
		g.instances[mem.InstanceID] = mem
	}
	g.tally(mem, +1)
}

// remove takes a member out, and gives the reason to any call that it has waiting.
func (g *group) remove(st *step, mem *member, reason error) {
	g.answerJoin(st, mem, JoinResult{}, reason)
	mem.failSync(st, reason)
	g.unlist(mem)
	if g.plan != nil {
		g.unseat(st, mem)
	}
}

func (g *group) unlist(mem *member) {
	g.tally(mem, -1)
	delete(g.members, mem.MemberID)
	delete(g.instances, mem.InstanceID)
}

func (g *group) removeAll(st *step, lapsed func(*member) bool) {
	var gone []*member
	for _, mem := range g.members {
		if lapsed(mem) {
			gone = append(gone, mem)
		}
	}
	slices.SortFunc(gone, (*member).compare)
	for _, mem := range gone {
		g.remove(st, mem, ErrUnknownMember)
	}
}

func (g *group) update(mem *member, p Profile) {
	g.tally(mem, -1)
	mem.Profile = p
	g.tally(mem, +1)
}

func (g *group) tally(mem *member, sign int) {
	size := sizeOf(mem.Identity, mem.Profile)
	g.bytes += sign * size
	g.machine.weight += sign * (size + memberWeight)
	if mem.classic() {
		g.classic += sign
	}
	for i, p := range mem.Protocols {
		if mem.rank(p.Name) != i {
			continue // offered twice
		}
		if g.support[p.Name] += sign; g.support[p.Name] == 0 {
			delete(g.support, p.Name)
		}
	}
}

// sizeOf is what a member counts towards MaxGroupBytes.
func sizeOf(who Identity, p Profile) int {
	size := len(who.MemberID) + len(who.InstanceID) + len(p.ClientID) + len(p.ClientHost)
	for _, protocol := range p.Protocols {
		size += len(protocol.Name) + len(protocol.Metadata)
	}
	if !p.classic() { // or the subscription has just been counted
		size += len(p.Pattern) + len(p.Rack)
		for _, name := range p.Topics {
			size += 1 + len(name)
		}
	}
	return size
}

// rank is a protocol's place among those offered, or -1.
func (p Profile) rank(protocol string) int {
	return slices.IndexFunc(p.Protocols, func(offered Protocol) bool { return offered.Name == protocol })
}

func (mem *member) describe(protocol string) Member {
	described := Member{
		Identity: mem.Identity, ClientID: mem.ClientID, ClientHost: mem.ClientHost, Assignment: mem.assignment,
	}
	if i := mem.rank(protocol); i >= 0 {
		described.Metadata = mem.Protocols[i].Metadata
	}
	return described
}

// awaitJoin parks a join. One that the member had parked before comes from a
// connection that it has given up on.
func (g *group) awaitJoin(st *step, mem *member, reply joinReply) {
	g.answerJoin(st, mem, JoinResult{}, ErrRebalancing)
	mem.joining = reply
	g.joined++
}

func (g *group) answerJoin(st *step, mem *member, result JoinResult, err error) {
	if mem.joining != nil {
		mem.joining.Send(st, result, err)
		mem.joining = nil
		g.joined--
	}
}

func (mem *member) failSync(st *step, err error) {
	if mem.syncing != nil {
		mem.syncing.Fail(st, err)
		mem.syncing = nil
	}
}
