package cluster

import (
	"cmp"
	"errors"
	"path/filepath"
	"time"

	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/segment"
)

// At these defaults the scrub covers 337 GiB in a day.
const (
	DefaultScrubRate     = 4 << 20
	DefaultScrubInterval = 24 * time.Hour
)

const scrubFile = "scrub.json"

// Damage is the first harm that was found in a copy. Its JSON is that of the admin API.
type Damage struct {
	TopicName
	Partition int32 `json:"partition"`
	// File and the offsets are set if a segment is at fault.
	File    string        `json:"file,omitempty"`
	First   record.Offset `json:"first_offset"`
	Resume  record.Offset `json:"resume_offset"`
	Problem string        `json:"problem"`
}

// Integrity is what a node knows of its own disk.
type Integrity struct {
	// Damaged counts the copies that are not replaced yet, and Found all since the node's start.
	Damaged, Found int
	ScrubbedBytes  int64
	// ScrubbedAt is when the scrub last finished a pass, in Unix seconds, or 0.
	ScrubbedAt int64
}

// Integrity is cheap.
func (c *Cluster) Integrity() Integrity {
	c.faults.mu.Lock()
	defer c.faults.mu.Unlock()
	return Integrity{len(c.faults.causes), c.faults.found, c.scrubber.Bytes.Load(), c.scrubber.Finished.Load()}
}

func newScrubber(o Options) *partition.Scrubber {
	return &partition.Scrubber{
		FS: o.Storage.FS, File: filepath.Join(o.Storage.Dir, scrubFile), Logger: o.Logger,
		Rate: cmp.Or(o.ScrubRate, DefaultScrubRate), Interval: cmp.Or(o.ScrubInterval, DefaultScrubInterval),
	}
}

// cause is why a replica counts as damaged.
type cause struct {
	err    error
	logged bool
}

// broken is replica.Options.Broken.
func (c *Cluster) broken(id replica.ID, err error) {
	f := &c.faults
	f.mu.Lock()
	if f.causes == nil {
		f.causes = map[replica.ID]cause{}
	}
	f.causes[id] = cause{err: err}
	f.found++
	f.mu.Unlock()
	f.note(id, damaged)
	c.watchers.notify()
}

// logDamage tells once which partition a damaged replica belongs to.
func (c *Cluster) logDamage(view *View, ref PartitionRef, id replica.ID) {
	c.faults.mu.Lock()
	defer c.faults.mu.Unlock()
	if why, known := c.faults.causes[id]; known && !why.logged {
		c.faults.causes[id] = cause{why.err, true}
		t := view.TopicByID(ref.Topic)
		c.logger.Error("a partition's copy is damaged, and will be rebuilt if another copy is sound",
			"namespace", t.Namespace, "topic", t.Name, "partition", ref.Partition, "replica", id, "error", why.err)
	}
}

// damageTo describes this node's copy of a partition, if that is damaged.
func (c *Cluster) damageTo(view *View, ref PartitionRef, p Placement) (Damage, bool) {
	id, _ := p.On(c.node)
	c.faults.mu.Lock()
	why, known := c.faults.causes[id]
	c.faults.mu.Unlock()
	if !known {
		return Damage{}, false
	}
	t := view.TopicByID(ref.Topic)
	d := Damage{TopicName: TopicName{t.Namespace, t.Name}, Partition: ref.Partition, Problem: why.err.Error()}
	if found, ok := errors.AsType[*segment.DamageError](why.err); ok {
		d.File, d.First, d.Resume = found.File, found.Offset, found.Resume
	}
	return d, true
}
