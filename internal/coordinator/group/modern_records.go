package group

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
)

// modernMark takes the place of the state in a modern group's record.
const modernMark = -1

func memberKey(id ID, member string) []byte {
	return kbin.AppendCompactString(appendKey(memberKind, id), member)
}

func matchesKey(id ID, d digest) []byte { return kbin.AppendUuid(appendKey(matchesKind, id), d) }

func (g *group) encodePlan() []byte {
	b := kbin.AppendInt8([]byte{valueVersion}, modernMark)
	b = kbin.AppendInt32(b, g.generation)
	b = kbin.AppendInt64(b, g.storedAt.UnixMilli())
	return kbin.AppendInt32(b, g.plan.epoch)
}

func (mem *member) encode() []byte {
	b := mem.appendProfile([]byte{valueVersion})
	b = appendStrings(b, mem.Topics)
	for _, s := range []string{mem.Pattern, mem.Rack, mem.Assignor} {
		b = kbin.AppendCompactString(b, s)
	}
	b = kbin.AppendUuid(b, mem.matches)
	b = kbin.AppendInt32(kbin.AppendInt32(b, mem.epoch), mem.lastEpoch)
	b = appendPartitions(b, mem.target, nil)
	b = appendPartitions(b, sortedPartitions(mem.assigned), mem.assigned)
	return appendPartitions(b, sortedPartitions(mem.revoking), mem.revoking)
}

func readModernMember(r *kbin.Reader, id string) *member {
	mem := readProfile(r, id)
	mem.Subscription = Subscription{readStrings(r), r.CompactString(), r.CompactString(), r.CompactString()}
	mem.matches = r.Uuid()
	mem.epoch, mem.lastEpoch = r.Int32(), r.Int32()
	mem.target = sortedPartitions(readPartitions(r, false))
	mem.assigned, mem.revoking = readPartitions(r, true), readPartitions(r, true)
	return mem
}

func appendStrings(b []byte, texts []string) []byte {
	b = kbin.AppendCompactArrayLen(b, len(texts))
	for _, s := range texts {
		b = kbin.AppendCompactString(b, s)
	}
	return b
}

func readStrings(r *kbin.Reader) (texts []string) {
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		texts = append(texts, r.CompactString())
	}
	return texts
}

// appendPartitions writes sorted partitions by topic, with their epochs unless those are nil.
func appendPartitions(b []byte, partitions []Partition, epochs map[Partition]int32) []byte {
	shares := sharesOf(partitions)
	b = kbin.AppendCompactArrayLen(b, len(shares))
	for _, s := range shares {
		b = kbin.AppendCompactArrayLen(kbin.AppendUuid(b, s.TopicID), len(s.Partitions))
		for _, index := range s.Partitions {
			if b = kbin.AppendVarint(b, index); epochs != nil {
				b = kbin.AppendVarint(b, epochs[Partition{s.TopicID, index}])
			}
		}
	}
	return b
}

func readPartitions(r *kbin.Reader, withEpochs bool) map[Partition]int32 {
	found := map[Partition]int32{}
	for topics := r.CompactArrayLen(); topics > 0 && r.Ok(); topics-- {
		topic := r.Uuid()
		for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
			p := Partition{topic, r.Varint()}
			if found[p] = 0; withEpochs {
				found[p] = r.Varint()
			}
		}
	}
	return found
}

// parts holds a modern group's other records until all have been replayed, since
// the group's own record may come before or after them.
type parts struct {
	members map[string]*member
	lists   map[digest]*matchList
}

func (p *parts) replay(kind int8, key *kbin.Reader, value []byte) error {
	if p.members == nil {
		*p = parts{map[string]*member{}, map[digest]*matchList{}}
	}
	value = bytes.Clone(value)
	if kind == memberKind {
		id := key.CompactString()
		delete(p.members, id)
		return readValue(value, func(r *kbin.Reader) { p.members[id] = readModernMember(r, id) })
	}
	d := key.Uuid()
	delete(p.lists, d)
	return readValue(value, func(r *kbin.Reader) { p.lists[d] = &matchList{digest: d, topics: readStrings(r), value: value} })
}

func (g *group) assemble(now time.Time) {
	for _, mem := range g.parts.members {
		g.add(mem)
		g.state = Stable
		if list := g.parts.lists[mem.matches]; list != nil {
			g.plan.useList(list)
		}
		for _, partitions := range []map[Partition]int32{mem.assigned, mem.revoking} {
			for p := range partitions {
				g.plan.held[p] = true
			}
		}
		if len(mem.revoking) > 0 {
			g.awaitAction(now, mem)
		}
	}
}

func (g *group) putParts(st *step) {
	for _, mem := range g.sortedMembers() {
		st.Put(memberKey(g.id, mem.MemberID), mem.encode())
	}
	for _, d := range slices.SortedFunc(maps.Keys(g.plan.lists), func(a, b digest) int { return bytes.Compare(a[:], b[:]) }) {
		st.Put(matchesKey(g.id, d), g.plan.lists[d].value)
	}
}
