package partition

import (
	"bytes"
	"log/slog"
	"testing"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var keepAll = Config{RetentionMs: -1, RetentionBytes: -1, SegmentBytes: 20_000, SegmentMs: -1}

// rig is the real stack below a partition, with limits so small that a few
// batches fill the journal, roll segments and go in place.
type rig struct {
	t    testing.TB
	disk *vfs.Mem
	host *replica.Host
	set  *Set
}

func newRig(t testing.TB, disk *vfs.Mem) *rig {
	t.Helper()
	must(t, disk.MkdirAll("/data"))
	logger := slog.New(slog.DiscardHandler)
	store, err := storage.Open(storage.Options{FS: disk, Dir: "/data", Memory: 64 << 10, InPlaceBytes: 4000, Logger: logger})
	must(t, err)
	r := &rig{t: t, disk: disk, host: replica.NewHost(store, replica.Options{Logger: logger})}
	r.set = NewSet(r.host, logger)
	// Tests run the chores themselves, at times of their choosing.
	r.set.Close()
	t.Cleanup(func() { _ = r.host.Close() })
	return r
}

func (r *rig) open(id replica.ID, config Config) *Partition {
	r.t.Helper()
	must(r.t, r.set.Ensure(r.t.Context(), []Spec{{replica.Spec{ID: id, Group: uint64(id), Founders: []replica.ID{id}}, config}}))
	return r.set.Get(id)
}

func (r *rig) restart() *rig {
	r.t.Helper()
	must(r.t, r.host.Close())
	return newRig(r.t, r.disk)
}

func batchOf(size int, timestamps ...int64) record.Batch {
	builder := record.Builder{}
	for _, timestamp := range timestamps {
		builder.Add(record.Record{Timestamp: timestamp, Value: bytes.Repeat([]byte{byte(timestamp)}, size)})
	}
	return builder.Batch()
}

func from(id int64, epoch int16, sequence int32, b record.Batch) record.Batch {
	b.SetProducer(id, epoch, sequence)
	return b
}

func write(t testing.TB, p *Partition, b record.Batch) record.Offset {
	t.Helper()
	offset, err := p.Write(t.Context(), b)
	must(t, err)
	return offset
}

// holdSyncs makes syncs wait until release is called. held closes at the first.
func holdSyncs(disk *vfs.Mem) (held <-chan struct{}, release func()) {
	first, gate := make(chan struct{}, 1), make(chan struct{})
	disk.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			select {
			case first <- struct{}{}:
			default:
			}
			<-gate
		}
		return nil
	})
	return first, func() { close(gate) }
}
