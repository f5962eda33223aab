package capture

import (
	"errors"
	"math/rand/v2"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

const (
	// The pauses after failures double from the shortest to the longest.
	shortestPause = 250 * time.Millisecond
	longestPause  = 16 * time.Second
	// followInterval is how often a follower of a compacted partition asks how far it may compact.
	followInterval = 10 * time.Second
)

// work is what a job is to do.
type work int8

const (
	nothing work = iota
	loading
	sampling
	closingByTime
	closingBySize
	resuming // a window that is not done
)

func (w work) writes() bool { return w >= closingByTime }

// task is this node's copy of a captured partition. The service's mutex guards it.
type task struct {
	topic *cluster.Topic
	index int32
	copy  *partition.Partition // nil until it is open

	leading bool
	epoch   record.Epoch
	state
	// outdated says that the topic has changed since the state was loaded.
	outdated bool
	// job, unless nil, has the state on loan.
	job *job

	// backlogBytes is what lies between the two measured offsets.
	backlogBytes             int64
	measuredFrom, measuredTo record.Offset
	nextMemo, stableMemo     segment.Memo

	notBefore     time.Time
	failures      int  // in a row
	unwritten     bool // one of them was a file's
	lastError     string
	lastErrorTime time.Time
}

// follow takes a newer version of the topic. New settings may be the cure for a failure, or for a write that hangs.
func (t *task) follow(topic *cluster.Topic) {
	if topic.Config.Capture != t.topic.Config.Capture {
		t.abandon()
	}
	// Capture may have been disabled and enabled again between two looks.
	t.topic, t.outdated = topic, t.outdated || topic != t.topic
}

// abandon stops the job, and forgets what it may have made untrue.
func (t *task) abandon() {
	if t.job != nil {
		t.job.cancel()
	}
	if t.copy != nil {
		t.copy.Release(0)
	}
	t.job, t.loaded, t.outdated, t.notBefore = nil, false, false, time.Time{}
}

func (t *task) due(now time.Time) work {
	log, config := t.copy.Status(), &t.topic.Config
	if log.Leading != t.leading || log.Epoch != t.epoch {
		t.abandon()
		t.leading, t.epoch, t.failures = log.Leading, log.Epoch, 0
	}
	if t.outdated && t.job == nil {
		t.abandon()
	}
	if log.Leading {
		t.measure(log)
	}
	switch {
	case t.job != nil || now.Before(t.notBefore):
		return nothing
	case !log.Leading && (!config.Compaction.Enabled || t.loaded && t.Next >= log.End):
		return nothing
	case !t.loaded && log.End == 0 && config.Capture.SkipEmpty:
		return nothing
	case !t.loaded || !log.Leading:
		return loading
	case t.Pending != nil:
		return resuming
	}
	ready := max(t.Next, log.Start) < log.Stable
	switch timeIsUp := now.Sub(t.opened) >= interval(t.topic); {
	case timeIsUp && (ready || !config.Capture.SkipEmpty):
		return closingByTime
	case timeIsUp:
		t.opened = now
	case ready && t.expansion == 0:
		return sampling
	case ready && t.isFull(log):
		return closingBySize
	}
	return nothing
}

func interval(t *cluster.Topic) time.Duration {
	return time.Duration(t.Config.Capture.IntervalSeconds) * time.Second
}

// measure reads a file once for each window. If that fails, so will the window, and say why.
func (t *task) measure(log partition.Status) {
	if from := max(t.Next, log.Start); from != t.measuredFrom || log.End != t.measuredTo {
		t.measuredFrom, t.measuredTo = from, log.End
		t.backlogBytes, _ = t.copy.BytesFrom(from, &t.nextMemo)
	}
}

// isFull leaves out what waits behind an open transaction.
func (t *task) isFull(log partition.Status) bool {
	fills := func(stored int64) bool {
		return float64(stored)*t.expansion >= float64(t.topic.Config.Capture.SizeBytes)
	}
	if full := fills(t.backlogBytes); !full || log.Stable == log.End {
		return full
	}
	unstable, _ := t.copy.BytesFrom(log.Stable, &t.stableMemo)
	return fills(t.backlogBytes - unstable)
}

// settle takes the state back from a job, and reports whether that has failed.
func (t *task) settle(j *job, err error, now time.Time) (failed bool) {
	t.job, t.state = nil, j.state
	if t.loaded {
		t.copy.Release(t.settled())
	}
	switch {
	case err == nil && !t.leading:
		t.failures, t.notBefore = 0, now.Add(followInterval)
	case err == nil && !j.work.writes() && t.unwritten:
		// Only a file shows that the destination works again.
	case err == nil:
		t.failures, t.unwritten = 0, false
	case errors.Is(err, cluster.ErrConflict):
		t.loaded, t.notBefore = false, now.Add(shortestPause)
	default:
		// Partitions that failed together come back spread out.
		pause := min(shortestPause<<min(t.failures, 16), longestPause)
		t.notBefore = now.Add(pause/2 + rand.N(pause/2))
		t.failures, t.lastError, t.lastErrorTime = t.failures+1, err.Error(), now.UTC()
		t.unwritten = t.unwritten || j.work.writes()
		return true
	}
	return false
}
