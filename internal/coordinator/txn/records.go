package txn

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/coordinator"
)

// A key starts with its kind, and a value with its version. See docs/format-transactions.md.
const (
	statusKind   = 1
	additionKind = 2

	valueVersion = 1
)

var errMalformed = errors.New("malformed transaction record")

// addition names the participants that one request added. Storing only those keeps
// the cost of a transaction linear. They need no tombstones: the status says how many count.
type addition struct {
	id     ID
	number int32
}

func appendKey(kind int8, id ID) []byte {
	return kbin.AppendCompactString(kbin.AppendCompactString(kbin.AppendInt8(nil, kind), id.Namespace), id.Name)
}

func statusKey(id ID) []byte { return appendKey(statusKind, id) }

// store makes an id's status durable as it stands.
func (m *machine) store(st *step, t *transaction) {
	t.updated = st.Now
	st.Records = append(st.Records, t.record())
	m.setAlarm(t)
}

func (t *transaction) record() coordinator.Record {
	b := kbin.AppendInt8(kbin.AppendInt8(make([]byte, 0, 64), valueVersion), int8(t.state))
	for _, p := range []Producer{t.producer, t.previous, t.marked} {
		b = kbin.AppendInt16(kbin.AppendInt64(b, p.ID), p.Epoch)
	}
	b = kbin.AppendInt64(b, t.serial)
	b = kbin.AppendInt32(b, int32(t.timeout.Milliseconds()))
	b = kbin.AppendInt64(kbin.AppendInt64(b, t.started.UnixMilli()), t.updated.UnixMilli())
	return coordinator.Record{Key: statusKey(t.id), Value: kbin.AppendInt32(b, t.additionCount)}
}

func readStatus(r *kbin.Reader) (s status) {
	s.state = State(r.Int8())
	for _, p := range []*Producer{&s.producer, &s.previous, &s.marked} {
		*p = Producer{r.Int64(), r.Int16()}
	}
	s.serial = r.Int64()
	s.timeout = time.Duration(r.Int32()) * time.Millisecond
	s.started, s.updated = time.UnixMilli(r.Int64()), time.UnixMilli(r.Int64())
	s.additionCount = r.Int32()
	return s
}

func additionRecord(a addition, participants []Participant) coordinator.Record {
	b := kbin.AppendCompactArrayLen(kbin.AppendInt8(nil, valueVersion), len(participants))
	for _, p := range participants {
		b = kbin.AppendCompactString(kbin.AppendInt32(kbin.AppendUuid(b, p.Topic), p.Index), p.Group)
	}
	return coordinator.Record{Key: kbin.AppendInt32(appendKey(additionKind, a.id), a.number), Value: b}
}

func readParticipants(r *kbin.Reader) (participants []Participant) {
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		participants = append(participants, Participant{r.Uuid(), r.Int32(), r.CompactString()})
	}
	return participants
}

// Replay applies one stored record.
func (m *machine) Replay(stored coordinator.Record) error {
	key, value := kbin.Reader{Src: stored.Key}, kbin.Reader{Src: stored.Value}
	kind, id := key.Int8(), ID{key.CompactString(), key.CompactString()}
	if kind == statusKind && stored.Value == nil {
		delete(m.transactions, id)
		return wholly(&key)
	}
	if version := value.Int8(); version != valueVersion {
		return fmt.Errorf("%w: value version %d is unknown to this release", errMalformed, version)
	}
	switch kind {
	case statusKind:
		s := readStatus(&value)
		if s.state < Empty || s.state > CompleteAbort || s.additionCount < 0 || s.additionCount > MaxParticipants+1 {
			return fmt.Errorf("%w: %q has the state %d and %d additions", errMalformed, id.Name, s.state, s.additionCount)
		}
		m.transactions[id] = &transaction{id: id, status: s}
	case additionKind:
		m.replayed[addition{id, key.Int32()}] = readParticipants(&value)
	default:
		return fmt.Errorf("%w: key kind %d is unknown to this release", errMalformed, kind)
	}
	return errors.Join(wholly(&key), wholly(&value))
}

func wholly(r *kbin.Reader) error {
	if !r.Ok() || len(r.Src) > 0 {
		return fmt.Errorf("%w: it has the wrong length", errMalformed)
	}
	return nil
}

// Start keeps the stored deadlines, so that changes of leader do not put a time-out off.
func (m *machine) Start(now time.Time) {
	for _, t := range m.transactions {
		m.counts[t.id.Namespace]++
		for number := range t.additionCount {
			t.include(m.replayed[addition{t.id, number}])
		}
		// The last leader's clock may have been ahead of this one.
		m.bringForward(t, now)
	}
	m.replayed = nil
}

// Live yields the newest record of every key that counts.
func (m *machine) Live() iter.Seq[coordinator.Record] {
	return func(yield func(coordinator.Record) bool) {
		for _, id := range slices.SortedFunc(maps.Keys(m.transactions), ID.compare) {
			t := m.transactions[id]
			for number, added := range t.additions {
				if !yield(additionRecord(addition{id, int32(number)}, added)) {
					return
				}
			}
			if !yield(t.record()) {
				return
			}
		}
	}
}
