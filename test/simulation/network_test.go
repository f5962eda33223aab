package simulation

import (
	"time"

	"caudal/internal/memory"
)

// link is one direction between two nodes.
type link struct {
	cut bool
	// Until jumbledUntil, frames are dropped and overtake one another.
	jumbledUntil time.Time
	// lastArrival keeps frames in order otherwise.
	lastArrival time.Time
	// broken means that frames were lost, as they are with a connection.
	broken bool

	// up and peerBoot are what the sender's host has been told.
	up       bool
	peerBoot int
}

const longestJumble = 300 * time.Millisecond

// Send implements replica.Network.
func (n *node) Send(to int32, frame []byte) {
	w, l, peer := n.w, &n.links[to], n.w.node(to)
	w.frames++
	jumbled := w.now.Before(l.jumbledUntil)
	if l.cut || peer.host == nil || peer.boot != l.peerBoot || (jumbled && w.rng.IntN(5) == 0) {
		l.broken = true
		return
	}
	arrival := w.now.Add(w.upTo(2 * time.Millisecond))
	if jumbled {
		l.broken, arrival = true, w.now.Add(w.upTo(longestJumble))
	} else if arrival.Before(l.lastArrival) {
		arrival = l.lastArrival
	}
	if arrival.Before(peer.pausedUntil) {
		arrival = peer.pausedUntil.Add(time.Microsecond)
	}
	if arrival.After(l.lastArrival) {
		l.lastArrival = arrival
	}
	peer.later(arrival.Sub(w.now), func() {
		if err := peer.host.Receive(n.id, frame); !peer.syncsFail {
			w.must(err)
		}
		memory.Put(frame)
	})
}

// Backlog implements replica.Network.
func (n *node) Backlog(int32) int { return 0 }

// detectFailures plays the heartbeats: each node learns the truth late, and at its own time.
func (w *world) detectFailures() {
	for _, n := range w.nodes {
		for _, peer := range w.nodes {
			if n == peer || n.host == nil || n.paused() {
				continue
			}
			l := &n.links[peer.id]
			reachable := peer.host != nil && !peer.paused() && !l.cut && !peer.links[n.id].cut
			switch {
			case l.up && (peer.host == nil || peer.boot != l.peerBoot) && w.rng.IntN(2) == 0, l.up && !reachable && w.rng.IntN(10) == 0:
				n.suspect(peer)
			case reachable && (!l.up || (l.broken && l.peerBoot == peer.boot && w.now.After(l.jumbledUntil))) && w.rng.IntN(2) == 0:
				l.up, l.broken, l.peerBoot = true, false, peer.boot
				n.host.PeerUp(peer.id)
				n.turn(n.host.Turn)
			}
		}
	}
}

func (n *node) suspect(peer *node) {
	n.w.note("node %d finds node %d down", n.id, peer.id)
	n.links[peer.id].up = false
	n.host.PeerDown(peer.id)
	n.turn(n.host.Turn)
}

func (w *world) isolate(n *node) {
	w.note("node %d is cut off", n.id)
	for _, peer := range w.nodes {
		n.links[peer.id].cut, peer.links[n.id].cut = true, true
	}
}

func (w *world) mend() {
	w.note("the network is whole")
	for _, n := range w.nodes {
		for i := range n.links {
			n.links[i].cut = false
		}
	}
}
