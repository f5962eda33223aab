package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is the way in which a batch's records are compressed.
type Codec int8

// The codecs, numbered as in a batch's attributes.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// ErrCodec marks a batch that names a codec which does not exist.
var ErrCodec = errors.New("unknown compression codec")

var codecs = [...]struct {
	name string
	// encode appends the compressed form of src to dst.
	encode func(dst, src []byte) []byte
	// decode expands src into dst, or returns errNoRoom. It never grows dst.
	decode func(dst, src []byte) (int, error)
}{
	None:   {name: "none"},
	Gzip:   {"gzip", encodeGzip, decodeGzip},
	Snappy: {"snappy", encodeSnappy, decodeSnappy},
	LZ4:    {"lz4", encodeLZ4, decodeLZ4},
	Zstd:   {"zstd", encodeZstd, decodeZstd},
}

// Codec is the codec that the header names, which may be none of the known ones.
func (b Batch) Codec() Codec { return Codec(b.int16At(attributesAt) & codecMask) }

func (c Codec) known() bool { return c >= 0 && int(c) < len(codecs) }

// String is the codec's name in Kafka's compression.type setting.
func (c Codec) String() string {
	if !c.known() {
		return fmt.Sprintf("codec %d", int8(c))
	}
	return codecs[c].name
}

type streamEncoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

var (
	gzipEncoders = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	lz4Encoders  = sync.Pool{New: func() any {
		w := lz4.NewWriter(nil)
		mustSucceed(w.Apply(lz4.BlockSizeOption(lz4.Block64Kb)))
		return w
	}}
	zstdEncoders = sync.Pool{New: func() any {
		w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		mustSucceed(err)
		return w
	}}
)

func encodeGzip(dst, src []byte) []byte   { return encodeStream(&gzipEncoders, dst, src) }
func encodeLZ4(dst, src []byte) []byte    { return encodeStream(&lz4Encoders, dst, src) }
func encodeZstd(dst, src []byte) []byte   { return encodeStream(&zstdEncoders, dst, src) }
func encodeSnappy(dst, src []byte) []byte { return append(dst, xerial.Encode(nil, src)...) }

func encodeStream(pool *sync.Pool, dst, src []byte) []byte {
	w := pool.Get().(streamEncoder)
	defer pool.Put(w)
	out := bytes.NewBuffer(dst)
	w.Reset(out)
	_, err := w.Write(src)
	mustSucceed(errors.Join(err, w.Close()))
	return out.Bytes()
}

// mustSucceed is for constant options and for writes to memory.
func mustSucceed(err error) {
	if err != nil {
		panic(err)
	}
}
