// Package ledger stores the state of services: schemas, capture's progress, the bridge's consumers.
//
// State lives in books. A book is a sorted map with a revision, kept in one
// partition of an internal topic. A commit changes any of its entries at once, if
// the entries that it names still have the versions that the caller saw. So a
// service can think for as long as it likes, on any node, between a read and a commit.
//
// A book belongs to a namespace or a topic, and goes some time after its owner.
package ledger

import (
	"errors"

	"caudal/internal/cluster"
	"caudal/internal/replica/transport"
)

// The internal topic.
const (
	Topic      = "ledger"
	Partitions = 4
)

// Limits.
const (
	MaxName   = 1024    // of a book or a key
	MaxCommit = 3 << 20 // keys and values together
	pageBytes = 1 << 20 // after which a page takes no further entry
)

// ErrTooLarge refuses a commit that is past a limit.
var ErrTooLarge = errors.New("the change is too large to store")

func init() { transport.RegisterErrors(ErrTooLarge) }

// Book names a book. One that has no entry does not exist.
type Book struct {
	Owner cluster.ID
	Name  string
}

// Entry is a key's value. Version is the book's revision when it was set.
type Entry struct {
	Key     string
	Value   []byte
	Version uint64
}

// Query picks a book's entries, in order of key.
type Query struct {
	Prefix string
	// Exact picks only the key that is Prefix.
	Exact bool
	// After and Since leave out the keys and the versions up to them.
	After string
	Since uint64
}

// Page is the first entries that a query picks. They must not be changed.
type Page struct {
	// Revision is 0 for a book that does not exist. It never returns to another value that it has had.
	Revision uint64
	Entries  []Entry
	More     bool
}

// Commit is changes that are made together, or refused with cluster.ErrConflict.
type Commit struct {
	// If holds the version that each of some keys must have, which is 0 for a missing one.
	// The empty key stands for the book's revision.
	If map[string]uint64
	// Put sets keys, none of which is empty.
	Put    map[string][]byte
	Delete []string
}
