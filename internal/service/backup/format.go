// Package backup writes a whole cluster, as it was at one instant, to an archive, and reads one back.
//
// An archive is a stream of frames, and neither side holds more than one. Each checksum covers all
// that precedes it, and a frame is verified before anything sees it. docs/backup.md has the layout.
package backup

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
)

const (
	magic = "CDLB"
	// Version is that of the archives that this release writes and reads.
	Version = 1

	// frameHeader is a kind and a length.
	frameHeader = 5
)

// The kinds of frame, in the order of their first use.
const (
	manifestFrame = iota + 1
	metadataFrame
	authorityFrame
	partitionFrame
	batchesFrame
	endFrame
	// failureFrame takes the place of the rest, and holds the reason.
	failureFrame
)

// Why an archive is refused.
var (
	ErrNotArchive = errors.New("it is not a Caudal backup")
	ErrNewer      = errors.New("the backup is from a newer release")
	ErrDamaged    = errors.New("the backup is damaged")
	ErrTruncated  = errors.New("the backup is cut short")
	ErrFailed     = errors.New("the server could not finish the backup")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// writer reports its first error from then on, as its buffer does.
type writer struct {
	out *bufio.Writer
	sum uint32
}

func newWriter(out io.Writer) *writer {
	w := &writer{out: bufio.NewWriter(out)}
	_ = w.sealed(binary.BigEndian.AppendUint32([]byte(magic), Version))
	return w
}

// sealed writes data and the checksum so far. The checksums leave each other out: over bytes
// and their own CRC, a CRC is always the same, and would forget them.
func (w *writer) sealed(data []byte) error {
	w.sum = crc32.Update(w.sum, castagnoli, data)
	_, _ = w.out.Write(data)
	_, err := w.out.Write(binary.BigEndian.AppendUint32(nil, w.sum))
	return err
}

func (w *writer) frame(kind byte, payload []byte) error {
	if len(payload) > math.MaxInt32 {
		return fmt.Errorf("%d bytes are too many for one frame", len(payload))
	}
	_ = w.sealed(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(payload))))
	return w.sealed(payload)
}

type reader struct {
	in  *bufio.Reader
	sum uint32
	at  int64
	buf []byte
}

func newReader(in io.Reader) (*reader, error) {
	r := &reader{in: bufio.NewReader(in)}
	if start, err := r.in.Peek(len(magic)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if !bytes.HasPrefix([]byte(magic), start) {
		return nil, fmt.Errorf("%w; unpack it first if it is compressed or encrypted", ErrNotArchive)
	}
	header, err := r.sealed(len(magic) + 4)
	if err != nil {
		return nil, err
	}
	if version := binary.BigEndian.Uint32(header[len(magic):]); version != Version {
		return nil, fmt.Errorf("%w: it has format version %d, and this release reads version %d", ErrNewer, version, Version)
	}
	return r, nil
}

// sealed lends n verified bytes until its next call. Its buffer grows only with what arrives.
func (r *reader) sealed(n int) ([]byte, error) {
	const step = 4 << 20
	for r.buf = r.buf[:0]; len(r.buf) < n+crc32.Size; {
		have, more := len(r.buf), min(n+crc32.Size-len(r.buf), step)
		r.buf = slices.Grow(r.buf, more)[:have+more]
		if got, err := io.ReadFull(r.in, r.buf[have:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, fmt.Errorf("%w: it ends after %d bytes", ErrTruncated, r.at+int64(have+got))
		} else if err != nil {
			return nil, err
		}
	}
	from := r.at
	r.sum, r.at = crc32.Update(r.sum, castagnoli, r.buf[:n]), from+int64(len(r.buf))
	if r.sum != binary.BigEndian.Uint32(r.buf[n:]) {
		return nil, fmt.Errorf("%w: the checksum of bytes %d to %d does not match", ErrDamaged, from, r.at-1)
	}
	return r.buf[:n], nil
}

// frame lends a payload until its next call. It gives the end only if nothing follows.
func (r *reader) frame() (kind byte, payload []byte, err error) {
	header, err := r.sealed(frameHeader)
	if err != nil {
		return 0, nil, err
	}
	kind, size := header[0], binary.BigEndian.Uint32(header[1:])
	if kind < manifestFrame || kind > failureFrame || size > math.MaxInt32 {
		return 0, nil, fmt.Errorf("%w: a frame has kind %d and %d bytes", ErrDamaged, kind, size)
	}
	switch payload, err = r.sealed(int(size)); {
	case err != nil:
	case kind == failureFrame:
		err = fmt.Errorf("%w: %s", ErrFailed, payload)
	case kind == endFrame:
		if _, err = r.in.Peek(1); err == nil {
			err = fmt.Errorf("%w: more follows its end at byte %d", ErrDamaged, r.at)
		} else if errors.Is(err, io.EOF) {
			err = nil
		}
	}
	return kind, payload, err
}

func (r *reader) expect(want byte) ([]byte, error) {
	kind, payload, err := r.frame()
	if err == nil && kind != want {
		err = fmt.Errorf("%w: a frame of kind %d stands in place of kind %d", ErrDamaged, kind, want)
	}
	return payload, err
}
