package partition

import (
	"context"
	"maps"
	"slices"

	"caudal/internal/record"
)

// ProducerState is the end of an idempotent producer's last batch.
type ProducerState struct {
	Known        bool
	Epoch        int16
	LastSequence int32
}

// Producer answers at the leader, once all that was appended before the call is committed.
func (p *Partition) Producer(ctx context.Context, id int64) (ProducerState, error) {
	// A deposed leader has missed the latest batches, and the next would pass for a repeat of one.
	if err := p.Sync(ctx); err != nil {
		return ProducerState{}, err
	}
	return ask(ctx, p, func() ProducerState {
		known := p.producers.byID[id]
		if known == nil || len(known.batches) == 0 {
			return ProducerState{}
		}
		newest := known.batches[len(known.batches)-1]
		return ProducerState{true, newest.epoch, newest.last}
	})
}

// ProducerInfo is what a partition has committed of a producer. -1 is "none".
type ProducerInfo struct {
	ID               int64
	Epoch            int16
	LastSequence     int32
	LastTimestamp    int64
	CoordinatorEpoch int32
	// TransactionStart is the first offset of its open transaction.
	TransactionStart record.Offset
}

// Producers answers at the leader, in order of id.
func (p *Partition) Producers(ctx context.Context) ([]ProducerInfo, error) {
	return ask(ctx, p, func() (infos []ProducerInfo) {
		for _, id := range p.producers.storedIDs() {
			known := p.producers.byID[id]
			info := ProducerInfo{id, known.settled.epoch, -1, known.lastTimestamp, -1, -1}
			if n := known.committed; n > 0 && known.batches[n-1].epoch == info.Epoch {
				info.LastSequence = known.batches[n-1].last
			}
			if known.settled.ended > 0 {
				info.CoordinatorEpoch = known.settled.coordinatorEpoch
			}
			if t, open := p.transactions.open[id]; open {
				info.TransactionStart = t.first
			}
			infos = append(infos, info)
		}
		return infos
	})
}

func (ps *producers) storedIDs() []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(ps.byID)), func(id int64) bool { return !ps.byID[id].stored })
}
