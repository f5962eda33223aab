package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// formatVersion is that of commands and snapshots.
const formatVersion = 1

// command is an entry of the metadata log. It has one operation. Whatever is
// random or timed is chosen by the proposer and travels here, so that every
// replay reaches the same state.
type command struct {
	Version int `json:"version"`

	Found          *found          `json:"found,omitempty"`
	DescribeNode   *describeNode   `json:"describe_node,omitempty"`
	CreateTopic    *createTopic    `json:"create_topic,omitempty"`
	GrowTopic      *growTopic      `json:"grow_topic,omitempty"`
	AlterTopic     *alterTopic     `json:"alter_topic,omitempty"`
	DeleteTopic    *deleteTopic    `json:"delete_topic,omitempty"`
	PutRule        *putRule        `json:"put_rule,omitempty"`
	RenewKey       *renewKey       `json:"renew_key,omitempty"`
	DeleteRule     *deleteRule     `json:"delete_rule,omitempty"`
	ClaimProducers *claimProducers `json:"claim_producers,omitempty"`

	PutConsumerGroup    *putConsumerGroup    `json:"put_consumer_group,omitempty"`
	DeleteConsumerGroup *deleteConsumerGroup `json:"delete_consumer_group,omitempty"`
}

// An operation works out what it would change in a view, and changes nothing.
// So one function serves a dry run, the check before proposing, and Apply.
type operation interface {
	plan(v *View) (edit, error)
}

func (c command) operation() operation {
	switch {
	case c.Found != nil:
		return c.Found
	case c.DescribeNode != nil:
		return c.DescribeNode
	case c.CreateTopic != nil:
		return c.CreateTopic
	case c.GrowTopic != nil:
		return c.GrowTopic
	case c.AlterTopic != nil:
		return c.AlterTopic
	case c.DeleteTopic != nil:
		return c.DeleteTopic
	case c.PutRule != nil:
		return c.PutRule
	case c.RenewKey != nil:
		return c.RenewKey
	case c.DeleteRule != nil:
		return c.DeleteRule
	case c.ClaimProducers != nil:
		return c.ClaimProducers
	case c.PutConsumerGroup != nil:
		return c.PutConsumerGroup
	case c.DeleteConsumerGroup != nil:
		return c.DeleteConsumerGroup
	}
	return nil
}

func (c command) encode() ([]byte, error) {
	c.Version = formatVersion
	return json.Marshal(c)
}

func decodeCommand(data []byte) (operation, error) {
	var c command
	if err := decode(data, &c, &c.Version); err != nil {
		return nil, err
	}
	op := c.operation()
	if op == nil {
		return nil, errors.New("the command has no operation")
	}
	return op, nil
}

// decode refuses unknown fields, since dropping one would lose what a newer
// Caudal stored.
func decode(data []byte, into any, version *int) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if *version > formatVersion || err == nil && *version != formatVersion {
		return fmt.Errorf("it is in format %d, and this version of Caudal reads format %d", *version, formatVersion)
	}
	return err
}

// edit is the difference between one view and the next.
type edit struct {
	header      header
	topic       *Topic // added or replaced
	removeTopic *Topic
	rule        *Rule // added or replaced
	removeRules []*Rule
}

func (v *View) apply(e edit) {
	v.header = e.header
	if e.topic != nil {
		v.putTopic(e.topic)
	}
	if e.removeTopic != nil {
		v.removeTopic(e.removeTopic)
	}
	if e.rule != nil {
		v.rules.set(e.rule.path(), e.rule)
	}
	for _, r := range e.removeRules {
		v.rules.remove(r.path())
	}
}

// found starts a cluster of one node.
type found struct {
	ClusterID       ID        `json:"cluster_id"`
	Node            int32     `json:"node"`
	Time            time.Time `json:"time"`
	Root            Rule      `json:"root"`
	GroupsID        ID        `json:"groups_id"`
	GroupPartitions int32     `json:"group_partitions"`
}

func (f *found) plan(v *View) (edit, error) {
	if v.founded() {
		return edit{}, errors.New("the cluster is already founded")
	}
	if err := checkPartitionCount(f.GroupPartitions); err != nil {
		return edit{}, err
	}
	e := edit{
		header: header{
			ClusterID:   f.ClusterID,
			Nodes:       []Node{{ID: f.Node}},
			Namespaces:  []string{f.Root.Namespace},
			NextGroup:   metadataGroup + 1,
			NextReplica: metadataReplica + 1,
		},
		rule:  &f.Root,
		topic: &Topic{ID: f.GroupsID, Namespace: internalNamespace, Name: GroupsTopic, Created: f.Time},
	}
	e.topic.Partitions = e.header.place(e.header.spread(f.GroupPartitions, 1))
	return e, e.topic.reconfigure(internalSettings)
}
