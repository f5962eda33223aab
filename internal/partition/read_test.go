package partition

import (
	"encoding/hex"
	"testing"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/vfs"
)

func TestOffsetsByTime(t *testing.T) {
	p := newRig(t, vfs.NewMem()).open(1, keepAll)
	write(t, p, batchOf(5000, 10, 99, 20))
	write(t, p, batchOf(5000, 15, 40, 30))
	write(t, p, batchOf(5000, 70, 50, 70))
	check := func(timestamp int64, want record.Offset) {
		t.Helper()
		if at, ok, err := p.OffsetAt(timestamp); err != nil || ok != (want >= 0) || (ok && at.Offset != want) {
			t.Errorf("time %d: got %+v, %t, %v; want offset %d", timestamp, at, ok, err, want)
		}
	}
	check(0, 0)
	check(11, 1)
	check(100, -1)
	if at, _, err := p.Newest(); at != (Position{1, 99, 1}) {
		t.Errorf("the newest is %+v, %v", at, err)
	}

	_, err := p.DeleteBefore(t.Context(), 2)
	must(t, err)
	check(11, 2)
	check(21, 4)
	check(41, 6)
	check(71, -1)
	if at, _, err := p.Newest(); at != (Position{6, 70, 1}) {
		t.Errorf("after the deletion, the newest is %+v, %v", at, err)
	}
}

func TestEpochsAcrossRestarts(t *testing.T) {
	r := newRig(t, vfs.NewMem())
	var p *Partition
	for _, events := range []int{2, 0, 1, 0} {
		r = r.restart()
		p = r.open(1, keepAll)
		for range events {
			write(t, p, batchOf(1, 1))
		}
	}
	for asked, want := range map[record.Epoch]epochStart{0: {0, 0}, 1: {1, 2}, 2: {1, 2}, 3: {3, 3}, 4: {4, 3}, 5: {-1, -1}} {
		if epoch, end := p.EndOfEpoch(asked); (epochStart{epoch, end}) != want {
			t.Errorf("epoch %d: got %d, %d; want %v", asked, epoch, end, want)
		}
	}
	for offset, want := range []record.Epoch{1, 1, 3, 4} {
		if got := p.EpochAt(record.Offset(offset)); got != want {
			t.Errorf("offset %d has epoch %d, want %d", offset, got, want)
		}
	}
}

func TestStateKeepsItsFormat(t *testing.T) {
	const golden = "02000206000000020e00040200000102020002000100"
	m := new(machine)
	m.Apply(replica.Entry{Term: 3})
	m.Apply(replica.Entry{Term: 3, Batch: from(7, 1, 0, batchOf(1, 1, 2))})
	restored := new(machine)
	must(t, restored.Restore(m.Snapshot()))
	if got := hex.EncodeToString(restored.Snapshot()); got != golden {
		t.Fatalf("got %s, want %s", got, golden)
	}
	if got := hex.EncodeToString(command(moveStart, 300)); got != "02d804" {
		t.Fatalf("the command is %s", got)
	}
}
