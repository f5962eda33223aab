package group

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// A digest names a matchList. The zero value is the empty list.
type digest [16]byte

// A matchList is the topics that a pattern stands for. That depends on a member's
// rights, but most members have the same, and they share one list.
type matchList struct {
	digest digest
	topics []string
	value  []byte // of its record
	users  int
}

func newMatchList(topics []string) *matchList {
	if len(topics) == 0 {
		return &matchList{}
	}
	value := appendStrings([]byte{valueVersion}, topics)
	sum := sha256.Sum256(value)
	return &matchList{digest: digest(sum[:]), topics: topics, value: value}
}

// wantedBy may name a topic twice.
func (g *group) wantedBy(mem *member) []string {
	if list := g.plan.lists[mem.matches]; list != nil {
		return slices.Concat(mem.Topics, list.topics)
	}
	return mem.Topics
}

func (g *group) modernTopics() map[string]bool {
	topics := map[string]bool{}
	for _, mem := range g.members {
		for _, name := range mem.Topics {
			topics[name] = true
		}
	}
	for _, list := range g.plan.lists {
		for _, name := range list.topics {
			topics[name] = true
		}
	}
	return topics
}

// checkMatches says whether there is room for the list. The member is nil if it is new.
func (g *group) checkMatches(mem *member, list *matchList) error {
	size := len(list.value)
	if size == 0 {
		return nil
	}
	if g.plan != nil {
		if g.plan.lists[list.digest] != nil {
			return nil
		}
		size += g.plan.listed
		if mem != nil {
			if own := g.plan.lists[mem.matches]; own != nil && own.users == 1 {
				size -= len(own.value)
			}
		}
	}
	if size > MaxGroupBytes {
		return fmt.Errorf("%w: the names that its patterns match may take at most %d bytes", ErrFull, MaxGroupBytes)
	}
	return g.machine.checkGrowth(false, ErrFull)
}

func (g *group) setMatches(st *step, mem *member, list *matchList, version uint64) {
	mem.matchedIn = version
	if list.digest == mem.matches {
		return
	}
	g.dropMatches(st, mem)
	mem.matches, mem.unsaved = list.digest, true
	if len(list.topics) > 0 && g.plan.useList(list) {
		g.machine.weight += len(list.value)
		st.Put(matchesKey(g.id, list.digest), list.value)
	}
	g.outdate(st)
}

func (p *plan) useList(list *matchList) (isNew bool) {
	if isNew = p.lists[list.digest] == nil; isNew {
		p.lists[list.digest] = list
		p.listed += len(list.value)
	}
	p.lists[list.digest].users++
	return isNew
}

func (g *group) dropMatches(st *step, mem *member) {
	list := g.plan.lists[mem.matches]
	if list == nil {
		return
	}
	if list.users--; list.users == 0 {
		delete(g.plan.lists, list.digest)
		g.plan.listed -= len(list.value)
		g.machine.weight -= len(list.value)
		st.Delete(matchesKey(g.id, list.digest))
	}
}

// rematch does nothing for a member that has gone or changed its pattern meanwhile.
func (m *machine) rematch(st *step, id ID, r Rematch) error {
	g, mem, gone := m.modernMember(id, Identity{MemberID: r.MemberID})
	if current := gone == nil && mem.Pattern == r.Pattern; !current {
		return nil
	}
	list := newMatchList(r.Matches)
	if err := g.checkMatches(mem, list); err != nil {
		return err
	}
	g.setMatches(st, mem, list, r.MetadataVersion)
	g.save(st, mem)
	return nil
}
