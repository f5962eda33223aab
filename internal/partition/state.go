package partition

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/record"
)

// A version starts a partition's state. docs/format.md gives the layout.
const (
	stateVersion = 1
	// promotedVersion is only for a partition that has been a mirror's, so that older releases read all others.
	promotedVersion = 2
)

func (m *machine) Snapshot() []byte {
	// A checkpoint adopts what compaction has written, just before it calls this.
	if segments := m.segments.Load(); segments != nil {
		m.mu.Lock()
		m.transactions.forgetBefore(segments.Cleaning().Offset)
		m.mu.Unlock()
	}
	var b []byte
	put := func(numbers ...int64) {
		for _, n := range numbers {
			b = kbin.AppendVarlong(b, n)
		}
	}
	if m.promoted == 0 {
		put(stateVersion)
	} else {
		put(promotedVersion, m.promoted)
	}
	put(m.lastAppendTime, int64(len(m.epochs)))
	for _, e := range m.epochs {
		put(int64(e.epoch), int64(e.offset))
	}
	ps, ts := &m.producers, &m.transactions
	ids := ps.storedIDs()
	put(ps.forgottenBelow, ps.lastSweep, int64(len(ids)))
	for _, id := range ids {
		p, first := ps.byID[id], record.Offset(-1)
		if p.settled.open {
			first = ts.open[id].first
		}
		put(id, int64(p.silence), p.lastTimestamp)
		put(int64(p.settled.epoch), p.settled.ended, int64(p.settled.coordinatorEpoch), int64(first), int64(p.committed))
		for _, s := range p.batches[:p.committed] {
			put(int64(s.epoch), int64(s.first), int64(s.last), int64(s.offset), s.appendTime)
		}
	}
	put(int64(len(ts.aborted)))
	var last record.Offset
	for _, a := range ts.aborted {
		put(a.ProducerID, int64(a.Last-last), int64(a.Last-a.First), int64(a.Last-a.stable))
		last = a.Last
	}
	return b
}

func (m *machine) Restore(state []byte) error {
	defer m.vouchForEpochs()
	m.mu.Lock()
	defer m.mu.Unlock()
	defer (*Partition)(m).notifyLocked()
	defer m.findStable()
	m.epochs, m.producers, m.transactions = nil, producers{}, transactions{revision: m.transactions.revision + 1}
	if m.promoted = 0; state == nil {
		return nil
	}
	r := &kbin.Reader{Src: state}
	switch version := r.Varlong(); version {
	case stateVersion:
	case promotedVersion:
		m.promoted = r.Varlong()
	default:
		return fmt.Errorf("partition state has version %d, and this release reads up to version %d", version, promotedVersion)
	}
	m.lastAppendTime = r.Varlong()
	for n := r.Varlong(); n > 0 && r.Ok(); n-- {
		m.status.Epoch = record.Epoch(r.Varlong())
		m.epochs = append(m.epochs, epochStart{m.status.Epoch, record.Offset(r.Varlong())})
	}
	m.producers.forgottenBelow, m.producers.lastSweep = r.Varlong(), r.Varlong()
	for n := r.Varlong(); n > 0 && r.Ok(); n-- {
		m.restoreProducer(r)
	}
	var last record.Offset
	for n := r.Varlong(); n > 0 && r.Ok(); n-- {
		id := r.Varlong()
		last += record.Offset(r.Varlong())
		m.transactions.aborted = append(m.transactions.aborted,
			Aborted{id, last - record.Offset(r.Varlong()), last, last - record.Offset(r.Varlong())})
	}
	if len(r.Src) > 0 {
		return fmt.Errorf("partition state has %d bytes after its end", len(r.Src))
	}
	return r.Complete()
}

func (m *machine) restoreProducer(r *kbin.Reader) {
	id := r.Varlong()
	p := m.producers.get(id)
	p.silence, p.lastTimestamp, p.stored, m.producers.any = int(r.Varlong()), r.Varlong(), true, true
	p.settled = standing{epoch: int16(r.Varlong()), ended: r.Varlong(), coordinatorEpoch: int32(r.Varlong())}
	if first := record.Offset(r.Varlong()); first >= 0 {
		p.settled.open = true
		m.transactions.begin(id, openTransaction{first, p.settled})
	}
	p.ahead, p.committed = p.settled, int(r.Varlong())
	for len(p.batches) < p.committed && r.Ok() {
		p.batches = append(p.batches, sequenced{
			int16(r.Varlong()), int32(r.Varlong()), int32(r.Varlong()), record.Offset(r.Varlong()), r.Varlong(),
		})
	}
}
