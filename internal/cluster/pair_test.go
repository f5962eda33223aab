package cluster

import (
	"testing"

	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

func pairing(m *machine, name string, role PairRole) command {
	set := &setPair{pairVersion: m.state.Namespace(name).pairVersion()}
	if role != "" {
		set.Pair = &Pair{Alias: "events.example", Role: role, Term: 1}
	}
	return command{SetPair: set}
}

func TestADrainingSideRefusesWhatALaggingNodeLetPass(t *testing.T) {
	m := foundedMachine(t)
	wantOutcome(t, m, creating(Namespace{Name: "shop", Hosts: []string{"shop.example", "events.example"}}), nil)
	wantOutcome(t, m, topicIn("shop", "orders", 1), nil)
	wantOutcome(t, m, pairing(m, "shop", Secondary), ErrConflict)
	wantOutcome(t, m, pairing(m, "shop", Primary), nil)
	wantOutcome(t, m, creating(Namespace{Name: "other", Hosts: []string{"events.example"}}), ErrExists)
	wantOutcome(t, m, pairing(m, DefaultNamespace, Primary), ErrExists)

	stale, orders := pairing(m, "shop", Primary), m.state.Topic("shop", "orders").key()
	wantOutcome(t, m, pairing(m, "shop", Draining), nil)
	wantOutcome(t, m, stale, ErrConflict)
	m = restored(t, m.Snapshot())
	if !m.state.Topic("shop", "orders").partitionConfig().Frozen {
		t.Error("its partitions take events")
	}
	for _, late := range []command{
		topicIn("shop", "new", 1), {GrowTopic: &growTopic{topicKey: orders, Total: 2}}, {DeleteTopic: &deleteTopic{orders}},
		{PutRule: &putRule{newRule("shop", "", "app", Send)}}, {RevokePublisher: &revokePublisher{orders, "thief", true}},
		updating(m, "shop", func(n *Namespace) { n.Access.KeysOff = true }),
	} {
		wantOutcome(t, m, late, ErrPassive)
	}
	wantOutcome(t, m, topicIn(DefaultNamespace, "new", 1), nil)

	wantOutcome(t, m, pairing(m, "shop", ""), nil)
	if n := m.state.NamespaceAt("events.example"); n == nil || n.Pair != nil || m.state.Topic("shop", "orders").Config.Frozen {
		t.Errorf("after the pair, its alias names %+v", n)
	}
}

func TestASideWithAMirrorOfItsOwnCannotDrain(t *testing.T) {
	m := foundedMachine(t)
	wantOutcome(t, m, pairing(m, DefaultNamespace, Primary), nil)
	drain := pairing(m, DefaultNamespace, Draining)
	own := Mirror{Namespace: DefaultNamespace, NamespaceID: drain.SetPair.ID, Name: "old", State: MirrorRunning}
	wantOutcome(t, m, command{PutMirror: &putMirror{own}}, nil)
	wantOutcome(t, m, drain, ErrConflict)
}

func TestAPrimaryFromABackupIsNotFollowed(t *testing.T) {
	m := foundedMachine(t)
	wantOutcome(t, m, topicIn(DefaultNamespace, "orders", 1), nil)
	wantOutcome(t, m, pairing(m, DefaultNamespace, Primary), nil)
	r, err := BeginRestore(vfs.NewMem(), "data", &storage.Image{State: m.Snapshot()})
	if err != nil {
		t.Fatal(err)
	}
	v := restored(t, r.metadata.State).state
	if role, frozen := v.Namespace(DefaultNamespace).Pair.Role, v.Topic(DefaultNamespace, "orders").Frozen; role != Deposed || !frozen {
		t.Errorf("it is %s, and frozen is %t", role, frozen)
	}
}

func TestACopyThatComesAfterAFailoverIsVoid(t *testing.T) {
	m, public := foundedMachine(t), newID()
	wantOutcome(t, m, pairing(m, DefaultNamespace, Secondary), nil)
	mark := &copyMark{m.state.Namespace(DefaultNamespace).pairVersion(), public}
	create := topicIn(DefaultNamespace, "orders", 1)
	create.Copy = mark
	wantOutcome(t, m, create, nil)
	wantOutcome(t, m, pairing(m, DefaultNamespace, Primary), nil)

	m = restored(t, m.Snapshot())
	orders := m.state.TopicKnownAs(DefaultNamespace, public)
	if orders == nil || orders.ID == public || m.state.TopicKnownAs("other", public) != nil {
		t.Fatalf("the primary's id names %+v", orders)
	}
	wantOutcome(t, m, command{DeleteTopic: &deleteTopic{orders.key()}, Copy: mark}, ErrConflict)
	late := Mirror{Namespace: DefaultNamespace, NamespaceID: mark.ID, Name: "pair", Owner: PairOwner}
	wantOutcome(t, m, command{PutMirror: &putMirror{late}}, ErrConflict)
}
