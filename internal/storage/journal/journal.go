// Package journal makes a node's writes durable, one synced write per round.
//
// A round is an opaque payload. When Write returns nil, the round and all
// before it survive a power cut. One goroutine at a time uses a Journal, so one
// round is in flight, and only the last can be torn.
//
// Two files take turns. Each turn is a generation with its own salt, so a file
// is reused without being cleared. The caller keeps the Position from which it
// needs rounds, and calls Switch only once that lies in the current generation.
package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"caudal/internal/storage/vfs"
)

// A sync that does not grow the file is about twice as fast, so small rounds
// write zeros ahead of themselves on the first pass through a file.
const (
	fillAhead  = 256 << 10
	smallRound = 64 << 10
)

var zeros [fillAhead]byte

// Position names the place and number of a round.
type Position struct {
	Generation uint64
	Offset     int64
	Number     uint64
}

// Journal appends rounds.
type Journal struct {
	files [2]vfs.File
	sizes [2]int64
	seed  Seed
	salt  uint64
	next  Position
}

func fileName(dir string, generation uint64) string {
	return filepath.Join(dir, strconv.FormatUint(generation%2, 10))
}

// Create makes an empty journal in dir. It fails if dir holds any round.
func Create(fs vfs.FS, dir string) error {
	if err := fs.MkdirAll(dir); err != nil {
		return err
	}
	j, err := openFiles(fs, dir)
	if err != nil {
		return err
	}
	if j.sizes != [2]int64{} {
		err = fmt.Errorf("the journal in %s is not empty: %w", dir, os.ErrExist)
	}
	return errors.Join(err, j.sync(), j.Close(), fs.SyncDir(dir))
}

func openFiles(fs vfs.FS, dir string) (*Journal, error) {
	j := &Journal{}
	for i := range j.files {
		file, err := fs.OpenDirect(fileName(dir, uint64(i)))
		if err == nil {
			j.files[i] = file
			j.sizes[i], err = file.Size()
		}
		if err != nil {
			return nil, errors.Join(err, j.Close())
		}
	}
	return j, nil
}

// Open continues the journal that Replay has read.
func Open(fs vfs.FS, dir string, seed Seed, found Replayed) (*Journal, error) {
	j, err := openFiles(fs, dir)
	if err != nil {
		return nil, err
	}
	j.seed, j.salt, j.next = seed, seed.salt(found.Next.Generation), found.Next
	if found.Rounds == 0 && !found.Torn {
		return j, nil
	}
	// After a kill, the last round may have been read from the page cache alone.
	// It must be on disk before the seal that vouches for it.
	if err = j.sync(); err == nil {
		_, err = j.Write(NewRound(nil))
	}
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

// Next is where the next round goes.
func (j *Journal) Next() Position { return j.next }

// Write appends and syncs a round made by NewRound, and returns its buffer for
// reuse. After an error the journal's state on disk is unknown: only Close is left.
func (j *Journal) Write(round []byte) ([]byte, error) {
	round = frame(round, j.salt, j.next.Number)
	turn := j.next.Generation % 2
	file, end := j.files[turn], j.next.Offset+int64(len(round))
	_, err := file.WriteAt(round, j.next.Offset)
	if err == nil && end > j.sizes[turn] {
		j.sizes[turn] = end
		if len(round) <= smallRound {
			_, err = file.WriteAt(zeros[:], end)
			j.sizes[turn] += fillAhead
		}
	}
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		return round, fmt.Errorf("write journal round %d: %w", j.next.Number, err)
	}
	j.next.Offset = end
	j.next.Number++
	return round, nil
}

// Switch starts a generation in the other file. The next Write overwrites the
// generation before the one that ends here.
func (j *Journal) Switch() {
	j.next.Generation++
	j.next.Offset = 0
	j.salt = j.seed.salt(j.next.Generation)
}

// Empty gives back the space of both files, so that the next Replay has nothing
// to search. The caller needs no round, and has made no Write since Switch.
func (j *Journal) Empty() error {
	j.sizes = [2]int64{}
	return errors.Join(j.files[0].Truncate(0), j.files[1].Truncate(0))
}

func (j *Journal) sync() error {
	return errors.Join(j.files[0].Sync(), j.files[1].Sync())
}

// Close closes the files.
func (j *Journal) Close() error {
	var err error
	for _, file := range j.files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
