// Package txn coordinates Kafka transactions: the classic protocol (KIP-98,
// KIP-360) and its second version (KIP-890).
//
// A transaction is decided when its Prepare state has committed. Its markers
// follow as an effect, which every later leader of the shard takes up again, and
// the id's next transaction begins only when all of them are stored.
//
// Each transaction has a serial, which rises and is never used twice for one
// producer id. Writes and markers carry it, so that a partition or a group can
// tell a late one from those of the next transaction.
package txn

import (
	"cmp"
	"errors"
	"math"
	"time"

	"caudal/internal/record"
	"caudal/internal/replica/transport"
)

// Limits.
const (
	// MaxNameBytes bounds a transactional id.
	MaxNameBytes = 1024
	// MaxShardIDs bounds the transactional ids that a namespace has in one shard.
	MaxShardIDs = 25_000
	// MaxParticipants bounds the partitions and groups of one transaction.
	MaxParticipants = 50_000
	// MaxTimeout is Kafka's transaction.max.timeout.ms.
	MaxTimeout = 15 * time.Minute
	// MaxOwnTimeout is that for the node's own services, which put a database's snapshot into one transaction.
	MaxOwnTimeout = 24 * time.Hour
	// Retention is how long an id outlasts its last use: Kafka's transactional.id.expiration.ms.
	Retention = 7 * 24 * time.Hour

	// endingPatience is how long a request waits for the markers of the id's last transaction.
	endingPatience = time.Second
	// spentEpoch is in markers only. A producer that would get it gets a new id.
	spentEpoch = math.MaxInt16
)

// Why a request is refused. None of them has changed anything, except that an
// Init with ErrConcurrent may have begun to abort.
var (
	ErrInvalidName    = errors.New("invalid transactional id")
	ErrInvalidTimeout = errors.New("invalid transaction time-out")
	ErrNotFound       = errors.New("no such transactional id")
	ErrWrongProducer  = errors.New("the producer id does not belong to the transactional id")
	ErrFenced         = errors.New("a newer producer has the transactional id, or the transaction has timed out")
	ErrConcurrent     = errors.New("the last transaction is still ending")
	ErrInvalidState   = errors.New("the transaction cannot end that way")
	ErrNotAdded       = errors.New("the partition or group is not in an ongoing transaction")
	ErrTooLarge       = errors.New("the transaction has too many partitions and groups")
	ErrTooMany        = errors.New("the namespace has too many transactional ids")
)

func init() {
	transport.RegisterErrors(
		ErrInvalidName, ErrInvalidTimeout, ErrNotFound, ErrWrongProducer, ErrFenced, ErrConcurrent, ErrInvalidState, ErrNotAdded, ErrTooLarge,
		ErrTooMany,
	)
}

// ID is a transactional id.
type ID struct{ Namespace, Name string }

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}

// Producer is one incarnation of the client behind an ID.
type Producer struct {
	ID    int64
	Epoch int16
}

// NoProducer is a client that has just started.
var NoProducer = Producer{record.NoProducer, -1}

// Participant is a partition, or, without a Topic, a group.
type Participant struct {
	Topic [16]byte
	Index int32
	Group string
}

// IsGroup tells the two kinds apart.
func (p Participant) IsGroup() bool { return p.Topic == [16]byte{} }

// State is where an id's newest transaction stands. The values are stored.
type State int8

// The states, as Kafka has them.
const (
	Empty          State = 0
	Ongoing        State = 1
	PrepareCommit  State = 2
	PrepareAbort   State = 3
	CompleteCommit State = 4
	CompleteAbort  State = 5
)

// StateNames is indexed by State.
var StateNames = [...]string{"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort"}

func (s State) String() string { return StateNames[s] }

func (s State) isEnding() bool  { return s == PrepareCommit || s == PrepareAbort }
func (s State) isCommit() bool  { return s == PrepareCommit || s == CompleteCommit }
func (s State) isDecided() bool { return s >= PrepareCommit }

// InitRequest asks for a new epoch.
type InitRequest struct {
	Timeout time.Duration
	// Current is the client's own producer if it is recovering from an error (KIP-360), or NoProducer.
	Current Producer
	// Own says that a service asks, and no client.
	Own bool
}

// EnrollRequest asks for the serial under which the participants may be written to.
type EnrollRequest struct {
	Producer     Producer
	Participants []Participant
	// VerifyOnly adds nothing and begins no transaction.
	VerifyOnly bool
}

// Enrollment answers an EnrollRequest.
type Enrollment struct {
	Serial int64
	// Missing has the indexes of the participants that VerifyOnly did not find.
	Missing []int
}

// EndRequest commits or aborts.
type EndRequest struct {
	Producer Producer
	Commit   bool
	// NewEpoch is KIP-890's second version, in which an epoch lasts for one transaction.
	NewEpoch bool
}

// Summary is an id as a list shows it.
type Summary struct {
	Name     string
	Producer Producer
	// MarkedID is the producer id in its last markers, which has been replaced if its epochs ran out.
	MarkedID int64
	State    State
	// Started is in Unix milliseconds, or record.NoTimestamp in the state Empty.
	Started int64
}

// Description is all about an id.
type Description struct {
	Summary
	Timeout      time.Duration
	Participants []Participant
}

// Ending is a decided transaction, whose participants must each get the marker.
type Ending struct {
	ID           ID
	Marker       record.Marker
	Participants []Participant
}
