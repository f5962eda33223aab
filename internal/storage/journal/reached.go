package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"path/filepath"

	"caudal/internal/storage/vfs"
)

// reachedFile counts rounds that are known to be durable. Without it, a journal that has
// been cut short would pass for one that ends there. It may lag or be lost, but is never ahead.
const reachedFile = "reached"

func encodeReached(seed Seed, rounds uint64) []byte {
	b := binary.BigEndian.AppendUint64(nil, rounds)
	// With the seed, the count of another journal is void.
	return binary.BigEndian.AppendUint32(b, crc32.Update(crc32.Checksum(seed[:], castagnoli), castagnoli, b))
}

// NoteReached records that the rounds below a number are durable. It may run beside Write.
func NoteReached(fs vfs.FS, dir string, seed Seed, number uint64, sync bool) error {
	file, err := fs.OpenWrite(filepath.Join(dir, reachedFile))
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(encodeReached(seed, number), 0); err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// readReached returns 0 if the file tells nothing.
func readReached(fs vfs.FS, dir string, seed Seed) uint64 {
	data, err := vfs.ReadFile(fs, filepath.Join(dir, reachedFile))
	if err != nil || len(data) < 8 || !bytes.Equal(data, encodeReached(seed, binary.BigEndian.Uint64(data))) {
		return 0
	}
	return binary.BigEndian.Uint64(data)
}
