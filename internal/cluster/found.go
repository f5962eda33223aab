package cluster

import (
	"errors"
	"time"

	"caudal/internal/replica"
)

// The internal topics hold consumer groups with their offsets, and transactions.
const (
	GroupsTopic       = "groups"
	TransactionsTopic = "transactions"
)

const (
	groupPartitions       = 32
	transactionPartitions = 16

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

	TransactionsID        ID    `json:"transactions_id"`
	TransactionPartitions int32 `json:"transaction_partitions"`
}

func newFound(self Description) *found {
	return &found{
		ClusterID: newID(), Node: self, Time: time.Now().UTC(),
		Root:     newRule(DefaultNamespace, "", RootRule, Manage),
		Operator: newRule(OperatorRule.Namespace, "", OperatorRule.Name, Manage),
		GroupsID: newID(), GroupPartitions: groupPartitions,
		TransactionsID: newID(), TransactionPartitions: transactionPartitions,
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
	var topics []*Topic
	add := func(id ID, name string, partitions int32) error {
		t := &Topic{ID: id, Namespace: internalNamespace, Name: name, Created: f.Time}
		e, err := first.addPartitions(t, growth{total: partitions, factor: 1})
		first.header, topics = e.header, append(topics, t)
		return errors.Join(err, t.reconfigure(internalSettings))
	}
	err := errors.Join(add(f.GroupsID, GroupsTopic, f.GroupPartitions), add(f.TransactionsID, TransactionsTopic, f.TransactionPartitions))
	return edit{
		header: first.header, topics: topics, rules: []*Rule{&f.Root, &f.Operator},
		policy: policyEdit{namespace: firstNamespace(f.ClusterID, f.Time)},
	}, err
}
