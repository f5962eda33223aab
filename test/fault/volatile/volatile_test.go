package volatile

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"pgregory.net/rapid"

	"caudal/internal/storage/vfs"
)

func TestProcessSeesEveryWriteAndTheDiskOnlySyncedOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		real, name := vfs.NewMem(), "a"
		disk := Over(real)
		var written, synced []byte
		resize := func(size int) { written = append(written, make([]byte, size)...)[:size] }
		withFile := func(use func(f vfs.File) error) {
			f, err := disk.OpenWrite(name)
			must(err)
			must(errors.Join(use(f), f.Close()))
		}
		position := rapid.IntRange(0, 4*sectorSize)
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				at, data := position.Draw(t, "at"), bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, 1+position.Draw(t, "size"))
				withFile(func(f vfs.File) error { _, err := f.WriteAt(data, int64(at)); return err })
				resize(max(len(written), at+len(data)))
				copy(written[at:], data)
			},
			"truncate": func(t *rapid.T) {
				resize(position.Draw(t, "size"))
				withFile(func(f vfs.File) error { return f.Truncate(int64(len(written))) })
			},
			"sync": func(*rapid.T) {
				withFile(vfs.File.Sync)
				synced = bytes.Clone(written)
			},
			"rename": func(*rapid.T) {
				must(disk.Rename(name, name+"a"))
				name += "a"
			},
			"remove": func(*rapid.T) {
				must(disk.RemoveAll(name))
				written, synced = nil, nil
			},
			"": func(t *rapid.T) {
				from := min(position.Draw(t, "from"), len(written))
				var seen bytes.Buffer
				withFile(func(f vfs.File) error {
					if err := f.CopyTo(&seen, int64(from), int64(len(written)-from+1)); !errors.Is(err, io.ErrUnexpectedEOF) {
						t.Fatalf("reading past the end gave %v", err)
					}
					return nil
				})
				kept, err := vfs.ReadFile(real, name)
				must(err)
				if !bytes.Equal(seen.Bytes(), written[from:]) || !bytes.Equal(kept, synced) {
					t.Fatalf("the process sees %x, want %x; the disk has %x, want %x", seen.Bytes(), written[from:], kept, synced)
				}
			},
		})
	})
}
