package partition

import (
	"math"

	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

// Release lets retention and compaction have a captured partition's events before an offset.
// It is not stored: a copy that has heard nothing since it was opened keeps everything.
func (p *Partition) Release(before record.Offset) { p.retention.released.Store(int64(before)) }

// heldFrom is the first offset that neither retention nor compaction may touch.
func (p *Partition) heldFrom() record.Offset {
	if !p.config.Load().Captured {
		return math.MaxInt64
	}
	return record.Offset(p.retention.released.Load())
}

// BytesFrom is the stored size of the batches from the one that holds an offset on.
func (p *Partition) BytesFrom(offset record.Offset, memo *segment.Memo) (int64, error) {
	segments := p.segments.Load()
	bytes, err := segments.BytesFrom(offset, memo)
	return bytes, p.explain(segments, err)
}
