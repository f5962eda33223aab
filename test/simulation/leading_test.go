package simulation

import (
	"errors"
	"slices"
	"testing"
	"time"

	"caudal/internal/partition"
	"caudal/internal/replica"
)

// threeCopies returns a group at rest, which node 1 leads.
func threeCopies(t *testing.T, minInSync int, options ...func(*world)) (*world, *group) {
	w := newWorld(t, 1, 4, options...)
	g := w.addGroup(minInSync, 1, 2, 3)
	w.awaitRest()
	return w, g
}

// depose lets the others replace node 1, which is paused and so does not notice.
func depose(w *world, g *group) {
	w.node(1).pausedUntil = w.now.Add(20 * time.Second)
	w.isolate(w.node(1))
	w.await("another leader", 20*time.Second, func() bool { return g.leader().node.id != 1 })
}

func (n *node) awaitResume() {
	for n.paused() {
		n.w.step()
	}
}

func expect(w *world, o *outcome, want error) {
	w.t.Helper()
	if w.finish(o); !errors.Is(o.err, want) {
		w.fail("got offset %d, %v; want %v", o.offset, o.err, want)
	}
}

func TestAFollowerProposesNothing(t *testing.T) {
	w, g := threeCopies(t, 1)
	o := g.on(2).send(1, 0, 10)
	if expect(w, o, replica.ErrNotLeader); errors.Is(o.err, replica.ErrLeadershipLost) {
		t.Errorf("the outcome is not certain: %v", o.err)
	}
	if offset := g.write(2, 0, 10); offset != 0 {
		t.Errorf("the first event has offset %d", offset)
	}
}

func TestAWaiterIsNotReleasedByAnotherLeadersEntry(t *testing.T) {
	w, g := threeCopies(t, 1)
	// Node 1 still hears the others, so it learns of their entries before it notices the cut.
	old := w.node(1)
	old.links[2].cut, old.links[3].cut = true, true
	first, second := g.on(1).send(1, 0, 10), g.on(1).send(1, 1, 10)
	w.node(2).suspect(old)
	w.node(3).suspect(old)
	w.await("another leader", 20*time.Second, func() bool { return g.leader() != nil && g.leader().node != old })
	g.write(2, 0, 10)
	w.mend()
	expect(w, first, replica.ErrLeadershipLost)
	expect(w, second, replica.ErrLeadershipLost)

	// Back in the lead, it must have forgotten the sequences that it had proposed.
	w.awaitRest()
	expect(w, g.on(1).send(1, 1, 10), partition.ErrUnknownProducer)
	if offset := g.write(1, 0, 10); offset != 1 {
		t.Errorf("the repeated batch has offset %d", offset)
	}
	w.awaitRest()
	g.checkWhole()
}

func TestANewLeaderKnowsTheBatchesThatItInherits(t *testing.T) {
	w, g := threeCopies(t, 1)
	// The followers store the batch, and the leader never hears that they did.
	w.node(2).links[1].cut, w.node(3).links[1].cut = true, true
	g.on(1).send(1, 0, 10)
	w.run(50 * time.Millisecond)
	if g.end != 0 {
		t.Fatal("a reader has seen a batch that is not committed")
	}
	w.node(1).kill()
	// A retry that comes while the new leader is being elected waits for its first entry.
	var retries []*outcome
	for !slices.ContainsFunc(retries, func(o *outcome) bool { return o.done && o.err == nil }) {
		retries = append(retries, g.on(2).send(1, 0, 10))
		w.run(500 * time.Microsecond)
	}
	w.run(time.Second)
	if end := g.on(2).Status().End; end != 1 {
		t.Errorf("the log has %d events", end)
	}
}

func TestADuplicateIsAnsweredWhenTheOriginalCommits(t *testing.T) {
	w, g := threeCopies(t, 1)
	for _, follower := range w.nodes[1:3] {
		follower.pausedUntil = w.now.Add(100 * time.Millisecond)
	}
	original, duplicate := g.on(1).send(1, 0, 10), g.on(1).send(1, 0, 10)
	if w.run(90 * time.Millisecond); original.done || duplicate.done {
		t.Fatal("there is an answer, and only the leader has the batch")
	}
	expect(w, original, nil)
	expect(w, duplicate, nil)
}

func TestADeposedLeaderPassesNoSync(t *testing.T) {
	w, g := threeCopies(t, 1)
	expect(w, g.on(1).sync(), nil)
	depose(w, g)
	g.write(1, 0, 10)
	w.node(1).awaitResume()
	if !g.on(1).Status().Leading {
		t.Fatal("the old leader has noticed already")
	}
	expect(w, g.on(1).sync(), replica.ErrNoLeader)
	expect(w, g.on(3).sync(), nil)
}

func TestADeposedLeaderRefusesNoSequence(t *testing.T) {
	w, g := threeCopies(t, 1)
	g.write(1, 0, 10)
	depose(w, g)
	g.write(1, 1, 10)
	w.node(1).awaitResume()
	expect(w, g.on(1).send(1, 2, 10), replica.ErrNotLeader)
	expect(w, g.leader().send(1, 3, 10), partition.ErrOutOfOrderSequence)
}

func TestSyncsShareARequest(t *testing.T) {
	w, g := threeCopies(t, 1)
	before, left := w.frames, 1000
	for range left {
		g.on(1).Replica().SyncThen(func(error) { left-- })
		w.node(1).turn(w.node(1).host.Turn)
	}
	if w.await("the answers", time.Second, func() bool { return left == 0 }); w.frames-before > 12 {
		t.Errorf("1,000 syncs took %d frames", w.frames-before)
	}
}

func TestOnlyALeaderThatServesIsAnnounced(t *testing.T) {
	w, g := threeCopies(t, 1)
	bystander := w.node(4)
	known := bystander.host.Leadership(g.id)
	w.node(1).kill()
	// Node 2 wins the vote, and its first entry reaches nobody.
	w.await("a vote", 5*time.Second, func() bool {
		for range 1000 {
			if w.step(); len(g.on(2).Replica().Report().Followers) > 0 {
				return true
			}
		}
		return false
	})
	w.node(3).kill()
	w.run(5 * time.Second)
	if now := bystander.host.Leadership(g.id); now.Term != known.Term || now.Leader != 0 {
		t.Errorf("%+v has become %+v", known, now)
	}
}

func TestANodeThatWasAwayLearnsEveryLeader(t *testing.T) {
	w, g := threeCopies(t, 1)
	bystander := w.node(4)
	w.isolate(bystander)
	depose(w, g)
	w.run(5 * time.Second)
	// It now hears both the leader and the one that believes itself to be.
	for _, peer := range w.nodes {
		bystander.links[peer.id].cut, peer.links[bystander.id].cut = false, false
	}
	w.await("it knows the leader", 5*time.Second, func() bool { return bystander.host.Leadership(g.id).Leader == g.leader().id })
	old := w.node(1)
	old.awaitResume()
	bystander.links[1].up, bystander.links[1].peerBoot, old.links[4].up = true, old.boot, true
	bystander.host.PeerUp(1)
	bystander.turn(bystander.host.Turn)
	old.host.PeerUp(4)
	old.turn(old.host.Turn)
	if w.run(20 * time.Millisecond); bystander.host.Leadership(g.id).Leader != g.leader().id {
		t.Errorf("a lower term has won: %+v", bystander.host.Leadership(g.id))
	}
}

func TestAHandOverLeavesNoOutcomeUnknown(t *testing.T) {
	w, g := threeCopies(t, 2)
	p := g.produce(1, time.Millisecond)
	for _, n := range w.nodes[:3] {
		w.run(300 * time.Millisecond)
		n.drain()
		if took := w.await("another leader", 5*time.Second, func() bool {
			return g.leader() != nil && g.leader().node != n
		}); took > 100*time.Millisecond {
			t.Errorf("node %d took %s to hand over", n.id, took)
		}
		n.kill()
		n.start()
		w.await("it is in sync again", 20*time.Second, func() bool { return len(n.host.Leadership(g.id).InSync) == 3 })
	}
	if p.finish(); p.unknown > 0 || p.acked < 100 {
		t.Errorf("%d outcomes were unknown, and %d batches acknowledged", p.unknown, p.acked)
	}
}
