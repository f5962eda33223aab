package coordinator_test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"caudal/internal/coordinator"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// fakeLog is a partition whose changes can be held up or failed.
type fakeLog struct {
	before func() error // runs ahead of each change, with no lock held
	sync   func() error // stands for the group, which a deposed leader first hears from then

	mu      sync.Mutex
	status  partition.Status
	batches []record.Batch
}

func newLog() *fakeLog {
	return &fakeLog{status: partition.Status{Leading: true, Epoch: 1}, before: succeed, sync: succeed}
}

func succeed() error { return nil }

func (l *fakeLog) Sync(context.Context) error { return l.sync() }

// fakeLogs is a node's copies.
type fakeLogs struct {
	sync    func() error
	changed chan<- struct{}

	mu     sync.Mutex
	copies []*fakeLog
}

func (l *fakeLogs) Count() int                 { return len(l.copies) }
func (l *fakeLogs) Sync(context.Context) error { return l.sync() }
func (l *fakeLogs) Watch(c chan<- struct{})    { l.changed = c }
func (l *fakeLogs) Unwatch(chan<- struct{})    {}

func (l *fakeLogs) Get(shard int) coordinator.Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.copies[shard] == nil {
		return nil
	}
	return l.copies[shard]
}

// replace changes the first copy, which may be nil, and tells the runtime.
func (l *fakeLogs) replace(log *fakeLog) {
	l.mu.Lock()
	l.copies[0] = log
	l.mu.Unlock()
	l.changed <- struct{}{}
}

// hold makes each change wait for its outcome on the channel.
func (l *fakeLog) hold() chan<- error {
	outcomes := make(chan error)
	l.before = func() error { return <-outcomes }
	return outcomes
}

func (l *fakeLog) clone() *fakeLog {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := newLog()
	c.status, c.batches = l.status, slices.Clone(l.batches)
	return c
}

func (l *fakeLog) lead(leading bool, epoch record.Epoch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.status.Leading, l.status.Epoch = leading, epoch
}

func (l *fakeLog) Status() partition.Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

func (l *fakeLog) Scan(record.Offset) iter.Seq2[record.Batch, error] {
	return func(yield func(record.Batch, error) bool) {
		for _, b := range l.clone().batches {
			if !yield(b, nil) {
				return
			}
		}
	}
}

func (l *fakeLog) WriteIn(_ context.Context, epoch record.Epoch, b record.Batch) (record.Offset, error) {
	if err := l.before(); err != nil {
		return 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.status.Leading || epoch != l.status.Epoch {
		return 0, replica.ErrNotLeader
	}
	b.Stamp(l.status.End, l.status.Epoch)
	l.batches, l.status.End = append(l.batches, b), b.NextOffset()
	return b.BaseOffset(), nil
}

func (l *fakeLog) DeleteBefore(_ context.Context, offset record.Offset) (record.Offset, error) {
	if err := l.before(); err != nil {
		return 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.batches = slices.DeleteFunc(l.batches, func(b record.Batch) bool { return b.BaseOffset() < offset })
	l.status.Start = offset
	return offset, nil
}

// table is a machine that maps keys to values. It can also keep one caller waiting.
type table struct {
	values   map[string]string
	waiter   coordinator.Reply[string]
	deadline time.Time
}

var errPoison = errors.New("poisoned record")

func (m *table) Replay(r coordinator.Record) error {
	m.values[string(r.Key)] = string(r.Value)
	if r.Value == nil {
		delete(m.values, string(r.Key))
	}
	if string(r.Value) == "poison" {
		return errPoison
	}
	return nil
}

func (m *table) Start(time.Time)     {}
func (m *table) Deadline() time.Time { return m.deadline }

func (m *table) Expire(s *coordinator.Step) {
	m.deadline = time.Time{}
	m.set(s, "expired", "yes")
	m.waiter.Send(s, "expired", nil)
}

func (m *table) Tidy(s *coordinator.Step) {
	if _, ok := m.values["litter"]; ok {
		m.set(s, "litter", "")
	}
}

func (m *table) Live() iter.Seq[coordinator.Record] {
	return func(yield func(coordinator.Record) bool) {
		for _, key := range slices.Sorted(maps.Keys(m.values)) {
			if !yield(coordinator.Record{Key: []byte(key), Value: []byte(m.values[key])}) {
				return
			}
		}
	}
}

// set removes the key if the value is empty.
func (m *table) set(s *coordinator.Step, key, value string) {
	if value == "" {
		delete(m.values, key)
		s.Delete([]byte(key))
		return
	}
	m.values[key] = value
	s.Put([]byte(key), []byte(value))
}

// client drives a runtime with one shard.
type client struct {
	*coordinator.Runtime[*table]
	ctx context.Context
}

func start(t *testing.T, log *fakeLog) client {
	return startOn(t, &fakeLogs{copies: []*fakeLog{log}, sync: succeed})
}

func startOn(t *testing.T, logs *fakeLogs) client {
	create := func() *table { return &table{values: map[string]string{}} }
	r := coordinator.Start(logs, create, slog.New(slog.DiscardHandler))
	t.Cleanup(r.Close)
	return client{r, t.Context()}
}

func (c client) contents() (map[string]string, error) {
	return coordinator.Do(c.ctx, c.Shards()[0], func(m *table, _ *coordinator.Step) (map[string]string, error) {
		return maps.Clone(m.values), nil
	})
}
