package replica

import (
	"slices"

	"caudal/internal/storage"
)

// ID names a replica and its node.
type ID = storage.ReplicaID

// NewID joins a node, from 1 to 65,535, and a serial number.
func NewID(node int32, serial uint64) ID { return storage.NewReplicaID(node, serial) }

// Spec describes a replica.
type Spec struct {
	ID    ID
	Group uint64
	// Founders are the first voters. They matter only when a replica that is among
	// them is created; any other starts empty, and gets an image from its leader. A
	// founder that has lost its data has forgotten its votes, and must not be created again.
	Founders []ID
	Plan     Plan
	// Essential replicas take entries on a nearly full disk, and catch up at full speed.
	Essential bool
}

// Plan is what the metadata wants of a group. The leader works towards it one
// safe step at a time, and removes the members that it does not list. Those must
// stay open until Leadership.Settled has reached Version.
type Plan struct {
	// Version is 1 for the founders, and rises with each change of members. 0 leaves the members alone.
	Version uint64
	// The first of the Voters is the preferred leader.
	Voters, Learners []ID
	// MinInSync matters only above the majority, which every write needs.
	MinInSync int
	// Sole names a survivor that makes itself the only voter, without asking a
	// majority. Every other id in the plan must be new.
	Sole ID
}

// Equal reports whether two plans are the same.
func (p Plan) Equal(q Plan) bool {
	return p.Version == q.Version && p.MinInSync == q.MinInSync && p.Sole == q.Sole &&
		slices.Equal(p.Voters, q.Voters) && slices.Equal(p.Learners, q.Learners)
}

// SetPlan never blocks, so a Machine may call it.
func (r *Replica) SetPlan(plan Plan) {
	r.host.post(func() {
		if r.halted || plan.Version < r.plan.Version || plan.Equal(r.plan) {
			return
		}
		r.plan = plan
		r.recoverAlone()
		if r.lead != nil {
			r.review()
		} else if r.leader == 0 {
			r.seekLeader()
		}
	})
}

func has(ids []uint64, id ID) bool { return slices.Contains(ids, uint64(id)) }

func toIDs(ids []uint64) []ID {
	converted := make([]ID, len(ids))
	for i, id := range ids {
		converted[i] = ID(id)
	}
	return converted
}

func majority(voters int) int { return voters/2 + 1 }
