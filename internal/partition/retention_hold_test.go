package partition

import (
	"testing"

	"caudal/internal/record"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

func TestRetentionWaitsForCapture(t *testing.T) {
	r := newRig(t, vfs.NewMem())
	config := keepAll
	config.Captured, config.RetentionBytes = true, int64(len(batchOf(1000, 1)))
	p := r.open(1, config)
	for range 10 {
		write(t, p, batchOf(1000, 1))
	}
	r.pass(0)
	wantBounds(t, p, 0, 10)
	p.Release(4)
	r.pass(0)
	wantBounds(t, p, 4, 10)

	p.Release(6)
	r.open(1, keepAll)
	r.open(1, config)
	r.pass(0)
	wantBounds(t, p, 4, 10)

	p.Release(6)
	r = r.restart()
	p = r.open(1, config)
	r.pass(0)
	wantBounds(t, p, 4, 10)

	config.Captured = false
	r.open(1, config)
	r.pass(0)
	wantBounds(t, p, 9, 10)
}

func TestBytesFromSpansSegments(t *testing.T) {
	config := keepAll
	size := int64(len(batchOf(1000, 1)))
	config.SegmentBytes = 3 * size
	p := newRig(t, vfs.NewMem()).open(1, config)
	memos := make([]segment.Memo, 11)
	for end := range 10 {
		write(t, p, batchOf(1000, 1))
		for from := range end + 2 {
			if got, err := p.BytesFrom(record.Offset(from), &memos[from]); err != nil || got != int64(end+1-from)*size {
				t.Fatalf("from %d to %d are %d bytes, %v; a batch has %d", from, end+1, got, err, size)
			}
		}
	}
}
