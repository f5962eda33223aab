package storage

import (
	"encoding/binary"
	"hash/crc32"
	"log/slog"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage/journal"
	"caudal/internal/storage/vfs"
)

// These reach what lies behind the checksums.

func storeWithALog() (*Store, *Log) {
	s := newStore(Options{FS: vfs.NewMem(), Dir: "/data", Logger: slog.New(slog.DiscardHandler)})
	return s, s.Create(1, 1, raftpb.ConfState{Voters: []uint64{1}})
}

func FuzzCheckpoint(f *testing.F) {
	disk := vfs.NewMem()
	s, err := Open(Options{FS: disk, Dir: "/", Memory: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		f.Fatal(err)
	}
	s.Create(1, 1, raftpb.ConfState{Voters: []uint64{1}})
	if err := s.Close(); err != nil {
		f.Fatal(err)
	}
	written, err := vfs.ReadFile(disk, checkpointFile)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(written[prefixSize : len(written)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		decode := func(body []byte) error {
			data := append(written[:prefixSize:prefixSize], body...)
			s, _ := storeWithALog()
			_, err := s.decodeCheckpoint(binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)))
			return err
		}
		if decode(body) == nil && decode(body[:len(body)-1]) == nil {
			t.Error("it is taken without its last byte too")
		}
	})
}

func FuzzJournalRecords(f *testing.F) {
	s, _ := storeWithALog()
	f.Add(s.next.records[len(journal.NewRound(nil)):])
	f.Add(appendNumbers(nil, hardStateRecord, 1, 2, 1, 0))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if s, _ := storeWithALog(); s.replayRound(payload) == nil && s.Log(1) == nil {
			t.Error("a log has gone")
		}
	})
}

func FuzzImage(f *testing.F) {
	f.Add(new(Image).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if image, err := DecodeImage(data); err == nil {
			if _, err := DecodeImage(image.Encode()); err != nil {
				t.Errorf("%+v cannot be passed on: %v", image, err)
			}
		}
	})
}
