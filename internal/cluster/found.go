package cluster

import (
	"errors"
	"time"

	"caudal/internal/replica"
)

// GroupsTopic is the internal topic that holds consumer groups and their offsets.
const GroupsTopic = "groups"

const (
	groupPartitions = 32

	// internalNamespace is no namespace's name, so no client reaches its topics.
	internalNamespace = ""

	metadataGroup = 1
	firstNode     = 1
)

// firstMetadata is the founder's copy of the metadata.
var firstMetadata = replica.NewID(firstNode, 1)

// The owner of an internal topic trims it, and small segments return the space soon.
var internalSettings = []ConfigChange{
	{Name: "retention.ms", Value: "-1"},
	{Name: "segment.bytes", Value: "8388608"},
}

// found starts a cluster of one node. Every cluster starts so, and the others join.
type found struct {
	ClusterID       ID          `json:"cluster_id"`
	Node            Description `json:"node"`
	Time            time.Time   `json:"time"`
	Root            Rule        `json:"root"`
	Operator        Rule        `json:"operator"`
	GroupsID        ID          `json:"groups_id"`
	GroupPartitions int32       `json:"group_partitions"`
}

func newFound(self Description) *found {
	return &found{
		ClusterID: newID(), Node: self, Time: time.Now().UTC(),
		Root:     newRule(DefaultNamespace, "", RootRule, Manage),
		Operator: newRule(OperatorRule.Namespace, "", OperatorRule.Name, Manage),
		GroupsID: newID(), GroupPartitions: groupPartitions,
	}
}

func (f *found) plan(v *View) (edit, error) {
	if v.founded() {
		return edit{}, errors.New("the cluster is already founded")
	}
	first := newView()
	first.header = header{
		ClusterID:  f.ClusterID,
		Nodes:      []Node{{ID: firstNode, Description: f.Node, Metadata: firstMetadata}},
		Quorum:     quorum{1, []int32{firstNode}},
		Namespaces: []string{f.Root.Namespace},
		NextNode:   firstNode + 1,
		NextGroup:  metadataGroup + 1,
		NextSerial: firstMetadata.Serial() + 1,
	}
	groups := &Topic{ID: f.GroupsID, Namespace: internalNamespace, Name: GroupsTopic, Created: f.Time}
	e, err := first.addPartitions(groups, growth{total: f.GroupPartitions, factor: 1})
	e.rules = []*Rule{&f.Root, &f.Operator}
	return e, errors.Join(err, groups.reconfigure(internalSettings))
}
