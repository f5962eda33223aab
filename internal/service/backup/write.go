package backup

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"time"

	"caudal/internal/cluster"
)

// Manifest starts an archive.
type Manifest struct {
	// Time is the instant that it shows.
	Time      time.Time `json:"time"`
	Release   string    `json:"release"`
	ClusterID string    `json:"cluster_id"`
	cluster.Census
	// EstimatedBytes is about the archive's size. It counts what retention has hidden, but not yet deleted.
	EstimatedBytes int64 `json:"estimated_bytes"`
}

// Write ends an archive that it cannot finish with the reason, if out still takes that.
func Write(out io.Writer, cut *cluster.Cut, release string) error {
	w := newWriter(out)
	err := w.writeCut(cut, release)
	if err != nil {
		_ = w.frame(failureFrame, []byte(err.Error()))
		_ = w.out.Flush()
		return err
	}
	return w.out.Flush()
}

func (w *writer) writeCut(cut *cluster.Cut, release string) error {
	metadata := cut.Metadata().Encode()
	m := Manifest{cut.Time, release, cut.View.ClusterID.String(), cut.View.Census(), int64(len(metadata))}
	for _, image := range cut.Partitions() {
		m.EstimatedBytes += image.Bytes + int64(len(image.State))
	}
	manifest, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := errors.Join(w.frame(manifestFrame, manifest), w.frame(metadataFrame, metadata), w.frame(authorityFrame, cut.Authority)); err != nil {
		return err
	}
	for ref, image := range cut.Partitions() {
		if err := w.frame(partitionFrame, append(binary.BigEndian.AppendUint32(ref.Topic[:], uint32(ref.Partition)), image.Encode()...)); err != nil {
			return err
		}
		if err := cut.Read(ref, func(batches []byte) error { return w.frame(batchesFrame, batches) }); err != nil {
			return err
		}
	}
	return w.frame(endFrame, nil)
}
