package cluster

import (
	"cmp"
	"slices"

	"caudal/internal/replica"
)

// mostVoters tolerate two failures. More would only slow every change.
const mostVoters = 5

// quorum says which nodes vote on the metadata. The others follow it.
type quorum struct {
	// Version rises whenever the metadata's group has to change its members.
	Version uint64  `json:"version"`
	Voters  []int32 `json:"voters"` // the preferred leader first
}

func (h *header) metadataPlan() replica.Plan {
	plan := replica.Plan{Version: h.Quorum.Version}
	for _, id := range h.Quorum.Voters {
		voter, _ := h.Member(id)
		plan.Voters = append(plan.Voters, voter.Metadata)
	}
	for _, n := range h.Nodes {
		if !slices.Contains(h.Quorum.Voters, n.ID) {
			plan.Learners = append(plan.Learners, n.Metadata)
		}
	}
	return plan
}

// voterCount is odd: one more voter would be one more node that can fail, and no
// more failures tolerated.
func (h *header) voterCount() int { return min((h.Staying()-1)|1, mostVoters) }

// wantedVoters returns the nodes that should vote. They are the present ones
// unless a full set can be made without adding a node that is down.
func (v *View) wantedVoters(h health) []int32 {
	l := newLayout(v, h)
	present := l.sites(v.Quorum.Voters)
	var voters []*site
	for range v.voterCount() {
		best := slices.MinFunc(without(l, voters), func(a, b *site) int {
			usable := func(s *site) bool { return s.open || slices.Contains(present, s) }
			return cmp.Or(
				trueFirst(!a.leaving, !b.leaving),
				trueFirst(usable(a), usable(b)),
				trueFirst(!a.gone, !b.gone),
				cmp.Compare(rackmates(a, voters), rackmates(b, voters)),
				trueFirst(slices.Contains(present, a), slices.Contains(present, b)),
				trueFirst(a.open, b.open),
			)
		})
		if !best.open && !slices.Contains(present, best) {
			return v.Quorum.Voters
		}
		voters = append(voters, best)
	}
	// Those that stay keep their order, and so the leader its place.
	return idsOf(slices.Concat(without(present, without(present, voters)), without(voters, present)))
}

// setVoters chooses the nodes that vote on the metadata.
type setVoters struct {
	Nodes []int32 `json:"nodes"`
}

func (s *setVoters) plan(v *View) (edit, error) {
	if err := v.checkNodes(s.Nodes, v.Quorum.Voters); err != nil {
		return edit{}, err
	}
	e := edit{header: v.header}
	e.header.Quorum = quorum{v.Quorum.Version + 1, s.Nodes}
	return e, nil
}
