package bridge

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/record"
)

// Where a consumer begins in a partition in which its group has no offset.
const (
	resetEarliest = "earliest"
	resetLatest   = "latest"
	resetNone     = "none"
)

// unknown is the position in a partition that the consumer has not looked at yet.
const unknown record.Offset = -1

// consumer is all that is known of one. It is stored as JSON.
type consumer struct {
	Format        format        `json:"format"`
	Reset         string        `json:"reset"`
	AutoCommit    bool          `json:"auto_commit,omitempty"`
	ReadCommitted bool          `json:"read_committed,omitempty"`
	MinBytes      int           `json:"min_bytes,omitempty"`
	Timeout       time.Duration `json:"timeout,omitempty"`

	// It has topics or a pattern if it is subscribed, and then a member id. Its epoch is 0 until it has joined.
	Topics   []string `json:"topics,omitempty"`
	Pattern  string   `json:"pattern,omitempty"`
	MemberID string   `json:"member_id,omitempty"`
	Epoch    int32    `json:"epoch,omitempty"`

	// Cursors are its partitions, in order. Turn is the index of the one that a poll reads first.
	Cursors []cursor `json:"cursors,omitempty"`
	Turn    int      `json:"turn,omitempty"`
	// Sending says that an answer with records is on its way. See sendRecords.
	Sending bool `json:"sending,omitempty"`
	// Used is about when it was last stored.
	Used time.Time `json:"used"`
}

// cursor is a consumer's place in one partition.
type cursor struct {
	Topic     cluster.ID    `json:"topic"`
	Partition int32         `json:"partition"`
	Next      record.Offset `json:"next"`
	// Ahead is how far past Next the answer that is being sent reaches.
	Ahead record.Offset `json:"ahead,omitempty"`
	// Committed says that the group has Next.
	Committed bool `json:"committed,omitempty"`
}

func (k cursor) compare(other cursor) int {
	return cmp.Or(bytes.Compare(k.Topic[:], other.Topic[:]), cmp.Compare(k.Partition, other.Partition))
}

func (k *cursor) moveTo(offset record.Offset) {
	if offset != k.Next {
		k.Next, k.Committed = offset, false
	}
}

func (m *consumer) subscribed() bool { return m.MemberID != "" }

// find returns nil for a partition that the consumer does not have.
func (m *consumer) find(wanted cursor) *cursor {
	if at, found := slices.BinarySearchFunc(m.Cursors, wanted, cursor.compare); found {
		return &m.Cursors[at]
	}
	return nil
}

// hold makes these its partitions, keeps its places in those that it had, and reports whether it has lost any.
func (m *consumer) hold(partitions []cursor) (lost bool) {
	slices.SortFunc(partitions, cursor.compare)
	partitions = slices.CompactFunc(partitions, func(a, b cursor) bool { return a.compare(b) == 0 })
	kept := 0
	for i := range partitions {
		if had := m.find(partitions[i]); had != nil {
			partitions[i] = *had
			kept++
		} else {
			partitions[i].Next = unknown
		}
	}
	lost, m.Cursors = kept < len(m.Cursors), partitions
	return lost
}

// endSending moves past the answer that was being sent, if that has arrived.
func (m *consumer) endSending(arrived bool) {
	for i := range m.Cursors {
		k := &m.Cursors[i]
		if arrived {
			k.moveTo(k.Next + k.Ahead)
		}
		k.Ahead = 0
	}
	m.Sending = false
}
