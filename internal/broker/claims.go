package broker

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// claimGrace is how long a claim that was taken waits to be held.
const claimGrace = 5 * time.Second

// claimStep travels between nodes.
type claimStep int8

const (
	takeClaim claimStep = iota
	holdClaim
	releaseClaim
)

type claimCall struct {
	Step  claimStep
	Group string
	Rank  rank
}

// claimReply has the caller's rank or, if that is outranked, the owner's.
type claimReply struct {
	Outranked bool
	Rank      rank
}

// rank names a claim and orders it among others.
type rank struct {
	Owner bool
	Level int64
	// Epoch and Serial come from the leader that took the claim, and rise with time.
	Epoch  record.Epoch
	Serial uint64
}

func (a rank) beats(b rank) bool {
	return a.Owner && (!b.Owner || cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Serial, b.Serial)) > 0)
}

// claims are those on the partitions that this node leads.
type claims struct {
	cluster *cluster.Cluster

	mu     sync.Mutex
	serial uint64
	// Each place has one owner, or any number of other readers.
	places map[claimPlace]map[rank]*claimant
}

type claimPlace struct {
	topic cluster.ID
	index int32
	group string
}

type claimant struct {
	outranked chan rank
	holds     int
}

func newClaims(c *cluster.Cluster) *claims {
	return &claims{cluster: c, places: map[claimPlace]map[rank]*claimant{}}
}

func (cs *claims) serve(ctx context.Context, p peer.Led, call claimCall) (claimReply, error) {
	place, epoch := claimPlace{p.Topic.ID, p.Index, call.Group}, p.Status().Epoch
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return claimReply{}, err // A reader that has left must not end others.
	}
	switch call.Step {
	case releaseClaim:
		cs.remove(place, call.Rank)
		return claimReply{}, nil
	case takeClaim:
		if err := cs.checkRoom(p.Topic, place, call.Rank); err != nil {
			return claimReply{}, err
		}
		cs.serial++
		call.Rank.Epoch, call.Rank.Serial = epoch, cs.serial
	}
	me, owner := cs.admit(place, call.Rank)
	if me == nil {
		return claimReply{true, owner}, nil
	}
	leaveUnlessHeld := func() {
		if me.holds == 0 {
			cs.remove(place, call.Rank)
		}
	}
	if call.Step == takeClaim {
		time.AfterFunc(claimGrace, func() {
			cs.mu.Lock()
			defer cs.mu.Unlock()
			if cs.places[place][call.Rank] == me {
				leaveUnlessHeld()
			}
		})
		return claimReply{Rank: call.Rank}, nil
	}
	me.holds++
	cs.mu.Unlock()
	reply, err := cs.await(ctx, p, epoch, me)
	cs.mu.Lock()
	me.holds--
	leaveUnlessHeld()
	return reply, err
}

// checkRoom applies the SKU's limit on readers without an owner level.
func (cs *claims) checkRoom(t *cluster.Topic, place claimPlace, r rank) error {
	n := cs.cluster.View().Namespace(t.Namespace)
	if most := n.Limits().SharedReaders; !r.Owner && most > 0 && len(cs.places[place]) >= most {
		return fmt.Errorf("%w: the %s SKU allows %d readers without an owner level on a partition in one consumer group", cluster.ErrLimit, n.SKU, most)
	}
	return nil
}

// admit returns the claimant of that rank, or else the owner that keeps it out.
func (cs *claims) admit(place claimPlace, r rank) (me *claimant, owner rank) {
	if me := cs.places[place][r]; me != nil {
		return me, rank{}
	}
	for other, claimant := range cs.places[place] {
		if other.beats(r) {
			return nil, other
		}
		if !r.Owner {
			break // The others are no owners either.
		}
		claimant.outranked <- r
		delete(cs.places[place], other)
	}
	if cs.places[place] == nil {
		cs.places[place] = map[rank]*claimant{}
	}
	me = &claimant{outranked: make(chan rank, 1)}
	cs.places[place][r] = me
	return me, rank{}
}

func (cs *claims) remove(place claimPlace, r rank) {
	if delete(cs.places[place], r); len(cs.places[place]) == 0 {
		delete(cs.places, place)
	}
}

// await ends with this node's leadership, so that the reader turns to the next leader.
func (cs *claims) await(ctx context.Context, p peer.Led, epoch record.Epoch, me *claimant) (claimReply, error) {
	changed := make(chan struct{}, 1)
	cs.cluster.Watch(changed)
	defer cs.cluster.Unwatch(changed)
	for {
		if status := p.Status(); !status.Leading || status.Epoch != epoch {
			return claimReply{}, replica.ErrNotLeader
		}
		select {
		case owner := <-me.outranked:
			return claimReply{true, owner}, nil
		case <-changed:
		case <-ctx.Done():
			return claimReply{}, ctx.Err()
		}
	}
}
