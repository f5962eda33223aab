package journal

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"caudal/internal/storage/vfs"
)

// DamageError means that a round which was once durable is unreadable.
type DamageError struct {
	File   string
	Offset int64
	// Missing is the round that should be there; Found is a later one that is whole.
	Missing, Found uint64
	// Cut means that there is none, and that Found is the last one known to have been durable.
	Cut bool
}

func (e *DamageError) Error() string {
	if e.Cut {
		return fmt.Sprintf("journal %s is damaged at byte %d: it ends there, but rounds %d to %d had been written", e.File, e.Offset, e.Missing, e.Found)
	}
	return fmt.Sprintf("journal %s is damaged at byte %d: round %d is unreadable, but round %d after it is whole",
		e.File, e.Offset, e.Missing, e.Found)
}

// Replayed tells what Replay found.
type Replayed struct {
	Next   Position
	Rounds int
	// Torn means that the last round was cut short, and so never acknowledged.
	Torn bool
}

// Replay hands over the payload of each round at or after from, in order. It changes no file.
func Replay(fs vfs.FS, dir string, seed Seed, from Position, visit func(payload []byte) error) (Replayed, error) {
	found := Replayed{Next: from}
	// The caller's record of its position trails Switch by at most one generation.
	for _, start := range []Position{from, {Generation: from.Generation + 1}} {
		torn, err := scan(fs, fileName(dir, start.Generation), seed.salt(start.Generation), start.Offset,
			func(offset int64, number uint64, payload []byte) error {
				if number != found.Next.Number || offset != start.Offset {
					return &DamageError{fileName(dir, found.Next.Generation), found.Next.Offset, found.Next.Number, number, false}
				}
				start.Offset += framedSize(len(payload))
				found = Replayed{Next: Position{start.Generation, start.Offset, number + 1}, Rounds: found.Rounds + 1}
				return visit(payload)
			})
		if err != nil {
			return found, err
		}
		found.Torn = found.Torn || torn
	}
	if reached := readReached(fs, dir, seed); reached > found.Next.Number {
		return found, &DamageError{fileName(dir, found.Next.Generation), found.Next.Offset, found.Next.Number, reached - 1, true}
	}
	return found, nil
}

// scan visits every whole round of one generation. It looks at each block to the
// end of the file, since only a whole round further on tells damage from the end.
func scan(fs vfs.FS, name string, salt uint64, offset int64, visit func(offset int64, number uint64, payload []byte) error) (torn bool, err error) {
	file, err := fs.Open(name)
	if err != nil {
		return false, fmt.Errorf("open journal: %w", err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, err := file.Size()
	if err != nil || offset >= size {
		return false, err
	}
	blocks := bufio.NewReaderSize(io.NewSectionReader(file, offset, size-offset), 64<<10)
	for offset+headerSize <= size {
		block, err := blocks.Peek(headerSize)
		if err != nil {
			return false, fmt.Errorf("read journal %s: %w", name, err)
		}
		step := int64(blockSize)
		if h, ok := parseHeader(block, salt); ok && h.version != version {
			return false, fmt.Errorf("journal %s has a round in format version %d, and this release reads version %d", name, h.version, version)
		} else if ok {
			payload, whole, err := readPayload(file, offset, size, h)
			if err == nil && whole {
				step = framedSize(h.length)
				err = visit(offset, h.number, payload)
			}
			if err != nil {
				return false, err
			}
			torn = !whole
		}
		if _, err := blocks.Discard(int(min(step, size-offset))); err != nil {
			return false, fmt.Errorf("read journal %s: %w", name, err)
		}
		offset += step
	}
	return torn, nil
}

func readPayload(file vfs.File, offset, size int64, h header) (payload []byte, whole bool, err error) {
	if offset+headerSize+int64(h.length) > size {
		return nil, false, nil
	}
	payload = make([]byte, h.length)
	if n, err := file.ReadAt(payload, offset+headerSize); n < len(payload) {
		return nil, false, fmt.Errorf("read journal round %d: %w", h.number, err)
	}
	return payload, crc32.Checksum(payload, castagnoli) == h.crc, nil
}
