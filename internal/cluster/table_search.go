package cluster

func (t table[K, V]) empty() bool { return t.tree.Len() == 0 }

// floor returns the value with the greatest key up to this one.
func (t table[K, V]) floor(key K) (value V) {
	t.tree.DescendLessOrEqual(row[K, V]{key: key}, func(r row[K, V]) bool {
		value = r.value
		return false
	})
	return value
}

// replace sets the key, or removes it unless keep. It returns how many rows that added.
func (t table[K, V]) replace(key K, value V, keep bool) (added int) {
	before := t.tree.Len()
	if keep {
		t.set(key, value)
	} else {
		t.remove(key)
	}
	return t.tree.Len() - before
}
