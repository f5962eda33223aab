package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Go's decoders accept more than the ones in Kafka's clients do. Such a batch
// would stop every one of those readers at its offset, so it is refused here.

var (
	errNoRoom      = errors.New("no room for the expanded records")
	errXerialFrame = errors.New("a block runs past the end")
	errLZ4Frame    = errors.New("not exactly one frame of independent blocks")
)

const (
	// zstdMaxWindow is what level 22 declares, and the most that libzstd accepts by default.
	zstdMaxWindow = 128 << 20
	zstdMaxBlock  = 128 << 10
)

// None of these starts a goroutine, so the pools may drop them unclosed.
var (
	gzipDecoders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	lz4Decoders  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	zstdDecoders = sync.Pool{New: func() any {
		r, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(zstdMaxWindow))
		mustSucceed(err)
		return r
	}}
)

func decodeGzip(dst, src []byte) (int, error) {
	r := gzipDecoders.Get().(*gzip.Reader)
	defer gzipDecoders.Put(r)
	if err := r.Reset(bytes.NewReader(src)); err != nil {
		return 0, err
	}
	return readStream(dst, r)
}

func decodeLZ4(dst, src []byte) (int, error) {
	if !isPlainLZ4Frame(src) {
		return 0, errLZ4Frame
	}
	r := lz4Decoders.Get().(*lz4.Reader)
	defer lz4Decoders.Put(r)
	r.Reset(bytes.NewReader(src))
	return readStream(dst, r)
}

// decodeZstd does not stream, since a stream allocates whatever window the frame claims.
func decodeZstd(dst, src []byte) (int, error) {
	r := zstdDecoders.Get().(*zstd.Decoder)
	defer zstdDecoders.Put(r)
	out, err := r.DecodeAll(src, dst[:0:len(dst)])
	// A block that does not fit can get the same error as a damaged one.
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || err != nil && len(out)+zstdMaxBlock > len(dst) {
		return 0, errNoRoom
	}
	return copy(dst, out), err
}

// The framing of snappy-java: a magic string, two version numbers, then sized blocks.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = len(xerialMagic) + 8
)

// decodeSnappy takes both Java's framed form and librdkafka's single block.
func decodeSnappy(dst, src []byte) (int, error) {
	if len(src) < xerialHeaderSize || string(src[:len(xerialMagic)]) != xerialMagic {
		return decodeSnappyBlock(dst, src)
	}
	total := 0
	for src = src[xerialHeaderSize:]; len(src) > 0; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return 0, errXerialFrame
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		n, err := decodeSnappyBlock(dst[total:], src[4:end])
		if err != nil {
			return 0, err
		}
		total, src = total+n, src[end:]
	}
	return total, nil
}

func decodeSnappyBlock(dst, src []byte) (int, error) {
	n, err := snappy.DecodedLen(src)
	if err != nil {
		return 0, err
	}
	// No element yields more than 64 bytes from 3, so a larger claim is false.
	if n/64 > len(src)/3 {
		return 0, snappy.ErrCorrupt
	}
	if n > len(dst) {
		return 0, errNoRoom
	}
	_, err = snappy.DecodeStrict(dst, src)
	return n, err
}

// isPlainLZ4Frame follows the block lengths of the LZ4 frame format to the end of src.
func isPlainLZ4Frame(src []byte) bool {
	const (
		frameMagic      = 0x184D2204
		independent     = 0x20
		blockChecksums  = 0x10
		contentSize     = 0x08
		contentChecksum = 0x04
		storedBlock     = 1 << 31
		shortestHeader  = 7
	)
	if len(src) < shortestHeader || binary.LittleEndian.Uint32(src) != frameMagic || src[4]&independent == 0 {
		return false
	}
	optional := func(flag byte, size int64) int64 {
		if src[4]&flag == 0 {
			return 0
		}
		return size
	}
	for at := shortestHeader + optional(contentSize, 8); at+4 <= int64(len(src)); {
		size := binary.LittleEndian.Uint32(src[at:])
		if size == 0 {
			return at+4+optional(contentChecksum, 4) == int64(len(src))
		}
		at += 4 + int64(size&^storedBlock) + optional(blockChecksums, 4)
	}
	return false
}

// readStream reads r to its end. Unlike io.ReadFull, it tells a short stream from a broken one.
func readStream(dst []byte, r io.Reader) (int, error) {
	for total := 0; ; {
		room := dst[total:]
		if len(room) == 0 {
			room = make([]byte, 1)
		}
		n, err := r.Read(room)
		switch total += n; {
		case total > len(dst):
			return 0, errNoRoom
		case err == io.EOF:
			return total, nil
		case err != nil:
			return 0, err
		}
	}
}
