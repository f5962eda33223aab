package assign

import (
	"cmp"
	"container/heap"
)

type entry struct{ key, id int }

// queue is a heap with the lowest key first, and of equal keys the lowest id.
type queue []entry

func (q queue) first() entry  { return q[0] }
func (q *queue) push(e entry) { heap.Push(q, e) }
func (q *queue) pop() entry   { return heap.Pop(q).(entry) }

func (q *queue) rekeyFirst(key int) {
	(*q)[0].key = key
	heap.Fix(q, 0)
}

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return cmp.Or(q[i].key-q[j].key, q[i].id-q[j].id) < 0 }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(x any)        { *q = append(*q, x.(entry)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
