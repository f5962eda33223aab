package mirror

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"caudal/internal/partition"
	"caudal/internal/record"
)

// comparison holds a log's last events against the source's, in order.
type comparison struct {
	log *partition.Partition
	// thinned says that compaction may have taken an event from either side.
	thinned bool
	equal   int
}

// compare takes the offsets in [from, to), of which the source has only those in one batch.
func (c *comparison) compare(theirs record.Batch, from, to record.Offset) error {
	own := map[record.Offset]fingerprint{}
	for b, err := range c.log.Scan(from) {
		if err != nil {
			return err
		}
		if b.BaseOffset() >= to {
			break
		}
		if len(own) == 0 && b.BaseOffset() == theirs.BaseOffset() && bytes.Equal(b.Contents(), theirs.Contents()) {
			c.equal += b.Count()
			return nil
		}
		if err := fingerprints(b, from, to, own); err != nil {
			return err
		}
	}
	others := map[record.Offset]fingerprint{}
	if err := fingerprints(theirs, from, to, others); err != nil {
		return err
	}
	first := to
	for _, side := range []map[record.Offset]fingerprint{own, others} {
		for offset := range side {
			switch a, b := own[offset], others[offset]; {
			case a == b:
				c.equal++
			case !c.thinned || a != fingerprint{} && b != fingerprint{}:
				first = min(first, offset)
			}
		}
	}
	if first < to {
		return diverged("the source has another event at offset %d than this log: it has been truncated, or the event was written here", first)
	}
	return nil
}

type fingerprint [sha256.Size]byte

func fingerprints(b record.Batch, from, to record.Offset, into map[record.Offset]fingerprint) error {
	for r, err := range b.Records() {
		if err != nil {
			return err
		}
		if r.Offset < from || r.Offset >= to {
			continue
		}
		sum := sha256.New()
		if b.IsControl() {
			// Each side may have aborted the same transaction at its own time.
			_, _ = fmt.Fprintf(sum, "marker %d %x", b.ProducerID(), r.Key)
		} else {
			_, _ = fmt.Fprintf(sum, "%d %t %x %x %q", r.Timestamp, r.Value == nil, sha256.Sum256(r.Key), sha256.Sum256(r.Value), r.Headers)
		}
		into[r.Offset] = fingerprint(sum.Sum(nil))
	}
	return nil
}
