package cluster

import (
	"fmt"
	"slices"

	"caudal/internal/replica"
)

// leap passes over the ids that metadata which is now lost may have given out. A
// producer id given twice would make one producer's events pass for repeats.
const leap = 1 << 30

// expel removes nodes that are lost for good, and starts the groups that have no
// majority without them again.
type expel struct {
	Nodes []int32 `json:"nodes,omitempty"`
	// Keeper holds the most complete metadata. With Forced, it has made itself the
	// only voter, at a version below Version, and the other copies are void.
	Keeper  int32  `json:"keeper"`
	Forced  bool   `json:"forced,omitempty"`
	Version uint64 `json:"version"`
	// Skip is added to the version of each placement. A group that had reached a version
	// of the lost metadata would ignore its plan, and yet seem to have finished every move.
	Skip     uint64    `json:"skip,omitempty"`
	Salvages []salvage `json:"salvages,omitempty"`
}

// salvage names the copy that a group goes on from. Without one, it starts empty.
type salvage struct {
	Group    uint64     `json:"group"`
	Survivor replica.ID `json:"survivor,omitempty"`
}

func (x *expel) plan(v *View) (edit, error) {
	if v.indexOf(x.Keeper) < 0 || slices.Contains(x.Nodes, x.Keeper) {
		return edit{}, fmt.Errorf("%w: %d", ErrUnknownNode, x.Keeper)
	}
	r := v.revise()
	x.dropMembers(&r.header)
	survivors := make(map[uint64]replica.ID, len(x.Salvages))
	for _, s := range x.Salvages {
		survivors[s.Group] = s.Survivor
	}
	alive := func(ids []replica.ID) []replica.ID {
		return slices.DeleteFunc(slices.Clone(ids), func(id replica.ID) bool { return slices.Contains(x.Nodes, id.Node()) })
	}
	for ref, p := range v.placements() {
		replicas, leaving := alive(p.Replicas), alive(p.Leaving)
		if x.Skip > 0 {
			p = p.revised(p.Replicas, p.Leaving)
			p.Version += x.Skip
			r.set(ref, p)
		}
		switch survivor, salvaged := survivors[p.Group]; {
		case slices.Contains(replicas, survivor) || slices.Contains(leaving, survivor):
			p = p.revised([]replica.ID{survivor}, nil)
			p.Sole, p.Founders, p.Before = survivor, nil, p.Wanted()
		case salvaged && survivor == 0, len(replicas)+len(leaving) == 0:
			// The controller spreads these out, which costs little while they are empty.
			p = r.header.newPlacement([]int32{x.Keeper})
		case len(replicas)+len(leaving) == len(p.Replicas)+len(p.Leaving):
			continue
		default:
			if p = p.revised(replicas, leaving); len(p.voters()) == 0 {
				p.Replicas, p.Leaving = leaving, nil
			}
			p.Before = p.Wanted()
		}
		// Unpinned, it returns to its topic's factor.
		p.Pinned = false
		r.set(ref, p)
	}
	return r.edit, nil
}

func (x *expel) dropMembers(h *header) {
	h.Nodes = slices.DeleteFunc(slices.Clone(h.Nodes), func(n Node) bool { return slices.Contains(x.Nodes, n.ID) })
	h.Quorum = quorum{max(h.Quorum.Version+1, x.Version), without(h.Quorum.Voters, x.Nodes)}
	if x.Forced || len(h.Quorum.Voters) == 0 {
		h.Quorum.Voters = []int32{x.Keeper}
	}
	if h.Staying() == 0 {
		h.Nodes[h.indexOf(x.Keeper)].Leaving = false
	}
	if !x.Forced {
		return
	}
	h.NextGroup, h.NextSerial, h.NextProducer = h.NextGroup+leap, h.NextSerial+leap, h.NextProducer+leap
	for i := range h.Nodes {
		if h.Nodes[i].ID != x.Keeper {
			h.renewMetadata(&h.Nodes[i])
		}
	}
}
