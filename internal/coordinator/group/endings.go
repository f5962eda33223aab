package group

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"caudal/internal/coordinator"
)

// MaxShardEndings is how many ends of transactions a shard remembers for a namespace before it calls that
// crowded. It still takes every marker, but CheckRoom then refuses the groups that do not exist.
const MaxShardEndings = 10_000

// recountPause separates the searches for old endings that a namespace's refused clients can cause.
const recountPause = time.Minute

// tally is a namespace's share of a shard's endings.
type tally struct {
	count    int
	searched time.Time
}

// Room is how a namespace stands in one shard. It travels between nodes.
type Room struct {
	// Crowded asks for CheckRoom before one of the shard's groups is added to a transaction of the namespace.
	Crowded bool
}

// CheckRoom reports ErrTooMany if a group must not be added to a transaction.
func (s *Service) CheckRoom(ctx context.Context, id ID) (Room, error) {
	for {
		done, err := coordinator.Do(ctx, s.shard(id), func(m *machine, st *step) (bool, error) {
			return m.makeRoom(st, id.Namespace), nil
		})
		if err != nil {
			return Room{Crowded: true}, err
		}
		if done {
			return coordinator.Do(ctx, s.shard(id), func(m *machine, _ *step) (Room, error) {
				return m.room(id.Namespace), m.checkRoom(id)
			})
		}
	}
}

func (m *machine) room(namespace string) Room {
	return Room{Crowded: m.tallies[namespace].count >= MaxShardEndings}
}

func (m *machine) checkRoom(id ID) error {
	if m.groups[id] == nil && m.room(id.Namespace).Crowded {
		return fmt.Errorf("%w in its transactions of the last %v: a new one must first get a member or an offset outside a transaction",
			ErrTooMany, producerMemory)
	}
	return nil
}

// makeRoom forgets old endings while a namespace is crowded, since no compaction may come to do so.
func (m *machine) makeRoom(st *step, namespace string) (done bool) {
	if !m.room(namespace).Crowded || st.Now.Sub(m.tallies[namespace].searched).Abs() < recountPause {
		return true
	}
	var old []producerKey
	for key, e := range m.endings {
		if key.group.Namespace == namespace && e.isOld(st.Now) {
			old = append(old, key)
		}
	}
	slices.SortFunc(old, producerKey.compare)
	for _, key := range old {
		if st.IsLarge() {
			return false
		}
		m.dropEnding(key)
		st.Delete(endingKey(key))
	}
	if t, ok := m.tallies[namespace]; ok {
		m.tallies[namespace] = tally{t.count, st.Now}
	}
	return true
}

func (e ending) isOld(now time.Time) bool { return due(e.at.Add(producerMemory), now) }

func (m *machine) setEnding(key producerKey, e ending) {
	if _, known := m.endings[key]; !known {
		m.countEndings(key.group.Namespace, 1)
	}
	m.endings[key] = e
}

func (m *machine) dropEnding(key producerKey) {
	if _, known := m.endings[key]; known {
		m.countEndings(key.group.Namespace, -1)
		delete(m.endings, key)
	}
}

func (m *machine) countEndings(namespace string, change int) {
	t := m.tallies[namespace]
	if t.count += change; t.count == 0 {
		delete(m.tallies, namespace)
	} else {
		m.tallies[namespace] = t
	}
}

func (m *machine) sortedProducers() []producerKey {
	return slices.SortedFunc(maps.Keys(m.endings), producerKey.compare)
}

func (m *machine) forgetProducers(st *step) {
	for _, key := range m.sortedProducers() {
		if m.endings[key].isOld(st.Now) {
			m.dropEnding(key)
			st.Delete(endingKey(key))
		}
	}
}
