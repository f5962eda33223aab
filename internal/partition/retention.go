package partition

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"caudal/internal/record"
)

const (
	// A partition may hold this fraction more than its retention, which bounds
	// how often its files are looked at and its start is moved.
	retentionSlack = 10
	// Events with old timestamps stay at least this long, unless the retention is
	// shorter, so that a backfill can be read. Kafka's check interval has that effect.
	backfillGrace = 5 * time.Minute
	// A partition that grows slowly is still cut to its size this often.
	sizeCheckInterval = time.Minute
)

// DeleteBefore durably moves the log's start up to offset, and returns the start.
func (p *Partition) DeleteBefore(ctx context.Context, offset record.Offset) (record.Offset, error) {
	status := p.Status()
	if offset < 0 || offset > status.End {
		return status.Start, ErrOutOfRange
	}
	if offset <= status.Start {
		return status.Start, nil
	}
	_, err := p.replica.Command(ctx, command(moveStart, int64(offset)))
	return p.Status().Start, err
}

type retention struct {
	checks
	sweepDue time.Time
	released atomic.Int64 // see Release
}

// checks remembers the last ones, so that one which is not due costs no I/O.
type checks struct {
	config      *Config
	ageDue      time.Time
	sizeDue     time.Time
	sizeChecked record.Offset
	bytes       int64
	// wanted is the start that they have found, which a hold may put off.
	wanted record.Offset
}

// chores returns the commands that the partition's leader should propose now.
func (p *Partition) chores(now time.Time) (commands [][]byte, err error) {
	p.mu.Lock()
	status, hasProducers, lastSweep := p.status, p.producers.any, p.producers.lastSweep
	p.mu.Unlock()
	if !status.Leading {
		return nil, nil
	}
	if hasProducers && p.retention.isSweepDue(now, lastSweep) {
		commands = append(commands, command(sweepProducers, now.UnixMilli()))
	}
	if status.Start == status.End {
		return commands, nil
	}
	if config := p.config.Load(); config != p.retention.config {
		p.retention.checks = checks{config: config}
	}
	byAge, ageErr := p.startByAge(now)
	bySize, sizeErr := p.startBySize(now, status.End)
	p.retention.wanted = max(p.retention.wanted, byAge, bySize)
	if start := min(p.retention.wanted, p.heldFrom()); start > status.Start {
		commands = append(commands, command(moveStart, int64(start)))
	}
	return commands, p.noteDamage(errors.Join(ageErr, sizeErr))
}

func (r *retention) isSweepDue(now time.Time, lastSweep int64) bool {
	if lastSweep > 0 {
		r.sweepDue = time.UnixMilli(lastSweep).Add(sweepInterval)
	} else if r.sweepDue.IsZero() {
		r.sweepDue = now.Add(sweepInterval)
	}
	return !now.Before(r.sweepDue)
}

func (p *Partition) startByAge(now time.Time) (record.Offset, error) {
	r := &p.retention
	if r.config.RetentionMs < 0 || r.config.RetentionMs > maxMs || now.Before(r.ageDue) {
		return 0, nil
	}
	keep := time.Duration(r.config.RetentionMs) * time.Millisecond
	r.ageDue = now.Add(keep / retentionSlack)
	return p.segments.Load().StartAfterAge(now.Add(-keep).UnixMilli(), now.Add(-min(keep, backfillGrace)).UnixMilli())
}

func (p *Partition) startBySize(now time.Time, end record.Offset) (record.Offset, error) {
	r := &p.retention
	if r.config.RetentionBytes < 0 || end == r.sizeChecked {
		return 0, nil
	}
	bytes := p.segments.Load().Bytes()
	// Bytes fall when a segment is deleted, and the growth since then is unknown.
	grownLittle := bytes >= r.bytes && bytes-r.bytes < r.config.RetentionBytes/retentionSlack
	if bytes <= r.config.RetentionBytes || (grownLittle && now.Before(r.sizeDue)) {
		return 0, nil
	}
	r.sizeChecked, r.bytes, r.sizeDue = end, bytes, now.Add(sizeCheckInterval)
	return p.segments.Load().StartKeeping(r.config.RetentionBytes)
}
