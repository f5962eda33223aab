package backup

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"caudal/internal/cluster"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

// Archive is one that has been read as far as its manifest. It takes one call of Verify or Restore.
type Archive struct {
	Manifest Manifest
	frames   *reader
}

// Open refuses what is no archive, and one in a newer format.
func Open(in io.Reader) (*Archive, error) {
	frames, err := newReader(in)
	if err != nil {
		return nil, err
	}
	manifest, err := frames.expect(manifestFrame)
	if err != nil {
		return nil, err
	}
	a := &Archive{frames: frames}
	if err := json.Unmarshal(manifest, &a.Manifest); err != nil {
		return nil, fmt.Errorf("%w: its manifest: %w", ErrDamaged, err)
	}
	return a, nil
}

// Bytes is how much has been verified.
func (a *Archive) Bytes() int64 { return a.frames.at }

// Verify reads to the end.
func (a *Archive) Verify() error {
	for {
		if kind, _, err := a.frames.frame(); err != nil || kind == endFrame {
			return err
		}
	}
}

// Restore makes a store in a locked folder that has none. adopt gets the TLS authority, if the cluster had
// its own. After an error no node opens the folder, and the caller empties it.
func (a *Archive) Restore(disk vfs.FS, dir string, adopt func(authority []byte) error) error {
	payload, err := a.frames.expect(metadataFrame)
	if err != nil {
		return err
	}
	metadata, err := storage.DecodeImage(payload)
	if err != nil {
		return fmt.Errorf("%w: its metadata: %w", ErrDamaged, err)
	}
	restoration, err := cluster.BeginRestore(disk, dir, metadata)
	if err != nil {
		return err
	}
	if payload, err = a.frames.expect(authorityFrame); err != nil {
		return err
	}
	authority := slices.Clone(payload)
	if err := a.restorePartitions(restoration); err != nil {
		return err
	}
	if len(authority) > 0 {
		if err := adopt(authority); err != nil {
			return fmt.Errorf("store the certificate authority: %w", err)
		}
	}
	return restoration.Finish()
}

func (a *Archive) restorePartitions(to *cluster.Restoration) error {
	const indexAt, imageAt = len(cluster.ID{}), len(cluster.ID{}) + 4
	for {
		kind, payload, err := a.frames.frame()
		switch {
		case err != nil, kind == endFrame:
			return err
		case kind == batchesFrame:
			err = to.Extend(payload)
		case kind == partitionFrame && len(payload) > imageAt:
			ref := cluster.PartitionRef{Topic: cluster.ID(payload), Partition: int32(binary.BigEndian.Uint32(payload[indexAt:]))}
			var image *storage.Image
			if image, err = storage.DecodeImage(payload[imageAt:]); err == nil {
				err = to.Partition(ref, image)
			}
		default:
			err = fmt.Errorf("%w: a frame of kind %d is out of place", ErrDamaged, kind)
		}
		if err != nil {
			return err
		}
	}
}
