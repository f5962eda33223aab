package ledger

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/btree"

	"caudal/internal/cluster"
	"caudal/internal/coordinator"
)

const formatVersion = 1

// clockKey holds the shard's last revision. All books draw on it, so that one
// which is emptied and filled again repeats no version.
var clockKey = []byte{formatVersion}

var errDamaged = errors.New("a ledger record is damaged, or from a newer Caudal")

// row is an entry or, with the empty key, its book's revision.
type row struct {
	book Book
	Entry
}

func (a row) less(b row) bool {
	return cmp.Or(bytes.Compare(a.book.Owner[:], b.book.Owner[:]), strings.Compare(a.book.Name, b.book.Name), strings.Compare(a.Key, b.Key)) < 0
}

func (a row) storedKey() []byte {
	key := binary.BigEndian.AppendUint16(slices.Concat(clockKey, a.book.Owner[:]), uint16(len(a.book.Name)))
	return append(append(key, a.book.Name...), a.Key...)
}

func (a row) storedValue() []byte {
	return append(binary.BigEndian.AppendUint64(nil, a.Version), a.Value...)
}

type machine struct {
	rows   *btree.BTreeG[row]
	clock  uint64
	exists func(cluster.ID) bool
}

func newMachine(exists func(cluster.ID) bool) *machine {
	return &machine{rows: btree.NewG(16, row.less), exists: exists}
}

func (m *machine) Replay(r coordinator.Record) error {
	const nameAt, versionBytes = 1 + len(cluster.ID{}) + 2, 8
	if r.Value != nil && len(r.Value) < versionBytes {
		return errDamaged
	}
	if bytes.Equal(r.Key, clockKey) && r.Value != nil {
		m.clock = binary.BigEndian.Uint64(r.Value)
		return nil
	}
	if len(r.Key) < nameAt || r.Key[0] != formatVersion {
		return errDamaged
	}
	keyAt := nameAt + int(binary.BigEndian.Uint16(r.Key[nameAt-2:]))
	if len(r.Key) < keyAt {
		return errDamaged
	}
	stored := row{Book{cluster.ID(r.Key[1:]), string(r.Key[nameAt:keyAt])}, Entry{Key: string(r.Key[keyAt:])}}
	if r.Value == nil {
		m.rows.Delete(stored)
		return nil
	}
	stored.Version, stored.Value = binary.BigEndian.Uint64(r.Value), bytes.Clone(r.Value[versionBytes:])
	m.rows.ReplaceOrInsert(stored)
	return nil
}

func (m *machine) Start(time.Time)          {}
func (m *machine) Deadline() time.Time      { return time.Time{} }
func (m *machine) Expire(*coordinator.Step) {}

func (m *machine) Tidy(step *coordinator.Step) {
	var orphans []row
	var owner cluster.ID
	owned := false
	for r := range m.rows.Ascend {
		if r.book.Owner != owner {
			owner, owned = r.book.Owner, m.exists(r.book.Owner)
		}
		if !owned {
			orphans = append(orphans, r)
		}
	}
	for _, r := range orphans {
		m.remove(step, r)
	}
}

func (m *machine) Live() iter.Seq[coordinator.Record] {
	return func(yield func(coordinator.Record) bool) {
		if yield(coordinator.Record{Key: clockKey, Value: binary.BigEndian.AppendUint64(nil, m.clock)}) {
			m.rows.Ascend(func(r row) bool { return yield(coordinator.Record{Key: r.storedKey(), Value: r.storedValue()}) })
		}
	}
}

func (m *machine) version(book Book, key string) uint64 {
	found, _ := m.rows.Get(row{book, Entry{Key: key}})
	return found.Version
}

// entries yields a book's entries from a key on.
func (m *machine) entries(book Book, first string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		m.rows.AscendGreaterOrEqual(row{book, Entry{Key: first}}, func(r row) bool { return r.book == book && yield(r.Entry) })
	}
}

func (m *machine) read(book Book, q Query) Page {
	page, size := Page{Revision: m.version(book, "")}, 0
	if page.Revision <= q.Since {
		return page
	}
	for e := range m.entries(book, max(q.Prefix, q.After+"\x00")) {
		if !strings.HasPrefix(e.Key, q.Prefix) || q.Exact && e.Key != q.Prefix {
			break
		}
		if e.Version <= q.Since {
			continue
		}
		if size += len(e.Key) + len(e.Value); size > pageBytes && page.Entries != nil {
			page.More = true
			break
		}
		page.Entries = append(page.Entries, e)
	}
	return page
}

func (c Commit) check(book Book) error {
	size, longest := 0, len(book.Name)
	for key, value := range c.Put {
		size, longest = size+len(key)+len(value), max(longest, len(key))
	}
	if _, ok := c.Put[""]; ok || slices.Contains(c.Delete, "") {
		return fmt.Errorf("%w: an empty key", cluster.ErrInvalid)
	}
	if size > MaxCommit || longest > MaxName {
		return fmt.Errorf("%w: the limits are %d bytes in all and %d for a name", ErrTooLarge, MaxCommit, MaxName)
	}
	return nil
}

func (m *machine) commit(step *coordinator.Step, book Book, c Commit) (revision uint64, _ error) {
	if err := c.check(book); err != nil {
		return 0, err
	}
	for key, version := range c.If {
		if m.version(book, key) != version {
			return 0, cluster.ErrConflict
		}
	}
	m.clock++
	step.Put(clockKey, binary.BigEndian.AppendUint64(nil, m.clock))
	for _, key := range c.Delete {
		m.remove(step, row{book, Entry{Key: key}})
	}
	for _, key := range slices.Sorted(maps.Keys(c.Put)) {
		m.put(step, row{book, Entry{key, bytes.Clone(c.Put[key]), m.clock}})
	}
	head := row{book, Entry{Version: m.clock}}
	for range m.entries(book, "\x00") {
		revision = m.clock
		break
	}
	if revision == 0 {
		m.remove(step, head)
	} else {
		m.put(step, head)
	}
	return revision, nil
}

func (m *machine) put(step *coordinator.Step, r row) {
	m.rows.ReplaceOrInsert(r)
	step.Put(r.storedKey(), r.storedValue())
}

func (m *machine) remove(step *coordinator.Step, r row) {
	if _, found := m.rows.Delete(r); found {
		step.Delete(r.storedKey())
	}
}
