package storage

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

// Pin keeps every entry and file that the log has now, until Unpin.
func (l *Log) Pin() { l.pins++ }

// Unpin undoes one Pin.
func (l *Log) Unpin() {
	l.pins--
	l.Reclaim()
}

// load reads segments as a job. A failed read does not stop the store.
func load[T any](l *Log, read func() (T, error), then func(T, error)) {
	var (
		result T
		err    error
	)
	l.Pin()
	l.store.run(nil, func() error {
		result, err = read()
		return nil
	}, func() {
		l.Unpin()
		then(result, err)
	})
}

// LoadEntries reads applied entries from index on, which lies after the
// snapshot index: at least one, and no more once they hold maxBytes.
func (l *Log) LoadEntries(index uint64, maxBytes int, then func([]raftpb.Entry, error)) {
	skipped := l.markersBefore(index)
	markers, last := slices.Clone(l.markers[skipped:]), l.applied
	batches := l.segments.ScanBatches(l.base.batches + index - l.base.index - 1 - uint64(skipped))
	term, _ := l.Term(index) // The index is in range.
	load(l, func() (entries []raftpb.Entry, _ error) {
		addMarkers := func() {
			for ; len(markers) > 0 && markers[0].Index == index; markers, index = markers[1:], index+1 {
				entries, term = append(entries, markers[0]), markers[0].Term
			}
		}
		addMarkers()
		for batch, err := range batches {
			if index > last {
				break
			} else if err != nil {
				return nil, err
			}
			entries = append(entries, raftpb.Entry{Index: index, Term: term, Data: slices.Clone(batch)})
			index++
			if addMarkers(); len(batch) >= maxBytes {
				break
			}
			maxBytes -= len(batch)
		}
		return entries, nil
	}, then)
}

// LoadBatches reads the batches of a pinned image from offset from on: at least
// one, and no more once they hold maxBytes.
func (l *Log) LoadBatches(image *Image, from record.Offset, maxBytes int, then func([]byte, error)) {
	batches := l.segments.ScanKept(from)
	load(l, func() (chunk []byte, _ error) {
		chunk = make([]byte, 0, min(image.Bytes, int64(maxBytes)))
		for batch, err := range batches {
			if err != nil {
				return nil, err
			}
			if len(chunk) > 0 && len(chunk)+len(batch) > maxBytes {
				break
			}
			if chunk = append(chunk, batch...); batch.NextOffset() >= image.End {
				break
			}
		}
		return chunk, nil
	}, then)
}

// Image is a log at its applied index: Raft's snapshot. Its batches travel apart.
type Image struct {
	Index, Term uint64
	Members     Members
	Start, End  record.Offset
	Cleaning    segment.Cleaning
	// Bytes bounds the size of the batches.
	Bytes int64
	State []byte
}

// Image describes the log as it is now. Pin keeps it true.
func (l *Log) Image() *Image {
	image := &Image{Index: l.applied, Members: l.members, Bytes: l.segments.Bytes(), State: l.owner.Snapshot()}
	image.Cleaning = l.segments.Cleaning()
	image.Term, _ = l.Term(l.applied) // The index is in range.
	image.Start, image.End = l.segments.Bounds()
	return image
}

// Snapshot returns the image as Raft carries it.
func (i *Image) Snapshot() raftpb.Snapshot {
	return raftpb.Snapshot{
		Metadata: raftpb.SnapshotMetadata{Index: i.Index, Term: i.Term, ConfState: i.Members.ConfState},
		Data:     i.Encode(),
	}
}

// ImageOf undoes Image.Snapshot.
func ImageOf(snapshot *raftpb.Snapshot) (*Image, error) { return DecodeImage(snapshot.Data) }

// Encode gives the image as an install record holds it.
func (i *Image) Encode() []byte { return appendImage(nil, i) }

// DecodeImage undoes Image.Encode, and keeps no reference to data.
func DecodeImage(data []byte) (*Image, error) {
	r := &kbin.Reader{Src: data}
	image, err := readImage(r)
	return image, errors.Join(err, r.Complete())
}

func appendImage(dst []byte, i *Image) []byte {
	dst = appendNumbers(dst, i.Index, i.Term, uint64(i.Start), uint64(i.End), uint64(i.Bytes))
	return appendMembers(kbin.AppendVarintBytes(appendCleaning(dst, i.Cleaning), i.State), i.Members)
}

func readImage(r *kbin.Reader) (image *Image, err error) {
	image = &Image{
		Index: readNumber(r), Term: readNumber(r),
		Start: record.Offset(r.Varlong()), End: record.Offset(r.Varlong()), Bytes: r.Varlong(),
		Cleaning: readCleaning(r), State: slices.Clone(r.VarintBytes()),
	}
	image.Members, err = readMembers(r)
	return image, err
}
