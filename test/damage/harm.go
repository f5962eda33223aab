// Package damage harms the files of a data folder as disks and people do. Its tests show that nothing
// acknowledged is lost to that, and that a backup brings a cluster back.
package damage

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"caudal/internal/storage/vfs"
)

// Harm is a way to damage a file.
type Harm string

// Flip turns one bit, Zero wipes up to a block, Cut shortens the file, and Remove deletes it.
const (
	Flip   Harm = "flip"
	Zero   Harm = "zero"
	Cut    Harm = "cut"
	Remove Harm = "remove"
)

// Harms lists them all.
var Harms = []Harm{Flip, Zero, Cut, Remove}

// Anywhere does the harm at a random byte of a file that is not empty.
func (h Harm) Anywhere(disk vfs.FS, name string, random *rand.Rand) error {
	data, err := vfs.ReadFile(disk, name)
	if err != nil {
		return err
	} else if len(data) == 0 {
		return fmt.Errorf("%s is empty", name)
	}
	at := random.IntN(len(data))
	for at > 0 && data[at] == 0 && h == Zero {
		at--
	}
	return h.At(disk, name, int64(at), random)
}

// At does the harm at one byte of a file, in place and durably.
func (h Harm) At(disk vfs.FS, name string, at int64, random *rand.Rand) error {
	if h == Remove {
		return disk.RemoveAll(name)
	}
	file, err := disk.OpenWrite(name)
	if err != nil {
		return err
	}
	return errors.Join(h.change(file, at, random), file.Sync(), file.Close())
}

func (h Harm) change(file vfs.File, at int64, random *rand.Rand) error {
	if h == Cut {
		return file.Truncate(at)
	}
	data := make([]byte, vfs.BlockSize)
	n, err := file.ReadAt(data, at)
	if n == 0 {
		return err
	}
	if data = data[:n]; h == Flip {
		data[0] ^= 1 << random.IntN(8)
	} else {
		clear(data)
	}
	_, err = file.WriteAt(data, at)
	return err
}
