package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// formatVersion is that of commands and snapshots.
const formatVersion = 1

// command is an entry of the metadata log. It has one operation. Whatever is
// random or timed is chosen by the proposer and travels here, so that every
// replay reaches the same state.
type command struct {
	Version int `json:"version"`
	// Generation is the proposer's count of deleted namespaces. See checkGeneration.
	Generation uint64 `json:"generation,omitempty"`
	// Newer makes a node of the first release keep the command for after its upgrade. It could
	// decode one with a setting that it does not know, and would refuse what the others apply.
	Newer bool `json:"newer,omitempty"`
	// Copy marks a change that a pair's secondary makes to be like its primary.
	Copy *copyMark `json:"copy,omitempty"`

	Found         *found         `json:"found,omitempty"`
	Admit         *admit         `json:"admit,omitempty"`
	RenewMetadata *renewMetadata `json:"renew_metadata,omitempty"`
	DescribeNode  *describeNode  `json:"describe_node,omitempty"`
	SetVoters     *setVoters     `json:"set_voters,omitempty"`
	Decommission  *Decommission  `json:"decommission,omitempty"`
	RemoveNode    *removeNode    `json:"remove_node,omitempty"`
	Expel         *expel         `json:"expel,omitempty"`

	Steer           *steer           `json:"steer,omitempty"`
	ReplaceReplicas *replaceReplicas `json:"replace_replicas,omitempty"`
	Reassign        *reassign        `json:"reassign,omitempty"`
	SetFactor       *setFactor       `json:"set_factor,omitempty"`
	Unpin           *unpin           `json:"unpin,omitempty"`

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

	CreateNamespace *createNamespace `json:"create_namespace,omitempty"`
	UpdateNamespace *updateNamespace `json:"update_namespace,omitempty"`
	DeleteNamespace *deleteNamespace `json:"delete_namespace,omitempty"`
	ReleaseName     *releaseName     `json:"release_name,omitempty"`
	SetCertificate  *setCertificate  `json:"set_certificate,omitempty"`
	CreateInternal  *createInternal  `json:"create_internal,omitempty"`
	RevokePublisher *revokePublisher `json:"revoke_publisher,omitempty"`

	PutMirror    *putMirror    `json:"put_mirror,omitempty"`
	DeleteMirror *deleteMirror `json:"delete_mirror,omitempty"`
	AdoptTopic   *adoptTopic   `json:"adopt_topic,omitempty"`

	SetPair *setPair `json:"set_pair,omitempty"`

	CreateACLs       *createACLs       `json:"create_acls,omitempty"`
	DeleteACLs       *deleteACLs       `json:"delete_acls,omitempty"`
	AlterCredentials *alterCredentials `json:"alter_credentials,omitempty"`
	AlterQuota       *alterQuota       `json:"alter_quota,omitempty"`
	Tune             *tune             `json:"tune,omitempty"`
}

// An operation works out what it would change in a view, and changes nothing.
// So one function serves a dry run, the check before proposing, and Apply.
type operation interface {
	plan(v *View) (edit, error)
}

// operation returns the field that is set, or nil.
func (c command) operation() operation {
	for _, field := range reflect.ValueOf(c).Fields() {
		if op, ok := field.Interface().(operation); ok && !field.IsNil() {
			return op
		}
	}
	return nil
}

// plan is the operation's, with the checks that all operations share.
func (c command) plan(v *View) (edit, error) {
	op := c.operation()
	if err := v.checkGeneration(op, c.Generation); err != nil {
		return edit{}, err
	}
	e, err := op.plan(v)
	if err != nil {
		return edit{}, err
	}
	return e, cmp.Or(c.checkPair(v, e), v.checkLimits(e))
}

func (c command) encode() ([]byte, error) {
	versioned := c
	versioned.Version, versioned.Newer = formatVersion, c.isNewerThanFirstRelease()
	return json.Marshal(versioned)
}

func decodeCommand(data []byte) (c command, err error) {
	if err = decode(data, &c, &c.Version); err == nil && c.operation() == nil {
		err = errors.New("the command has no operation")
	}
	return c, err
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
	header       header
	node         *Node    // the one in header that was added or changed
	topics       []*Topic // added or replaced
	removeTopics []*Topic
	rules        []*Rule // added or replaced
	removeRules  []*Rule
	policy       policyEdit
}

func (v *View) apply(e edit) {
	v.header = e.header
	if gone := e.policy.removeNamespace; gone != nil {
		v.dropMirrors(func(m *Mirror) bool { return m.NamespaceID == gone.ID })
	}
	for _, t := range e.topics {
		v.putTopic(t)
	}
	for _, t := range e.removeTopics {
		v.removeTopic(t)
	}
	for _, r := range e.rules {
		v.rules.set(r.path(), r)
	}
	for _, r := range e.removeRules {
		v.rules.remove(r.path())
	}
	v.applyPolicy(e.policy)
}
