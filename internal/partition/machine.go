package partition

import (
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/segment"
)

const stateVersion = 1

// A command is its kind and one number.
const (
	// moveStart hides the offsets below its number.
	moveStart = iota + 1
	// sweepProducers carries the leader's time.
	sweepProducers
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
		m.producers.commit(e.Batch)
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

func (m *machine) applyCommand(encoded []byte) {
	r := kbin.Reader{Src: encoded}
	switch kind, number := r.Varlong(), r.Varlong(); kind {
	case moveStart:
		m.segments.Load().SetStart(record.Offset(number))
		m.status.Start, _ = m.segments.Load().Bounds()
		m.epochs.dropBefore(m.status.Start)
	case sweepProducers:
		m.producers.sweep(number)
	default:
		panic(fmt.Sprintf("partition: replica %d has a command of unknown kind %d", m.id, kind))
	}
}

func (m *machine) Lead(uint64) {
	m.leader = leader{next: m.status.End, appendTime: m.lastAppendTime}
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

func (m *machine) Snapshot() []byte {
	var b []byte
	put := func(numbers ...int64) {
		for _, n := range numbers {
			b = kbin.AppendVarlong(b, n)
		}
	}
	put(stateVersion, m.lastAppendTime, int64(len(m.epochs)))
	for _, e := range m.epochs {
		put(int64(e.epoch), int64(e.offset))
	}
	ps := &m.producers
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(ps.byID)), func(id int64) bool { return ps.byID[id].committed == 0 })
	put(ps.forgottenBelow, ps.lastSweep, int64(len(ids)))
	for _, id := range ids {
		p := ps.byID[id]
		put(id, int64(p.silence), int64(p.committed))
		for _, s := range p.batches[:p.committed] {
			put(int64(s.epoch), int64(s.first), int64(s.last), int64(s.offset), s.appendTime)
		}
	}
	return b
}

func (m *machine) Restore(state []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer (*Partition)(m).notifyLocked()
	m.epochs, m.producers = nil, producers{}
	if state == nil {
		return nil
	}
	r := &kbin.Reader{Src: state}
	if version := r.Varlong(); version != stateVersion {
		return fmt.Errorf("partition state has version %d, and this release reads version %d", version, stateVersion)
	}
	m.lastAppendTime = r.Varlong()
	for n := r.Varlong(); n > 0 && r.Ok(); n-- {
		m.status.Epoch = record.Epoch(r.Varlong())
		m.epochs = append(m.epochs, epochStart{m.status.Epoch, record.Offset(r.Varlong())})
	}
	ps := &m.producers
	ps.forgottenBelow, ps.lastSweep = r.Varlong(), r.Varlong()
	for n := r.Varlong(); n > 0 && r.Ok(); n-- {
		p := ps.get(r.Varlong())
		p.silence, p.committed, ps.any = int(r.Varlong()), int(r.Varlong()), true
		for len(p.batches) < p.committed && r.Ok() {
			p.batches = append(p.batches, sequenced{
				int16(r.Varlong()), int32(r.Varlong()), int32(r.Varlong()), record.Offset(r.Varlong()), r.Varlong(),
			})
		}
	}
	return r.Complete()
}
