package fault

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"caudal/internal/storage/vfs"
	"caudal/test/damage"
	"caudal/test/fault/volatile"
)

// These need the volatile build.
var (
	slowDisk = troubling("slow disk", func(s *site) volatile.Troubles { return volatile.Troubles{SyncDelay: s.upTo(700 * time.Millisecond)} })
	noRoom   = troubling("nearly full disk", func(*site) volatile.Troubles { return volatile.Troubles{NoRoom: true} })
	// A clock that is behind by an hour would refuse the producers' timestamps. The fault's end is a jump the other way.
	clockAhead  = troubling("clock jumps ahead", func(s *site) volatile.Troubles { return volatile.Troubles{ClockAhead: s.upTo(12 * time.Hour)} })
	clockBehind = troubling("clock jumps back", func(s *site) volatile.Troubles { return volatile.Troubles{ClockAhead: -s.upTo(50 * time.Minute)} })

	fullDisk    = troubling("full disk", func(*site) volatile.Troubles { return volatile.Troubles{Full: true} }).untilRestart()
	failingSync = troubling("failing sync", func(*site) volatile.Troubles { return volatile.Troubles{SyncsFail: true} }).untilRestart()
)

func troubling(name string, troubles func(*site) volatile.Troubles) outage {
	return outage{name, func(s *site, a, _, _ int) (func() error, error) {
		dir := s.nodes[a].DataDir
		return func() error { return volatile.Troubles{}.Inflict(dir) }, troubles(s).Inflict(dir)
	}}
}

// untilRestart is for a trouble that stops a node's writes for good. The disk itself soon recovers, which must not tempt it.
func (o outage) untilRestart() outage {
	return outage{o.name, func(s *site, a, b, c int) (func() error, error) {
		stops := func() int { return strings.Count(s.nodes[a].Output(), "writes have stopped") }
		before := stops()
		mend, err := o.begin(s, a, b, c)
		err = errors.Join(err, await(s.ctx, progressPoll, func() error {
			if stops() == before {
				return errors.New("the node has not noticed: " + o.name)
			}
			return nil
		}))
		return func() error { return errors.Join(s.nodes[a].Kill(), s.nodes[a].Restart()) }, errors.Join(err, mend())
	}}
}

// clockAheadAndKill has other nodes take over what one has stamped with times that lie in their future.
var clockAheadAndKill = outage{"kill after a clock jump", func(s *site, a, b, c int) (func() error, error) {
	mend, err := clockAhead.begin(s, a, b, c)
	rest(s.ctx, 500*time.Millisecond)
	return s.nodes[a].Restart, errors.Join(err, s.nodes[a].Kill(), mend())
}}.brief()

// harmedSegment waits until the copy has been replaced, which takes a read of the damage or a scrub.
var harmedSegment = fault{"damage a segment", func(s *site, a, _, _ int) error {
	// Only the orders have such large files, and they are never deleted.
	const large = 256 << 10
	largeSegments := func() []string {
		return filesOfAtLeast(large, filepath.Join(s.nodes[a].DataDir, "logs", "*", "*.seg"))
	}
	err := await(s.ctx, statusPoll, func() error {
		if len(largeSegments()) == 0 {
			return errors.New("no segment is large")
		}
		return nil
	})
	if err = cmp.Or(err, inTurn(s.becomeWhole, s.nodes[a].Stop)); err != nil {
		return err
	}
	files := largeSegments()
	file := files[s.rng.IntN(len(files))]
	// Further on, a file may have bytes that were never committed.
	if err := cmp.Or(s.harm(a, file).At(vfs.OS, file, s.rng.Int64N(large/4), s.rng), s.nodes[a].Restart()); err != nil {
		return err
	}
	return cmp.Or(await(s.ctx, 10*progressPoll, func() error {
		if _, err := os.Stat(filepath.Dir(file)); err == nil {
			return errors.New("the copy has not been replaced: " + file)
		}
		return nil
	}), s.becomeWhole())
}}

var (
	harmedJournal     = harming("damage a journal", "journal/[01]")
	harmedCheckpoint  = harming("damage a checkpoint", "checkpoint")
	harmedCheckpoints = harming("damage a checkpoint and its spare", "checkpoint", "journal/checkpoint")
)

// harming lets the others get on first. A journal that has lost its very end passes
// for a torn one, so its node could help to elect a leader without those events.
func harming(name string, patterns ...string) fault {
	return fault{name, func(s *site, a, _, _ int) error {
		if err := inTurn(s.becomeWhole, s.nodes[a].Kill, func() error { return s.progress(1) }); err != nil {
			return err
		}
		for _, pattern := range patterns {
			// An earlier fault may have removed it, and no checkpoint have come since.
			if files := filesOfAtLeast(1, filepath.Join(s.nodes[a].DataDir, pattern)); len(files) > 0 {
				file := files[s.rng.IntN(len(files))]
				if err := s.harm(a, file).Anywhere(vfs.OS, file, s.rng); err != nil {
					return err
				}
			}
		}
		return inTurn(s.nodes[a].Restart, s.becomeWhole)
	}}
}

// harm picks one, and lets the node speak of damage from now on.
func (s *site) harm(node int, file string) damage.Harm {
	h := damage.Harms[s.rng.IntN(len(damage.Harms))]
	s.t.Log(h, file)
	s.effects["files damaged"]++
	s.harmed = append(s.harmed, s.nodes[node])
	return h
}

func filesOfAtLeast(size int64, pattern string) []string {
	names, _ := filepath.Glob(pattern) // The patterns are well formed.
	return slices.DeleteFunc(names, func(name string) bool {
		info, err := os.Stat(name)
		return err != nil || info.Size() < size
	})
}
