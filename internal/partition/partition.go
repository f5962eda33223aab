// Package partition gives a Raft group's log its meaning: offsets, leader
// epochs, idempotent producers, transactions, retention, compaction, and readers that wait.
//
// Every exported method of Partition and Set is safe on any goroutine. An append
// is done only when it is committed, and readers see nothing sooner.
package partition

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/segment"
)

// ErrOutOfRange means that an offset lies before the log's start or after its end.
var ErrOutOfRange = segment.ErrOutOfRange

// Config holds the topic settings that a partition acts on. -1 is unlimited.
type Config struct {
	RetentionMs, RetentionBytes int64
	SegmentBytes, SegmentMs     int64
	Compaction                  Compaction
	// AppendTime replaces the producer's timestamps by the leader's.
	AppendTime bool
	// Captured holds retention and compaction back from the events that Release has not let go.
	Captured bool
	// Mirrored partitions take only Copy, and Frozen ones only markers.
	Mirrored, Frozen bool
	// Essential partitions take writes on a nearly full disk, so that consumers can still commit.
	Essential bool
	// Producers with an id below PriorProducers may have written to a deleted topic of the same
	// name, and go on with their sequence.
	PriorProducers int64
}

// Status is a partition at one moment.
type Status struct {
	Leading bool
	Epoch   record.Epoch
	// Readers see the offsets in [Start, End).
	Start, End record.Offset
	// Stable is where the oldest open transaction begins, or End. It is never below Start.
	Stable record.Offset
}

// Partition is this node's replica of one partition.
type Partition struct {
	id      replica.ID
	replica *replica.Replica
	// segments are replaced when a leader sends its image.
	segments atomic.Pointer[segment.Log]
	config   atomic.Pointer[Config]

	// The host's goroutine writes these under mu, and so reads them without it.
	mu           sync.Mutex
	status       Status
	epochs       epochs
	producers    producers
	transactions transactions

	watchers []chan<- struct{}

	// These belong to the host's goroutine.
	lastAppendTime int64
	// promoted is the serial of the last mirror that was promoted here, or 0.
	promoted int64
	leader   leader

	// plan belongs to whoever is changing the set.
	plan replica.Plan

	// retention belongs to the set's goroutine.
	retention      retention
	choresInFlight atomic.Int32
	cleaner        cleaner
}

// leader is what the proposed batches will have made of the partition. It is
// thrown away with leadership.
type leader struct {
	next       record.Offset
	appendTime int64
	// promoted is the last mirror whose promotion has begun, and forgetting the last whose command is proposed.
	promoted, forgetting int64
}

// Status is cheap enough to call for every request.
func (p *Partition) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

// Replica is the Raft replica below the partition.
func (p *Partition) Replica() *replica.Replica { return p.replica }

// Bytes is the size of the partition's segments.
func (p *Partition) Bytes() int64 { return p.segments.Load().Bytes() }

// Watch signals c, without blocking, whenever Status changes.
func (p *Partition) Watch(c chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = append(p.watchers, c)
}

// Unwatch undoes one Watch.
func (p *Partition) Unwatch(c chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.watchers, c); i >= 0 {
		p.watchers = slices.Delete(p.watchers, i, i+1)
	}
}

func (p *Partition) notifyLocked() {
	for _, c := range p.watchers {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

// Only whole segments give space back, so one spans at most a quarter of the
// retention, though never so little that files multiply.
const (
	segmentsPerRetention = 4
	leastRollBytes       = 1 << 20
	leastRollMs          = 1000
)

func (c Config) rolling() segment.Rolling {
	bytes, ms := c.SegmentBytes, c.SegmentMs
	if bytes <= 0 {
		bytes = 1 << 30
	}
	if ms <= 0 || ms > maxMs {
		ms = maxMs
	}
	if c.Compaction.Enabled {
		ms = min(ms, c.Compaction.MaxLagMs)
	}
	if c.RetentionBytes >= 0 {
		bytes = min(bytes, max(c.RetentionBytes/segmentsPerRetention, leastRollBytes))
	}
	if c.RetentionMs >= 0 {
		ms = min(ms, max(c.RetentionMs/segmentsPerRetention, leastRollMs))
	}
	return segment.Rolling{Bytes: bytes, Age: time.Duration(ms) * time.Millisecond}
}

// maxMs is a century, which still fits a time.Duration.
const maxMs = 100 * 365 * 24 * 60 * 60 * 1000

func (p *Partition) configure(c Config) {
	if old := p.config.Load(); old == nil || *old != c {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !c.Captured {
			p.Release(0) // Capture may start from an earlier offset next time.
		}
		p.config.Store(&c)
		p.segments.Load().SetRolling(c.rolling())
	}
}
