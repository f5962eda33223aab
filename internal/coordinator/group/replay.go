package group

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/coordinator"
)

// Replay applies one stored record.
func (m *machine) Replay(stored coordinator.Record) error {
	key := kbin.Reader{Src: stored.Key}
	kind := key.Int8()
	g := m.ensure(ID{key.CompactString(), key.CompactString()})
	if err := g.replay(kind, &key, stored.Value); err != nil {
		return err
	}
	if g.stored == nil && len(g.positions)+len(g.undecided)+len(g.parts.members)+len(g.parts.lists) == 0 {
		delete(m.groups, g.id)
	}
	return finish(&key, "key")
}

func (g *group) replay(kind int8, key *kbin.Reader, value []byte) error {
	switch kind {
	case groupKind:
		g.resetMembership()
		g.stored = bytes.Clone(value)
		err := readValue(g.stored, g.readMembership)
		if err == nil && !g.storable() {
			return fmt.Errorf("%w: the members of %q do not fit its state", errMalformed, g.id.Name)
		}
		return err
	case positionKind:
		p := Partition{key.Uuid(), key.Int32()}
		delete(g.positions, p)
		return readValue(value, func(r *kbin.Reader) { g.positions[p] = g.readPosition(r) })
	case undecidedKind:
		producer, p := key.Int64(), Partition{key.Uuid(), key.Int32()}
		g.dropUndecided(producer, p)
		return readValue(value, func(r *kbin.Reader) { g.holdUndecided(producer, p, g.readPosition(r)) })
	case memberKind, matchesKind:
		return g.parts.replay(kind, key, value)
	case endingKind:
		k := producerKey{g.id, key.Int64()}
		g.machine.dropEnding(k)
		return readValue(value, func(r *kbin.Reader) { g.machine.setEnding(k, readEnding(r)) })
	}
	return fmt.Errorf("%w: key kind %d is unknown to this release", errMalformed, kind)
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
		if g.plan != nil {
			g.assemble(now)
		}
		g.parts = parts{}
		g.reweigh()
		for _, mem := range g.members {
			g.renew(now, mem)
		}
		switch g.state {
		case PreparingRebalance:
			g.joinBy = g.deadline(now, g.rebalanceTimeout())
		case CompletingRebalance:
			g.awaitSyncs(now)
		}
		for _, c := range g.positions {
			g.sweepBy(now, g.lapse(c))
		}
		g.noteVacancy(g.storedAt)
	}
	m.weight = m.weigh()
}

// Live yields the newest record of every key.
func (m *machine) Live() iter.Seq[coordinator.Record] {
	return func(yield func(coordinator.Record) bool) {
		for _, g := range m.sortedGroups() {
			for _, r := range g.live() {
				if !yield(r) {
					return
				}
			}
		}
		for _, key := range m.sortedProducers() {
			if !yield(endingRecord(key, m.endings[key])) {
				return
			}
		}
	}
}

func (g *group) live() []coordinator.Record {
	var st step
	if g.stored != nil {
		st.Put(groupKey(g.id), g.stored)
	}
	if g.plan != nil {
		g.putParts(&st)
	}
	for _, p := range sortedPartitions(g.positions) {
		st.Put(positionKey(g.id, p), g.positions[p].encode())
	}
	for _, producer := range slices.Sorted(maps.Keys(g.undecided)) {
		for _, p := range sortedPartitions(g.undecided[producer]) {
			st.Put(undecidedKey(producerKey{g.id, producer}, p), g.undecided[producer][p].encode())
		}
	}
	return st.Records
}
