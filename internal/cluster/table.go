package cluster

import (
	"iter"

	"github.com/google/btree"
)

// table is a sorted map whose copies share what neither has changed, so that a
// change of the metadata costs the same however much else there is.
type table[K, V any] struct{ tree *btree.BTreeG[row[K, V]] }

type row[K, V any] struct {
	key   K
	value V
}

func newTable[K, V any](less func(a, b K) bool) table[K, V] {
	const degree = 16
	return table[K, V]{btree.NewG(degree, func(a, b row[K, V]) bool { return less(a.key, b.key) })}
}

func (t table[K, V]) get(key K) V {
	found, _ := t.tree.Get(row[K, V]{key: key})
	return found.value
}

func (t table[K, V]) set(key K, value V) { t.tree.ReplaceOrInsert(row[K, V]{key, value}) }
func (t table[K, V]) remove(key K)       { t.tree.Delete(row[K, V]{key: key}) }

// clone counts as a write to t.
func (t table[K, V]) clone() table[K, V] { return table[K, V]{t.tree.Clone()} }

// run yields the values from the key first on, for as long as within holds.
func (t table[K, V]) run(first K, within func(K) bool) iter.Seq[V] {
	return func(yield func(V) bool) {
		t.tree.AscendGreaterOrEqual(row[K, V]{key: first}, func(r row[K, V]) bool {
			return within(r.key) && yield(r.value)
		})
	}
}

func (t table[K, V]) all() iter.Seq[V] {
	var first K
	return t.run(first, func(K) bool { return true })
}

// removeRun removes the rows that run would yield.
func (t table[K, V]) removeRun(first K, within func(K) bool) {
	var keys []K
	t.tree.AscendGreaterOrEqual(row[K, V]{key: first}, func(r row[K, V]) bool {
		if !within(r.key) {
			return false
		}
		keys = append(keys, r.key)
		return true
	})
	for _, key := range keys {
		t.remove(key)
	}
}
