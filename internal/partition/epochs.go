package partition

import (
	"slices"
	"sort"

	"caudal/internal/record"
)

type epochStart struct {
	epoch  record.Epoch
	offset record.Offset
}

// epochs rise in both fields. One that has no offsets gives way to the next.
type epochs []epochStart

func (es *epochs) begin(epoch record.Epoch, offset record.Offset) {
	n := len(*es)
	switch {
	case n > 0 && (*es)[n-1].epoch >= epoch:
	case n > 0 && (*es)[n-1].offset == offset:
		(*es)[n-1].epoch = epoch
	default:
		*es = append(*es, epochStart{epoch, offset})
	}
}

// holding returns the index of the epoch that holds offset, or -1.
func (es epochs) holding(offset record.Offset) int {
	return sort.Search(len(es), func(i int) bool { return es[i].offset > offset }) - 1
}

func (es *epochs) dropBefore(start record.Offset) {
	if i := es.holding(start); i >= 0 {
		*es = slices.Delete(*es, 0, i)
		(*es)[0].offset = start
	}
}

// EpochAt returns the epoch in which offset was, or will be, written.
func (p *Partition) EpochAt(offset record.Offset) record.Epoch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := p.epochs.holding(offset); i >= 0 {
		return p.epochs[i].epoch
	}
	return record.NoEpoch
}

// EndOfEpoch returns the newest epoch that is at most the given one, and the
// offset after its last (KIP-101, KIP-279). Both are -1 for an epoch yet to come.
func (p *Partition) EndOfEpoch(epoch record.Epoch) (record.Epoch, record.Offset) {
	p.mu.Lock()
	defer p.mu.Unlock()
	es := p.epochs
	later := sort.Search(len(es), func(i int) bool { return es[i].epoch > epoch })
	switch {
	case epoch < 0 || len(es) == 0 || epoch > es[len(es)-1].epoch:
		return record.NoEpoch, -1
	case later == len(es):
		return epoch, p.status.End
	case later == 0:
		return epoch, es[0].offset
	}
	return es[later-1].epoch, es[later].offset
}
