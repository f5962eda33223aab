// Package store keeps whole files in a folder, in Azure Blob Storage or in an S3 bucket.
//
// A file appears at once and whole, or not at all, and never takes the place of
// another. Names are slash-separated and relative to the store's location. No
// error quotes a secret. A Store is safe for concurrent use, and an Upload is not.
package store

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/url"
	"time"
)

// requestTimeout bounds one request, which carries at most a part.
const requestTimeout = time.Minute

// Store is a place for files. A missing file gives fs.ErrNotExist.
type Store interface {
	// Create begins a file that nobody can see yet. The context covers the whole upload.
	Create(ctx context.Context, name string) (Upload, error)
	Size(ctx context.Context, name string) (int64, error)
	// ReadAt fills dst, all of which lies within the file.
	ReadAt(ctx context.Context, name string, dst []byte, offset int64) error
	// Sync makes a file durable whose writer may have died as it published it.
	Sync(name string) error
	// List yields every file, in no order. An error is the last step.
	List(ctx context.Context) iter.Seq2[File, error]
}

// Upload is a file on its way.
type Upload interface {
	io.Writer
	// Stage has the store take all that was written, which is not nothing.
	Stage() error
	// Publish gives the staged file its name, durably, or fails with fs.ErrExist.
	Publish() error
	// Close frees what is left, published or not.
	Close()
}

// File is an entry of a listing.
type File struct {
	Name string
	Size int64
}

// Reader reads a file of a known size.
func Reader(ctx context.Context, s Store, f File) *io.SectionReader {
	return io.NewSectionReader(readerAt(func(dst []byte, offset int64) error { return s.ReadAt(ctx, f.Name, dst, offset) }), 0, f.Size)
}

type readerAt func(dst []byte, offset int64) error

func (r readerAt) ReadAt(dst []byte, offset int64) (int, error) {
	if len(dst) == 0 {
		return 0, nil
	}
	if err := r(dst, offset); err != nil {
		return 0, err
	}
	return len(dst), nil
}

// partBytes is the least that S3 takes for any part but the last.
const partBytes = 5 << 20

// parts cuts what is written into pieces, and holds one of them.
type parts struct {
	buffer []byte
	send   func(part []byte) error
}

func (p *parts) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), partBytes-len(p.buffer))
		p.buffer, rest = append(p.buffer, rest[:n]...), rest[n:]
		if len(p.buffer) == partBytes {
			if err := p.Stage(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

func (p *parts) Stage() error {
	if len(p.buffer) == 0 {
		return nil
	}
	part := p.buffer
	p.buffer = part[:0]
	return p.send(part)
}

// withoutURL drops the address of a failed request, whose query may be a signature.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
