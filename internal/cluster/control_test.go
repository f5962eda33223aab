package cluster

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"caudal/internal/replica"
)

func admission(address int, rack string) command {
	return command{Admit: &admit{Description: Description{Address: fmt.Sprint(address), Rack: rack}, Admission: newID()}}
}

// randomControl is a command about nodes or placements, which may well be refused.
func randomControl(t *rapid.T, v *View) command {
	anyNode := rapid.Int32Range(0, v.NextNode)
	node, nodes := anyNode.Draw(t, "node"), rapid.SliceOfNDistinct(rapid.SampledFrom(v.nodeIDs()), 1, len(v.Nodes), rapid.ID).Draw(t, "nodes")
	var refs []PartitionRef
	for ref := range v.placements() {
		refs = append(refs, ref)
	}
	ref := rapid.SampledFrom(refs).Draw(t, "partition")
	p, _ := v.placement(ref)
	some, flag := rapid.SampledFrom(slices.Concat(p.Replicas, p.Leaving)).Draw(t, "replica"), rapid.Bool().Draw(t, "flag")
	var salvages []salvage
	if rapid.Bool().Draw(t, "salvage") {
		salvages = []salvage{{p.Group, rapid.SampledFrom([]replica.ID{some, 0}).Draw(t, "survivor")}}
	}
	return rapid.SampledFrom([]command{
		admission(int(v.NextNode), ""),
		admission(int(v.NextNode), "a"),
		{Steer: &steer{Moves: []move{{ref, p.Replicas, p.Pinned, nodes}}}},
		{ReplaceReplicas: &replaceReplicas{[]fault{{ref, some, flag}}}},
		{Reassign: &reassign{[]Reassignment{{ref, nodes, flag}}}},
		{Reassign: &reassign{[]Reassignment{{PartitionRef: ref}}}},
		{Steer: &steer{Settled: []settlement{{ref, p.Group, p.Version}}}},
		admission(int(node), "b"),
		{RenewMetadata: &renewMetadata{node}},
		{SetVoters: &setVoters{nodes}},
		{Decommission: &Decommission{node, true, flag}},
		{RemoveNode: &removeNode{node}},
		{Expel: &expel{Nodes: nodes[1:], Keeper: nodes[0], Forced: flag, Skip: uint64(oneIf(flag)), Salvages: salvages}},
		{SetFactor: &setFactor{topicKey{DefaultNamespace, ref.Topic}, int16(node)}},
		{Unpin: &unpin{}},
	}).Draw(t, "control")
}

func checkPlacement(t *rapid.T, v *View, p Placement) {
	distinct := func(nodes []int32) bool { return len(setOf(nodes)) == len(nodes) }
	switch {
	case len(p.voters()) == 0:
		t.Fatalf("nobody is to vote in %+v", p)
	case len(without(p.Nodes(), v.nodeIDs())) > 0:
		t.Fatalf("%+v is not only on the members %v", p, v.nodeIDs())
	case !distinct(p.Wanted()) || !distinct(nodesOf(p.Leaving)) || len(without(p.Replicas, p.Leaving)) < len(p.Replicas):
		t.Fatalf("a node has two copies in %+v", p)
	case !p.Moving() && (len(p.Leaving)+len(p.Founders) > 0 || p.Sole != 0):
		t.Fatalf("nothing would settle %+v", p)
	case len(v.Quorum.Voters) == 0 || len(without(v.Quorum.Voters, v.nodeIDs())) > 0 || v.Staying() == 0:
		t.Fatalf("the voters are %v among %+v", v.Quorum.Voters, v.Nodes)
	}
}
