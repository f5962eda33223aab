package cluster

import (
	"iter"

	"github.com/google/btree"
)

// table is a sorted map whose copies share what neither has changed, so that a
// change of the metadata costs the same however much else there is.
//
// It is an interface only to hide the tree's types from importers. Each would otherwise
// compile the tree again for every table of a View, which took most of a build's time.
type table[K, V any] interface {
	len() int
	empty() bool
	get(key K) V
	// floor returns the value with the greatest key up to this one.
	floor(key K) V
	// run yields the values from the key first on, for as long as within holds.
	run(first K, within func(K) bool) iter.Seq[V]
	all() iter.Seq[V]

	set(key K, value V)
	remove(key K)
	// replace sets the key, or removes it unless keep. It returns how many rows that added.
	replace(key K, value V, keep bool) (added int)
	// removeRun removes the rows that run would yield.
	removeRun(first K, within func(K) bool)
	// clone counts as a write.
	clone() table[K, V]
}

type treeTable[K, V any] struct{ tree *btree.BTreeG[row[K, V]] }

type row[K, V any] struct {
	key   K
	value V
}

func newTable[K, V any](less func(a, b K) bool) table[K, V] {
	const degree = 16
	return treeTable[K, V]{btree.NewG(degree, func(a, b row[K, V]) bool { return less(a.key, b.key) })}
}

func (t treeTable[K, V]) get(key K) V {
	found, _ := t.tree.Get(row[K, V]{key: key})
	return found.value
}

func (t treeTable[K, V]) set(key K, value V) { t.tree.ReplaceOrInsert(row[K, V]{key, value}) }
func (t treeTable[K, V]) remove(key K)       { t.tree.Delete(row[K, V]{key: key}) }

func (t treeTable[K, V]) clone() table[K, V] { return treeTable[K, V]{t.tree.Clone()} }

func (t treeTable[K, V]) run(first K, within func(K) bool) iter.Seq[V] {
	return func(yield func(V) bool) {
		t.tree.AscendGreaterOrEqual(row[K, V]{key: first}, func(r row[K, V]) bool {
			return within(r.key) && yield(r.value)
		})
	}
}

func (t treeTable[K, V]) all() iter.Seq[V] {
	var first K
	return t.run(first, func(K) bool { return true })
}

func (t treeTable[K, V]) removeRun(first K, within func(K) bool) {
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

func (t treeTable[K, V]) len() int    { return t.tree.Len() }
func (t treeTable[K, V]) empty() bool { return t.len() == 0 }

func (t treeTable[K, V]) floor(key K) (value V) {
	t.tree.DescendLessOrEqual(row[K, V]{key: key}, func(r row[K, V]) bool {
		value = r.value
		return false
	})
	return value
}

func (t treeTable[K, V]) replace(key K, value V, keep bool) (added int) {
	before := t.len()
	if keep {
		t.set(key, value)
	} else {
		t.remove(key)
	}
	return t.len() - before
}
