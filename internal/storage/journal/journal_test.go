package journal_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"caudal/internal/storage/journal"
	"caudal/internal/storage/vfs"
)

const dir = "/journal"

var seed = journal.Seed{1, 2, 3}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t testing.TB) (*vfs.Mem, *journal.Journal) {
	disk := vfs.NewMem()
	must(t, journal.Create(disk, dir))
	must(t, disk.SyncDir("/"))
	j, err := journal.Open(disk, dir, seed, journal.Replayed{})
	must(t, err)
	return disk, j
}

func write(t testing.TB, j *journal.Journal, payloads ...[]byte) {
	t.Helper()
	for _, payload := range payloads {
		_, err := j.Write(append(journal.NewRound(nil), payload...))
		must(t, err)
	}
}

func replay(disk vfs.FS, from journal.Position) (payloads [][]byte, found journal.Replayed, err error) {
	found, err = journal.Replay(disk, dir, seed, from, func(payload []byte) error {
		if len(payload) > 0 {
			payloads = append(payloads, payload)
		}
		return nil
	})
	return payloads, found, err
}

func overwrite(t testing.TB, disk vfs.FS, name string, at int64, data []byte) {
	file, err := disk.OpenWrite(dir + "/" + name)
	must(t, err)
	_, err = file.WriteAt(data, at)
	must(t, errors.Join(err, file.Close()))
}

func filled(b byte, n int) []byte { return bytes.Repeat([]byte{b}, n) }

func TestPowerCutKeepsEveryWrittenRound(t *testing.T) {
	disk, j := create(t)
	rng := rand.New(rand.NewPCG(1, 1))
	var written [][]byte
	var inFlight []byte
	torn := 0
	disk.SetHook(func(vfs.Op) error {
		for _, keep := range []float64{0, 0.5, 0.9, 1} {
			got, found, err := replay(disk.Crash(rng, keep), journal.Position{})
			must(t, err)
			if !slices.EqualFunc(got, written, bytes.Equal) && !slices.EqualFunc(got, append(slices.Clip(written), inFlight), bytes.Equal) {
				t.Fatalf("replayed %d rounds after %d were written", len(got), len(written))
			}
			if found.Torn {
				torn++
			}
		}
		return nil
	})
	for i := range 12 {
		if i == 6 {
			j.Switch()
		}
		inFlight = filled(byte(i+1), 1+rng.IntN(20_000))
		write(t, j, inFlight)
		written = append(written, inFlight)
	}
	if torn == 0 {
		t.Fatal("no cut tore a round")
	}
}

func TestBadRoundBeforeAWholeOneIsDamage(t *testing.T) {
	for name, test := range map[string]struct {
		file string
		at   int64
	}{
		"header":                      {"0", 4096},
		"payload":                     {"0", 4096 + 50},
		"last round of a generation":  {"0", 2*4096 + 50},
		"first round of a generation": {"1", 0},
		"last round before the seal":  {"1", 4096 + 50},
	} {
		t.Run(name, func(t *testing.T) {
			disk, j := create(t)
			write(t, j, filled(1, 99), filled(2, 99), filled(3, 99))
			j.Switch()
			write(t, j, filled(4, 99), filled(5, 99), nil)
			overwrite(t, disk, test.file, test.at, []byte{0xAA})
			var damage *journal.DamageError
			if _, _, err := replay(disk, journal.Position{}); !errors.As(err, &damage) {
				t.Fatalf("got %v, want damage", err)
			}
		})
	}
}

func TestTornRoundIsTrimmedOnce(t *testing.T) {
	disk, j := create(t)
	write(t, j, filled(1, 99), filled(2, 9000))
	overwrite(t, disk, "0", 2*4096, []byte{0xAA})
	got, found, err := replay(disk, journal.Position{})
	if err != nil || len(got) != 1 || !found.Torn {
		t.Fatalf("got %d rounds, %+v, %v; want one round and a torn one", len(got), found, err)
	}
	j, err = journal.Open(disk, dir, seed, found)
	must(t, err)
	write(t, j, filled(3, 99))
	if got, found, err = replay(disk, journal.Position{}); err != nil || len(got) != 2 || got[1][0] != 3 || found.Torn {
		t.Fatalf("got %d rounds, %+v, %v; want two rounds", len(got), found, err)
	}
}

func TestRoundsOfAnEarlierUseOfTheFileDoNotCount(t *testing.T) {
	disk, j := create(t)
	write(t, j, filled(1, 99), filled(2, 99), filled(3, 99))
	j.Switch()
	j.Switch()
	from := j.Next()
	write(t, j, filled(4, 99))
	got, _, err := replay(disk, from)
	if err != nil || len(got) != 1 || got[0][0] != 4 {
		t.Fatalf("got %d rounds, %v; want only the new one", len(got), err)
	}
}

func TestPayloadCannotPassForARound(t *testing.T) {
	// The forger has the format and the right round number, but another seed.
	forgery := vfs.NewMem()
	must(t, journal.Create(forgery, dir))
	forger, err := journal.Open(forgery, dir, journal.Seed{9}, journal.Replayed{Next: journal.Position{Number: 1}})
	must(t, err)
	write(t, forger, filled(6, 99))
	forged, err := vfs.ReadFile(forgery, dir+"/0")
	must(t, err)

	disk, j := create(t)
	write(t, j, filled(1, 99), append(filled(2, 4096-36), forged[:4096]...))
	overwrite(t, disk, "0", 4096, []byte{0xAA})
	if got, _, err := replay(disk, journal.Position{}); err != nil || len(got) != 1 {
		t.Fatalf("got %d rounds, %v; want only the first", len(got), err)
	}
}

func TestMissingFileIsReported(t *testing.T) {
	disk, _ := create(t)
	must(t, disk.RemoveAll(dir+"/1"))
	if _, _, err := replay(disk, journal.Position{}); err == nil {
		t.Fatal("a journal without one of its files replayed")
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(int64(4100), []byte{1})
	f.Fuzz(func(t *testing.T, at int64, junk []byte) {
		disk, j := create(t)
		want := [][]byte{filled(1, 5000), filled(2, 99)}
		write(t, j, want[0], want[1], nil)
		overwrite(t, disk, "0", at&0x1FFF, junk[:min(len(junk), 4096)])
		if got, _, err := replay(disk, journal.Position{}); err == nil && !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("damage went unnoticed: %d rounds", len(got))
		}
	})
}
