package group

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/coordinator"
	"caudal/internal/record"
)

// A key starts with its kind. A new layout of a key would be a new kind.
const (
	groupKind     = 1
	positionKind  = 2
	undecidedKind = 3
	endingKind    = 4
	memberKind    = 5
	matchesKind   = 6
)

// valueVersion starts every value.
const valueVersion = 1

var errMalformed = errors.New("malformed group record")

func appendKey(kind int8, id ID) []byte {
	b := make([]byte, 0, len(id.Namespace)+len(id.Name)+32)
	b = kbin.AppendInt8(b, kind)
	b = kbin.AppendCompactString(b, id.Namespace)
	return kbin.AppendCompactString(b, id.Name)
}

func groupKey(id ID) []byte { return appendKey(groupKind, id) }

func (p Partition) appendTo(key []byte) []byte {
	return kbin.AppendInt32(kbin.AppendUuid(key, p.Topic), p.Index)
}

func positionKey(id ID, p Partition) []byte { return p.appendTo(appendKey(positionKind, id)) }

func undecidedKey(k producerKey, p Partition) []byte {
	return p.appendTo(kbin.AppendInt64(appendKey(undecidedKind, k.group), k.id))
}

func endingKey(k producerKey) []byte { return kbin.AppendInt64(appendKey(endingKind, k.group), k.id) }

func (c committed) encode() []byte {
	b := make([]byte, 0, len(c.Metadata)+40)
	b = kbin.AppendInt8(b, valueVersion)
	b = kbin.AppendInt64(b, int64(c.Offset))
	b = kbin.AppendInt32(b, int32(c.LeaderEpoch))
	b = kbin.AppendInt64(b, c.at.UnixMilli())
	b = kbin.AppendVarlong(b, c.order)
	b = kbin.AppendVarlong(b, c.retention.Milliseconds())
	return kbin.AppendCompactString(b, c.Metadata)
}

func (g *group) readPosition(r *kbin.Reader) (c committed) {
	c.Offset = record.Offset(r.Int64())
	c.LeaderEpoch = record.Epoch(r.Int32())
	c.at = time.UnixMilli(r.Int64())
	c.order = r.Varlong()
	c.retention = time.Duration(r.Varlong()) * time.Millisecond
	c.Metadata = r.CompactString()
	g.commits = max(g.commits, c.order)
	return c
}

func endingRecord(k producerKey, e ending) coordinator.Record {
	b := kbin.AppendInt16(kbin.AppendInt8(nil, valueVersion), e.epoch)
	return coordinator.Record{Key: endingKey(k), Value: kbin.AppendInt64(kbin.AppendInt64(b, e.serial), e.at.UnixMilli())}
}

func readEnding(r *kbin.Reader) ending {
	return ending{r.Int16(), r.Int64(), time.UnixMilli(r.Int64())}
}

// store makes the membership durable as it stands.
func (g *group) store(st *step) {
	g.storedAt = st.Now
	g.stored = g.encodeMembership()
	st.Put(groupKey(g.id), g.stored)
	g.reweigh()
}

func (g *group) encodeMembership() []byte {
	if g.plan != nil {
		return g.encodePlan()
	}
	b := kbin.AppendInt8(nil, valueVersion)
	b = kbin.AppendInt8(b, int8(g.state))
	b = kbin.AppendInt32(b, g.generation)
	b = kbin.AppendInt64(b, g.storedAt.UnixMilli())
	for _, s := range []string{g.protocolType, g.protocol, g.leader} {
		b = kbin.AppendCompactString(b, s)
	}
	b = kbin.AppendCompactArrayLen(b, len(g.members))
	for _, mem := range g.sortedMembers() {
		b = mem.appendProfile(kbin.AppendCompactString(b, mem.MemberID))
		b = kbin.AppendCompactBytes(b, mem.assignment)
	}
	return b
}

func (mem *member) appendProfile(b []byte) []byte {
	for _, s := range []string{mem.InstanceID, mem.ClientID, mem.ClientHost} {
		b = kbin.AppendCompactString(b, s)
	}
	b = kbin.AppendInt32(b, int32(mem.SessionTimeout.Milliseconds()))
	b = kbin.AppendInt32(b, int32(mem.RebalanceTimeout.Milliseconds()))
	b = kbin.AppendCompactArrayLen(b, len(mem.Protocols))
	for _, p := range mem.Protocols {
		b = kbin.AppendCompactBytes(kbin.AppendCompactString(b, p.Name), p.Metadata)
	}
	return b
}

func readProfile(r *kbin.Reader, id string) *member {
	mem := &member{Identity: Identity{id, r.CompactString()}}
	mem.ClientID, mem.ClientHost = r.CompactString(), r.CompactString()
	mem.SessionTimeout = time.Duration(r.Int32()) * time.Millisecond
	mem.RebalanceTimeout = time.Duration(r.Int32()) * time.Millisecond
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		mem.Protocols = append(mem.Protocols, Protocol{r.CompactString(), r.CompactBytes()})
	}
	return mem
}

// readMembership keeps slices of the reader's bytes.
func (g *group) readMembership(r *kbin.Reader) {
	g.state = State(r.Int8())
	g.generation = r.Int32()
	g.storedAt = time.UnixMilli(r.Int64())
	if g.state == modernMark {
		g.state, g.protocolType, g.plan = Empty, ConsumerProtocol, newPlan(r.Int32())
		return
	}
	g.protocolType, g.protocol, g.leader = r.CompactString(), r.CompactString(), r.CompactString()
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		mem := readProfile(r, r.CompactString())
		mem.assignment = r.CompactBytes()
		g.add(mem)
	}
}

// storable reports whether store could have written this membership.
func (g *group) storable() bool {
	if g.state == Empty {
		return len(g.members) == 0
	}
	return g.state > Empty && g.state <= Stable && g.members[g.leader] != nil && g.support[g.protocol] == len(g.members)
}
