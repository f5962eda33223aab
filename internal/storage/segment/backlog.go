package segment

import (
	"errors"

	"caudal/internal/record"
)

// Memo remembers where an offset lies, so that asking again reads no file. The zero value knows nothing.
type Memo struct {
	segment  *segment
	offset   record.Offset
	position int64
}

// BytesFrom is the size of the committed batches from the one that holds an offset on.
func (l *Log) BytesFrom(offset record.Offset, memo *Memo) (total int64, _ error) {
	l.mu.Lock()
	first := l.holding(offset)
	for _, s := range l.committed() {
		if s == first {
			total = s.End.Position
		} else if total > 0 {
			total += max(s.End.Position-headerSize, 0)
		}
	}
	l.mu.Unlock()
	if first == nil {
		return 0, nil
	}
	if memo.segment != first || memo.offset != offset {
		r := l.newReader(first)
		defer r.close()
		at, err := r.find(func(p Point) bool { return p.Offset > offset })
		if errors.Is(err, errReplaced) {
			return l.BytesFrom(offset, memo)
		} else if err != nil {
			return 0, err
		}
		*memo = Memo{first, offset, at.Position}
	}
	return total - memo.position, nil
}
