package backup

import (
	"bytes"
	"errors"
	"testing"

	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

// The frames get their right checksums, or nothing behind those would be reached.
func FuzzArchive(f *testing.F) {
	image := new(storage.Image).Encode()
	f.Add([]byte(`{"release":"1"}`), image, append(make([]byte, 20), image...), []byte{}, uint16(9))
	f.Fuzz(func(t *testing.T, manifest, metadata, partition, batches []byte, cut uint16) {
		var file bytes.Buffer
		w := newWriter(&file)
		if err := errors.Join(
			w.frame(manifestFrame, manifest), w.frame(metadataFrame, metadata), w.frame(authorityFrame, nil),
			w.frame(partitionFrame, partition), w.frame(batchesFrame, batches), w.frame(endFrame, nil), w.out.Flush(),
		); err != nil {
			t.Fatal(err)
		}
		if a, err := Open(bytes.NewReader(file.Bytes())); err == nil {
			_ = a.Restore(vfs.NewMem(), "/", nil)
		}
		for _, broken := range [][]byte{file.Bytes()[:int(cut)%file.Len()], append(bytes.Clone(file.Bytes()), 0)} {
			if a, err := Open(bytes.NewReader(broken)); err == nil && a.Verify() == nil {
				t.Errorf("%d bytes pass for an archive of %d", len(broken), file.Len())
			}
		}
	})
}
