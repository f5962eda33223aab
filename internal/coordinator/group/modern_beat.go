package group

import (
	"cmp"
	"fmt"
	"time"
)

// Members learn of a change only when they beat. So they are asked to beat briskly
// while they wait for partitions, and for a while after a change, when more are likely.
const (
	briskPeriod    = 10 * time.Second
	briskInterval  = 500 * time.Millisecond
	briskPerMember = time.Millisecond // keeps a large group to 1,000 beats a second
)

// beat serves a member of a modern group. A newcomer without an id gets freshID.
func (m *machine) beat(st *step, id ID, r Beat, freshID string) (BeatResult, error) {
	if err := r.check(id); err != nil {
		return BeatResult{}, err
	}
	if r.Generation == JoinEpoch {
		r.MemberID = cmp.Or(r.MemberID, freshID)
		g, err := m.admitGroup(id)
		if err != nil {
			return BeatResult{}, err
		}
		defer g.noteVacancy(st.Now)
		return g.enter(st, r)
	}
	g, mem, err := m.modernMember(id, r.Identity)
	switch {
	case err != nil:
		return BeatResult{}, err
	case r.Generation > JoinEpoch:
		return g.stay(st, mem, r)
	case r.Generation == PauseEpoch:
		g.release(mem.revoking)
		mem.epoch, mem.lastEpoch, mem.actBy, mem.unsaved = PauseEpoch, PauseEpoch, time.Time{}, true
		g.save(st, mem)
	default:
		g.remove(st, mem, nil)
		g.afterDepartures(st, len(g.members)+1)
	}
	return BeatResult{MemberID: r.MemberID, Epoch: r.Generation}, nil
}

func (m *machine) modernMember(id ID, who Identity) (*group, *member, error) {
	g := m.groups[id]
	switch {
	case g == nil:
		return nil, nil, id.notFound()
	case g.plan == nil:
		return nil, nil, fmt.Errorf("%w: %q is a classic group", ErrNotFound, id.Name)
	}
	mem, err := g.identify(who)
	if err == nil && mem.classic() {
		err = ErrUnknownMember
	}
	return g, mem, err
}

func (g *group) enter(st *step, r Beat) (BeatResult, error) {
	known := g.members[r.MemberID]
	if r.InstanceID != "" {
		if known != nil && known.InstanceID != r.InstanceID {
			return BeatResult{}, fmt.Errorf("%w: the member joined with another instance id", ErrInvalidRequest)
		}
		known = g.instances[r.InstanceID]
	}
	// A classic static member does not say when it stops, so it can always be replaced.
	if known != nil && known.MemberID != r.MemberID && !known.classic() && known.epoch != PauseEpoch {
		return BeatResult{}, fmt.Errorf("%w: member %q has it", ErrInstanceInUse, known.MemberID)
	}
	profile := r.amend(Profile{})
	matches := newMatchList(r.Matches)
	if err := cmp.Or(g.checkRoom(r.Identity, profile, known, false), g.checkMatches(known, matches)); err != nil {
		return BeatResult{}, err
	}
	if g.plan == nil {
		if err := g.upgrade(st); err != nil {
			return BeatResult{}, err
		}
		if known != nil {
			known = g.members[known.MemberID] // the upgrade may have sent it away
		}
	}
	mem := g.seat(st, known, r.Identity, profile)
	g.setMatches(st, mem, matches, r.MetadataVersion)
	return g.answerBeat(st, mem, r), nil
}

func (g *group) stay(st *step, mem *member, r Beat) (BeatResult, error) {
	// The answer that raised its epoch may have been lost.
	missedAnswer := r.Generation == mem.lastEpoch && r.Owned.Given && mem.holdsAll(r.Owned.Value)
	if r.Generation != mem.epoch && !missedAnswer {
		return BeatResult{}, fmt.Errorf("%w: it is in epoch %d, not %d", ErrFencedEpoch, mem.epoch, r.Generation)
	}
	profile := r.amend(mem.Profile)
	if err := g.checkRoom(mem.Identity, profile, mem, false); err != nil {
		return BeatResult{}, err
	}
	if r.Pattern.Given {
		matches := newMatchList(r.Matches)
		if err := g.checkMatches(mem, matches); err != nil {
			return BeatResult{}, err
		}
		g.setMatches(st, mem, matches, r.MetadataVersion)
	}
	g.amend(st, mem, profile)
	return g.answerBeat(st, mem, r), nil
}

func (g *group) answerBeat(st *step, mem *member, r Beat) BeatResult {
	missedAnswer := r.Generation != mem.epoch
	changed := g.advance(st, mem, r.Owned)
	result := BeatResult{MemberID: mem.MemberID, Epoch: mem.epoch, Interval: r.Interval}
	if changed || missedAnswer || r.complete() {
		result.Assignment = Optional[[]Share]{sharesOf(sortedPartitions(mem.assigned)), true}
	}
	if mem.matchedIn != r.MetadataVersion {
		result.StalePattern = mem.Pattern
	}
	if !g.reconciled(mem) || !due(g.storedAt.Add(briskPeriod), st.Now) {
		result.Interval = min(r.Interval, max(briskInterval, time.Duration(len(g.members))*briskPerMember))
	}
	return result
}
