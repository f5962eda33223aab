// Package archive encodes events as Avro and Parquet files, reads them back, and names the files.
// docs/capture.md gives the formats.
//
// Writers and readers hold a block or a row group at a time, whatever the file's size.
package archive

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"iter"
	"path"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/record"
)

// The files' extensions.
const (
	avroExtension    = ".avro"
	parquetExtension = ".parquet"
)

// Options describe a file to write.
type Options struct {
	Encoding  string // as in cluster.CaptureConfig
	Mark      Mark
	Partition int32
	// Azure gives the mapping of the topic setting interop=azure.
	Azure bool
	// Payload, unless nil, gives Parquet its typed columns.
	Payload *Payload
}

// Writer takes events in order, and borrows each for the call only.
type Writer interface {
	Add(*record.Record) error
	// Finish writes the rest of the file.
	Finish() error
}

// NewWriter begins a file.
func NewWriter(w io.Writer, o Options) Writer {
	if o.Encoding == cluster.Parquet {
		return newParquetWriter(w, o)
	}
	return newAvroWriter(w, o)
}

// Mark tells a window's file from any other of the same name. It is Avro's sync marker, and
// in Parquet's metadata, so either way it lies in the file's tail.
type Mark string

const markBytes, tailBytes = 16, 64 << 10

// NewMark returns one that no other file has.
func NewMark() Mark { return Mark(rand.Text()[:markBytes]) }

// IsOn reports whether a file was written with the mark.
func (m Mark) IsOn(file *io.SectionReader) (bool, error) {
	if file.Size() < markBytes {
		return false, nil
	}
	tail := make([]byte, min(file.Size(), tailBytes))
	_, err := file.ReadAt(tail, file.Size()-int64(len(tail)))
	return bytes.Contains(tail, []byte(m)), err
}

// Event is a record from a file.
type Event struct {
	record.Record
	// Partition is NoPartition if the file does not say.
	Partition int32
	// Done is about how many of the file's bytes lie behind it.
	Done int64
}

// NoPartition stands for one that is unknown.
const NoPartition = -1

// IsArchive reports whether a file's name is that of Avro or Parquet.
func IsArchive(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == avroExtension || extension == parquetExtension
}

// Read hands over a file's events, as a topic with or without interop=azure should store them.
// An error is the last step.
func Read(name string, file *io.SectionReader, azure bool) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		var err error
		each := func(e Event) bool { return yield(e, nil) }
		if strings.EqualFold(path.Ext(name), parquetExtension) {
			err = readParquet(file, each)
		} else {
			err = readAvro(file, azure, each)
		}
		if err != nil {
			yield(Event{}, fmt.Errorf("read %s: %w", name, err))
		}
	}
}
