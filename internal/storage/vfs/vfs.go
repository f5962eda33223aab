// Package vfs is the only way in which storage touches files. OS is the real
// disk; Mem is a disk that can lose power.
//
// A file's bytes and length survive a power cut only after its Sync. Its name
// (creation, rename, removal) survives only after SyncDir on its folder, and
// the same holds for a folder's name in its parent. Until then any part of a
// change may or may not survive, a sector at a time.
//
// Every method is safe for concurrent use. Missing files match fs.ErrNotExist.
package vfs

import (
	"errors"
	"io"
)

// BlockSize divides the offset and the length of each write to a direct file.
const BlockSize = 4096

// ErrLocked means that another node holds the lock.
var ErrLocked = errors.New("locked by another process")

// FS is a file system. Files have mode 0600 and folders 0700.
type FS interface {
	// Open opens an existing file for reading.
	Open(name string) (File, error)
	// OpenWrite opens a file for reading and writing, and creates it if needed.
	OpenWrite(name string) (File, error)
	// OpenDirect is OpenWrite for a file that is synced after every write and not
	// read. Each write covers whole blocks, and bypasses the page cache if it can.
	OpenDirect(name string) (File, error)
	// Rename replaces the target, if there is one, atomically.
	Rename(from, to string) error
	// RemoveAll removes a file or a tree. A missing one is no error.
	RemoveAll(name string) error
	MkdirAll(dir string) error
	// List returns the names in a folder, sorted.
	List(dir string) ([]string, error)
	SyncDir(dir string) error
	// Lock takes an exclusive lock that ends with Close or with the process.
	Lock(name string) (io.Closer, error)
	// FreeBytes is the space left on the disk that holds dir.
	FreeBytes(dir string) (int64, error)
}

// WholeSyncer is an FS that may be able to sync all of a disk at once.
type WholeSyncer interface {
	// SyncWhole calls write, and then makes every byte and name on dir's disk durable.
	// With ErrNoWholeSync it has done neither.
	SyncWhole(dir string, write func() error) error
}

// ErrNoWholeSync means that the disk's files must be synced one by one.
var ErrNoWholeSync = errors.New("the disk cannot be synced as a whole")

// File is an open file. It has no position.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the bytes and the length durable.
	Sync() error
	// Uncache advises that the whole blocks in a synced range will not be read soon.
	Uncache(from, to int64)
	// CopyTo writes n bytes from off to w, without passing them through this
	// process where w is a socket. A short file gives io.ErrUnexpectedEOF.
	CopyTo(w io.Writer, off, n int64) error
}
