package peer

import (
	"caudal/internal/partition"
	"caudal/internal/record"
)

// Sieve tells which batches of a committed read hold events, for a reader that
// cannot be given the list of aborted transactions.
type Sieve map[int64][]partition.Aborted

// Sieve is good for one pass over the events.
func (g *Got) Sieve() Sieve {
	if len(g.Aborted) == 0 {
		return nil
	}
	byProducer := Sieve{}
	for _, a := range g.Aborted {
		byProducer[a.ProducerID] = append(byProducer[a.ProducerID], a)
	}
	return byProducer
}

// Passes is false for markers and aborted batches. It must see the batches in order.
func (s Sieve) Passes(b record.Batch) bool {
	if !b.IsTransactional() || b.IsControl() {
		return !b.IsControl()
	}
	aborted := s[b.ProducerID()]
	for len(aborted) > 0 && aborted[0].Last < b.BaseOffset() {
		aborted = aborted[1:]
		s[b.ProducerID()] = aborted
	}
	return len(aborted) == 0 || b.BaseOffset() < aborted[0].First
}
