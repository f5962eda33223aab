package vfs_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/storage/vfs"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	return data
}

// create leaves a file open and unsynced.
func create(t *testing.T, disk vfs.FS, name string, data []byte) vfs.File {
	t.Helper()
	f, err := disk.OpenWrite(name)
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	_, err = f.WriteAt(data, 0)
	must(t, err)
	return f
}

func read(t rapid.TB, disk vfs.FS, name string) []byte {
	t.Helper()
	data, err := vfs.ReadFile(disk, name)
	must(t, err)
	return data
}

func list(t *testing.T, disk vfs.FS, dir string) []string {
	t.Helper()
	names, err := disk.List(dir)
	must(t, err)
	return names
}

func onBothDisks(t *testing.T, test func(t *testing.T, disk vfs.FS, in func(string) string)) {
	for name, disk := range map[string]vfs.FS{"OS": vfs.OS, "Mem": vfs.NewMem()} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, disk.MkdirAll(dir))
			test(t, disk, func(name string) string { return filepath.Join(dir, name) })
		})
	}
}

func TestFileActsLikeASlice(t *testing.T) {
	onBothDisks(t, func(t *testing.T, disk vfs.FS, in func(string) string) {
		f := create(t, disk, in("f"), nil)
		position := rapid.OneOf(rapid.IntRange(0, 20_000), rapid.SampledFrom([]int{512, 4096, 8192}))
		rapid.Check(t, func(t *rapid.T) {
			must(t, f.Truncate(0))
			var model []byte
			grow := func(size int) { model = append(model, make([]byte, max(0, size-len(model)))...) }
			for range 12 {
				off, n := position.Draw(t, "off"), position.Draw(t, "n")+1
				if rapid.Bool().Draw(t, "write") {
					_, err := f.WriteAt(randomBytes(n), int64(off))
					must(t, err)
					grow(off + n)
					copy(model[off:], randomBytes(n))
				} else {
					must(t, f.Truncate(int64(off)))
					grow(off)
					model = model[:off]
				}
				if !bytes.Equal(read(t, disk, in("f")), model) {
					t.Fatal("the file differs")
				}
				got, want := make([]byte, n), make([]byte, n)
				gotN, gotErr := f.ReadAt(got, int64(off/2))
				wantN, wantErr := bytes.NewReader(model).ReadAt(want, int64(off/2))
				if gotN != wantN || !errors.Is(gotErr, wantErr) || !bytes.Equal(got, want) {
					t.Fatalf("ReadAt gave %d, %v; want %d, %v", gotN, gotErr, wantN, wantErr)
				}
			}
		})
	})
}

func TestNames(t *testing.T) {
	onBothDisks(t, func(t *testing.T, disk vfs.FS, in func(string) string) {
		must(t, disk.MkdirAll(in("tree/deep")))
		must(t, disk.MkdirAll(in("tree/deep")))
		must(t, vfs.WriteAtomic(disk, in("b"), []byte("replaced")))
		must(t, create(t, disk, in("a.tmp"), []byte("left by a crash")).Close())
		must(t, vfs.WriteAtomic(disk, in("a"), []byte("moved")))
		if got := list(t, disk, in(".")); !slices.Equal(got, []string{"a", "b", "tree"}) {
			t.Errorf("listed %q", got)
		}
		must(t, disk.Rename(in("a"), in("b")))
		must(t, disk.Rename(in("b"), in("tree/deep/c")))
		must(t, disk.Rename(in("tree"), in("bush")))
		if got := read(t, disk, in("bush/deep/c")); string(got) != "moved" {
			t.Errorf("read %q", got)
		}
		if disk.MkdirAll(in("bush/deep/c")) == nil {
			t.Error("made a folder over a file")
		}
		must(t, disk.RemoveAll(in("bush")))
		must(t, disk.RemoveAll(in("bush/deep")))
		if got := list(t, disk, in(".")); len(got) != 0 {
			t.Errorf("%q are left", got)
		}
		if free, err := disk.FreeBytes(in(".")); err != nil || free <= 0 {
			t.Errorf("free bytes: %d, %v", free, err)
		}
	})
}

func TestMissingNames(t *testing.T) {
	onBothDisks(t, func(t *testing.T, disk vfs.FS, in func(string) string) {
		_, err := disk.Open(in("none"))
		wantError(t, "Open", err, fs.ErrNotExist)
		_, err = disk.OpenWrite(in("none/f"))
		wantError(t, "OpenWrite", err, fs.ErrNotExist)
		_, err = disk.List(in("none"))
		wantError(t, "List", err, fs.ErrNotExist)
		_, err = disk.Lock(in("none/lock"))
		wantError(t, "Lock", err, fs.ErrNotExist)
		_, err = disk.FreeBytes(in("none"))
		wantError(t, "FreeBytes", err, fs.ErrNotExist)
		wantError(t, "Rename", disk.Rename(in("none"), in("other")), fs.ErrNotExist)
		wantError(t, "SyncDir", disk.SyncDir(in("none")), fs.ErrNotExist)
	})
}

func TestOpenFiles(t *testing.T) {
	onBothDisks(t, func(t *testing.T, disk vfs.FS, in func(string) string) {
		create(t, disk, in("f"), []byte("kept"))
		f, err := disk.Open(in("f"))
		must(t, err)
		if _, err := f.WriteAt([]byte("x"), 0); err == nil {
			t.Error("wrote to a file that is open for reading")
		}
		must(t, disk.RemoveAll(in("f")))
		var out bytes.Buffer
		if err := f.CopyTo(&out, 0, 4); err != nil || out.String() != "kept" {
			t.Errorf("after removal: read %q, %v", &out, err)
		}
		must(t, f.Close())
		_, err = f.ReadAt(make([]byte, 1), 0)
		wantError(t, "ReadAt", err, fs.ErrClosed)
		wantError(t, "Sync", f.Sync(), fs.ErrClosed)
		wantError(t, "Close", f.Close(), fs.ErrClosed)
	})
}

func TestLock(t *testing.T) {
	onBothDisks(t, func(t *testing.T, disk vfs.FS, in func(string) string) {
		for range 2 {
			lock, err := disk.Lock(in("lock"))
			must(t, err)
			_, err = disk.Lock(in("lock"))
			wantError(t, "second lock", err, vfs.ErrLocked)
			must(t, lock.Close())
		}
	})
}

// socketPair has small buffers, so that the sender has to wait for room.
func socketPair(t *testing.T) (sender, receiver *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	sender, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(t, err)
	receiver, err = listener.AcceptTCP()
	must(t, errors.Join(err, listener.Close()))
	t.Cleanup(func() { _, _ = sender.Close(), receiver.Close() })
	must(t, errors.Join(sender.SetWriteBuffer(128<<10), receiver.SetReadBuffer(128<<10)))
	return sender, receiver
}

func TestCopyToSocket(t *testing.T) {
	onBothDisks(t, func(t *testing.T, disk vfs.FS, in func(string) string) {
		const size = 3 << 20
		data := randomBytes(size)
		f := create(t, disk, in("f"), data)
		sender, receiver := socketPair(t)
		received := make(chan []byte)
		go func() {
			all, _ := io.ReadAll(receiver)
			received <- all
		}()
		must(t, f.CopyTo(sender, 1001, size-2000))
		must(t, f.CopyTo(sender, 50, 0))
		must(t, f.CopyTo(sender, 3, 10))
		wantError(t, "past the end", f.CopyTo(sender, size, 1), io.ErrUnexpectedEOF)
		must(t, sender.Close())
		if !bytes.Equal(<-received, slices.Concat(data[1001:size-999], data[3:13])) {
			t.Error("other bytes arrived")
		}
		wantError(t, "closed socket", f.CopyTo(sender, 0, 1), net.ErrClosed)

		stalled, _ := socketPair(t)
		must(t, stalled.SetWriteDeadline(time.Now().Add(20*time.Millisecond)))
		wantError(t, "stalled reader", f.CopyTo(stalled, 0, size), os.ErrDeadlineExceeded)
	})
}

func TestDirectFileTakesBlocksFromAnyAddress(t *testing.T) {
	onBothDisks(t, func(t *testing.T, disk vfs.FS, in func(string) string) {
		f, err := disk.OpenDirect(in("direct"))
		must(t, err)
		defer f.Close()
		source := randomBytes(64 * vfs.BlockSize)
		var want []byte
		for _, skip := range []int{0, 1, 512, vfs.BlockSize - 1} {
			blocks := source[skip:][:2*vfs.BlockSize]
			_, err := f.WriteAt(blocks, int64(len(want)))
			must(t, errors.Join(err, f.Sync()))
			want = append(want, blocks...)
		}
		if !bytes.Equal(read(t, disk, in("direct")), want) {
			t.Error("the file holds other bytes than were written")
		}
	})
}
