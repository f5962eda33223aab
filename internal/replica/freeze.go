package replica

import (
	"errors"
	"fmt"
	"time"

	"caudal/internal/record"
	"caudal/internal/storage"
	"caudal/internal/storage/segment"
)

// Still is a replica as a Freeze found it. Its exported fields travel between nodes.
type Still struct {
	ID          ID
	Group, Term uint64
	// Serving means that it led, and had applied all that earlier leaders did.
	Serving, Damaged bool
	Image            *storage.Image

	replica  *Replica
	segments *segment.Log
}

// Freeze is a moment at which a host applied nothing, and so answered and showed nothing new.
type Freeze struct {
	Stills []Still

	host         *Host
	thaw, thawed chan struct{}
}

// Freeze stops the host until Thaw, or for at most limit. Every replica keeps its files until Release.
func (h *Host) Freeze(limit time.Duration) (*Freeze, error) {
	f, frozen := &Freeze{host: h, thaw: make(chan struct{}), thawed: make(chan struct{})}, make(chan struct{})
	if !h.post(func() {
		defer close(f.thawed)
		h.each(func(r *Replica) {
			r.log.Pin()
			f.Stills = append(f.Stills, Still{
				ID: r.id, Group: r.group, Term: r.node.BasicStatus().Term, Serving: r.lead != nil && r.lead.serving, Damaged: r.damaged,
				Image: r.log.Image(), replica: r, segments: r.log.Segments(),
			})
		})
		close(frozen)
		select {
		case <-f.thaw:
		case <-time.After(limit):
		}
	}) {
		return nil, ErrClosed
	}
	<-frozen
	return f, nil
}

// Thaw lets the host go on, and reports whether it had waited for that.
func (f *Freeze) Thaw() (held bool) {
	select {
	case f.thaw <- struct{}{}:
		return true
	case <-f.thawed:
		return false
	}
}

// Release thaws the host if need be, and lets retention and compaction go on. It is called once.
func (f *Freeze) Release() {
	f.Thaw()
	f.host.post(func() {
		for _, s := range f.Stills {
			s.replica.log.Unpin()
		}
	})
}

// Read lends the verified batches from the one that holds offset from, up to offset end. That may
// lie past the image, as far as the replica has come since.
func (s Still) Read(from, end record.Offset, take func(record.Batch) error) error {
	for batch, err := range s.segments.ScanCold(from) {
		if errors.As(err, new(*segment.DamageError)) {
			s.replica.ReportDamage(err)
		} else if err != nil && s.segments.Closed() {
			break
		} else if err == nil {
			from, err = batch.NextOffset(), take(batch)
		}
		if err != nil || from >= end {
			return err
		}
	}
	return fmt.Errorf("its copy has been deleted or moved, or is behind, at offset %d", from)
}
