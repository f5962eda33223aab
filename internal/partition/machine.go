package partition

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/segment"
)

// A command is its kind and one number.
const (
	// moveStart hides the offsets below its number.
	moveStart = iota + 1
	// sweepProducers carries the leader's time.
	sweepProducers
	// forgetSource drops all producers and their open transactions. Its number, unless 0, is the serial of a promoted mirror.
	forgetSource
)

func command(kind, number int64) []byte {
	return kbin.AppendVarlong(kbin.AppendVarlong(nil, kind), number)
}

// machine is a Partition as its replica sees it. It runs on the host's goroutine.
type machine Partition

var _ replica.Recorder = (*machine)(nil)

func (m *machine) Attach(segments *segment.Log) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.segments.Store(segments)
	m.status.Start, m.status.End = segments.Bounds()
	// Nothing is known of these segments' transactions until Restore.
	m.status.Stable = m.status.Start
	if config := m.config.Load(); config != nil {
		segments.SetRolling(config.rolling())
	}
}

func (m *machine) Apply(e replica.Entry) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case e.Batch != nil:
		m.status.End = e.Batch.NextOffset()
		if !isHollow(e.Batch) {
			if after := m.producers.commit(e.Batch); e.Batch.IsTransactional() {
				m.transactions.commit(e.Batch, after)
			}
		}
		// Only a marker can end the oldest open transaction, which saves the search.
		if len(m.transactions.open) == 0 || e.Batch.IsControl() {
			m.findStable()
		}
		if e.Batch.HasAppendTime() {
			m.lastAppendTime = max(m.lastAppendTime, e.Batch.MaxTimestamp())
		}
	case e.Command != nil:
		m.applyCommand(e.Command)
	default:
		m.status.Epoch = record.Epoch(e.Term)
		m.epochs.begin(m.status.Epoch, m.status.End)
	}
	(*Partition)(m).notifyLocked()
	return nil
}

func (m *machine) findStable() {
	m.status.Stable = max(m.status.Start, m.transactions.stable(m.status.End))
}

func (m *machine) applyCommand(encoded []byte) {
	r := kbin.Reader{Src: encoded}
	switch kind, number := r.Varlong(), r.Varlong(); kind {
	case moveStart:
		m.segments.Load().SetStart(record.Offset(number))
		m.status.Start, _ = m.segments.Load().Bounds()
		m.epochs.dropBefore(m.status.Start)
		m.transactions.forgetBefore(m.status.Start)
		m.findStable()
	case sweepProducers:
		m.producers.sweep(number)
	case forgetSource:
		m.promoted, m.transactions.open = max(m.promoted, number), nil
		m.producers.forgetAll()
		m.findStable()
	default:
		panic(fmt.Sprintf("partition: replica %d has a command of unknown kind %d", m.id, kind))
	}
}

func (m *machine) Lead() {
	m.leader = leader{next: m.status.End, appendTime: m.lastAppendTime, promoted: m.promoted}
	m.setLeading(true)
}

func (m *machine) Follow() {
	m.producers.forgetProposed()
	m.setLeading(false)
}

func (m *machine) setLeading(leading bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Leading = leading
	(*Partition)(m).notifyLocked()
}
