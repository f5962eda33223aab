package segment_test

import (
	"bytes"
	"errors"
	"testing"

	"caudal/internal/record"
)

func FuzzDamagedFiles(f *testing.F) {
	f.Add(false, uint32(30), []byte{1}, uint8(0))
	f.Add(true, uint32(40), []byte{0xff, 0xff}, uint8(5))
	f.Fuzz(func(t *testing.T, index bool, at uint32, garbage []byte, from uint8) {
		const batches = 8
		log := newFixture(t, 1<<30)
		for range batches {
			log.add(t, 1, 20_000, 0, 0)
		}
		log.restart(t, 1)
		file, err := log.disk.OpenWrite(dir + "/00000000000000000000" + map[bool]string{true: ".idx", false: ".seg"}[index])
		must(t, err)
		size, err := file.Size()
		must(t, err)
		_, err = file.WriteAt(garbage, int64(at)%(size+1))
		must(t, errors.Join(err, file.Close()))

		// Only a partition knows the leader epochs, which no checksum covers.
		const checksumAt = 17
		next := record.Offset(from % batches)
		for b, err := range log.log.Scan(next) {
			if err != nil {
				return
			}
			if b.BaseOffset() != next || !bytes.Equal(b[checksumAt:], log.batches[next][checksumAt:]) {
				t.Fatalf("offset %d has another batch", next)
			}
			next++
		}
		if next != batches {
			t.Errorf("the scan ends at offset %d, without an error", next)
		}
	})
}
