package group

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/coordinator"
	"caudal/internal/record"
)

// A key starts with its kind. A new layout of a key would be a new kind.
const (
	groupKind    = 1
	positionKind = 2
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

func positionKey(id ID, p Partition) []byte {
	return kbin.AppendInt32(kbin.AppendUuid(appendKey(positionKind, id), p.Topic), p.Index)
}

func positionRecord(id ID, p Partition, c committed) coordinator.Record {
	b := make([]byte, 0, len(c.Metadata)+24)
	b = kbin.AppendInt8(b, valueVersion)
	b = kbin.AppendInt64(b, int64(c.Offset))
	b = kbin.AppendInt32(b, int32(c.LeaderEpoch))
	b = kbin.AppendInt64(b, c.at.UnixMilli())
	b = kbin.AppendCompactString(b, c.Metadata)
	return coordinator.Record{Key: positionKey(id, p), Value: b}
}

func readPosition(r *kbin.Reader) (c committed) {
	c.Offset = record.Offset(r.Int64())
	c.LeaderEpoch = record.Epoch(r.Int32())
	c.at = time.UnixMilli(r.Int64())
	c.Metadata = r.CompactString()
	return c
}

// store makes the membership durable as it stands.
func (g *group) store(st *step) {
	g.storedAt = st.Now
	g.stored = g.encodeMembership()
	st.Put(groupKey(g.id), g.stored)
}

func (g *group) encodeMembership() []byte {
	b := kbin.AppendInt8(nil, valueVersion)
	b = kbin.AppendInt8(b, int8(g.state))
	b = kbin.AppendInt32(b, g.generation)
	b = kbin.AppendInt64(b, g.storedAt.UnixMilli())
	for _, s := range []string{g.protocolType, g.protocol, g.leader} {
		b = kbin.AppendCompactString(b, s)
	}
	b = kbin.AppendCompactArrayLen(b, len(g.members))
	for _, mem := range g.sortedMembers() {
		for _, s := range []string{mem.MemberID, mem.InstanceID, mem.ClientID, mem.ClientHost} {
			b = kbin.AppendCompactString(b, s)
		}
		b = kbin.AppendInt32(b, int32(mem.SessionTimeout.Milliseconds()))
		b = kbin.AppendInt32(b, int32(mem.RebalanceTimeout.Milliseconds()))
		b = kbin.AppendCompactArrayLen(b, len(mem.Protocols))
		for _, p := range mem.Protocols {
			b = kbin.AppendCompactBytes(kbin.AppendCompactString(b, p.Name), p.Metadata)
		}
		b = kbin.AppendCompactBytes(b, mem.assignment)
	}
	return b
}

// readMembership keeps slices of the reader's bytes.
func (g *group) readMembership(r *kbin.Reader) {
	g.state = State(r.Int8())
	g.generation = r.Int32()
	g.storedAt = time.UnixMilli(r.Int64())
	g.protocolType, g.protocol, g.leader = r.CompactString(), r.CompactString(), r.CompactString()
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		mem := &member{}
		mem.MemberID, mem.InstanceID = r.CompactString(), r.CompactString()
		mem.ClientID, mem.ClientHost = r.CompactString(), r.CompactString()
		mem.SessionTimeout = time.Duration(r.Int32()) * time.Millisecond
		mem.RebalanceTimeout = time.Duration(r.Int32()) * time.Millisecond
		for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
			mem.Protocols = append(mem.Protocols, Protocol{r.CompactString(), r.CompactBytes()})
		}
		mem.assignment = r.CompactBytes()
		g.add(mem)
	}
}

// storable reports whether store could have written this membership.
func (g *group) storable() bool {
	if g.state == Empty {
		return len(g.members) == 0
	}
	return (g.state == CompletingRebalance || g.state == Stable) &&
		g.members[g.leader] != nil && g.allOffer(Protocol{Name: g.protocol})
}

// Replay applies one stored record.
func (m *machine) Replay(stored coordinator.Record) error {
	key := kbin.Reader{Src: stored.Key}
	kind := key.Int8()
	g := m.ensure(ID{key.CompactString(), key.CompactString()})
	switch kind {
	case groupKind:
		g.resetMembership()
		g.stored = bytes.Clone(stored.Value)
		if err := readValue(g.stored, g.readMembership); err != nil {
			return err
		}
		if !g.storable() {
			return fmt.Errorf("%w: the members of %q do not fit its state", errMalformed, g.id.Name)
		}
	case positionKind:
		p := Partition{key.Uuid(), key.Int32()}
		delete(g.positions, p)
		if err := readValue(stored.Value, func(r *kbin.Reader) { g.positions[p] = readPosition(r) }); err != nil {
			return err
		}
	default:
		return fmt.Errorf("%w: key kind %d is unknown to this release", errMalformed, kind)
	}
	if g.stored == nil && len(g.positions) == 0 {
		delete(m.groups, g.id)
	}
	return finish(&key, "key")
}

// readValue calls read for what follows the version, unless value is a tombstone.
func readValue(value []byte, read func(*kbin.Reader)) error {
	if value == nil {
		return nil
	}
	r := kbin.Reader{Src: value}
	if version := r.Int8(); version != valueVersion {
		return fmt.Errorf("%w: value version %d is unknown to this release", errMalformed, version)
	}
	read(&r)
	return finish(&r, "value")
}

func finish(r *kbin.Reader, part string) error {
	if !r.Ok() || len(r.Src) > 0 {
		return fmt.Errorf("%w: its %s has the wrong length", errMalformed, part)
	}
	return nil
}

// Start gives every member a whole session in which to find the group again.
func (m *machine) Start(now time.Time) {
	for _, g := range m.groups {
		for _, mem := range g.members {
			g.renew(now, mem)
		}
		if g.state == CompletingRebalance {
			g.awaitSyncs(now)
		}
		g.noteVacancy(g.storedAt)
	}
}

// Live yields the newest record of every key.
func (m *machine) Live() iter.Seq[coordinator.Record] {
	return func(yield func(coordinator.Record) bool) {
		for _, g := range m.sortedGroups() {
			if g.stored != nil && !yield(coordinator.Record{Key: groupKey(g.id), Value: g.stored}) {
				return
			}
			for _, p := range g.sortedPartitions() {
				if !yield(positionRecord(g.id, p, g.positions[p])) {
					return
				}
			}
		}
	}
}
