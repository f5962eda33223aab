package record

import (
	"errors"
	"fmt"
	"runtime"

	"caudal/internal/memory"
)

// MaxUncompressed is what one batch's records may expand to.
const MaxUncompressed = 64 << 20

// ErrTooLarge marks a batch that is past MaxUncompressed or MaxHeaders.
var ErrTooLarge = errors.New("record batch too large")

// A frame's own claim of its size is never trusted: the buffer starts at a
// generous guess, and grows only once the data has filled it.
const (
	smallestBuffer = 32 << 10
	ordinaryBuffer = 2 << 20
	guessedRatio   = 32
	bufferGrowth   = 4
)

// A lane limits how many batches expand at once, and so their memory, however
// many clients send them. Huge ones queue apart, so that a bomb delays no
// ordinary batch.
type lane chan struct{}

var (
	ordinaryLane = make(lane, 2*runtime.GOMAXPROCS(0))
	hugeLane     = make(lane, 1)
)

func (l lane) enter() { l <- struct{}{} }
func (l lane) leave() { <-l }

// expand decompresses b's records into a buffer from memory.Get. Unless it
// fails, the caller must leave the lane.
func (b Batch) expand() ([]byte, lane, error) {
	codec, src := b.Codec(), b[HeaderSize:]
	if !codec.known() {
		return nil, nil, fmt.Errorf("%w: %d", ErrCodec, codec)
	}
	size := max(min(len(src), ordinaryBuffer/guessedRatio)*guessedRatio, smallestBuffer)
	for {
		turn := ordinaryLane
		if size > ordinaryBuffer {
			turn = hugeLane
		}
		turn.enter()
		buf := memory.Get(size)
		n, err := codecs[codec].decode(buf[:cap(buf)], src)
		if err == nil {
			return buf[:n], turn, nil
		}
		size = cap(buf)
		memory.Put(buf)
		turn.leave()
		switch {
		case !errors.Is(err, errNoRoom):
			return nil, nil, fmt.Errorf("%w: its %s data is damaged: %w", ErrInvalid, codec, err)
		case size >= MaxUncompressed:
			return nil, nil, fmt.Errorf("%w: it expands to more than %d MiB", ErrTooLarge, MaxUncompressed>>20)
		}
		size = min(size*bufferGrowth, MaxUncompressed)
	}
}
