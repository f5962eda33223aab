package access

import "caudal/internal/cluster"

// Operation is something that needs a right or an ACL.
type Operation uint8

// The operations on a topic, whose name is the resource.
const (
	Produce Operation = iota
	Consume
	DescribeTopic
	CreateTopic
	AlterTopic
	DeleteTopic
	DeleteRecords
	DescribeTopicSettings
	AlterTopicSettings
	DescribePlacement // its copies' sizes and moves
	AlterPlacement
	AbortTransaction // by an operator
	ManageRules      // or, with "", the namespace's

	// On a group.
	UseGroup
	DescribeGroup
	ListGroup
	DeleteGroup
	DescribeGroupSettings
	AlterGroupSettings

	// On a transactional id.
	UseTransaction
	DescribeTransaction

	// On the namespace. They take no resource.
	NewProducer
	DescribeCluster
	DescribeClusterSettings
	AlterClusterSettings // and quotas
	DescribeQuotas
	DescribeUsers // and ACLs
	ManageUsers   // likewise
	AlterNamespace
	ReadAudit
	ReadMetrics
	ReadSchemas
	WriteSchemas  // register them
	ManageSchemas // delete them, and set modes and compatibility
	ReadConnectors
	ManageConnectors

	// Operations is their number.
	Operations
)

// reach says what an operation asks of a principal that is confined to a topic.
type reach uint8

const (
	itsTopic       reach = iota // the resource must be that topic
	anyScope                    // nothing: using the topic needs the operation
	wholeNamespace              // it is refused
)

// A requirement says what an operation asks of a rule, and what Kafka asks of the ACLs.
type requirement struct {
	oneOf Right
	reach reach

	action      cluster.Action
	kind        cluster.ResourceKind
	orOnCluster cluster.Action // unless 0, this will do as well
}

const (
	onTopic       = cluster.TopicResource
	onGroup       = cluster.GroupResource
	onCluster     = cluster.ClusterResource
	onTransaction = cluster.TransactionResource
)

var requirements = [Operations]requirement{
	Produce:               {Send, itsTopic, cluster.ACLWrite, onTopic, 0},
	Consume:               {Listen, itsTopic, cluster.ACLRead, onTopic, 0},
	DescribeTopic:         {anyRight, itsTopic, cluster.ACLDescribe, onTopic, 0},
	CreateTopic:           {Manage, itsTopic, cluster.ACLCreate, onTopic, cluster.ACLCreate},
	AlterTopic:            {Manage, itsTopic, cluster.ACLAlter, onTopic, 0},
	DeleteTopic:           {Manage, itsTopic, cluster.ACLDelete, onTopic, cluster.ACLDelete},
	DeleteRecords:         {Manage, itsTopic, cluster.ACLDelete, onTopic, 0},
	DescribeTopicSettings: {anyRight, itsTopic, cluster.ACLDescribeConfigs, onTopic, 0},
	AlterTopicSettings:    {Manage, itsTopic, cluster.ACLAlterConfigs, onTopic, 0},
	DescribePlacement:     {anyRight, itsTopic, cluster.ACLDescribe, onCluster, 0},
	AlterPlacement:        {Manage, itsTopic, cluster.ACLAlter, onCluster, 0},
	AbortTransaction:      {Manage, itsTopic, cluster.ACLAlter, onCluster, cluster.ACLClusterAction},
	ManageRules:           {Manage, itsTopic, 0, onCluster, 0},

	UseGroup:              {Listen, anyScope, cluster.ACLRead, onGroup, 0},
	DescribeGroup:         {Listen, anyScope, cluster.ACLDescribe, onGroup, 0},
	ListGroup:             {Listen, anyScope, cluster.ACLDescribe, onGroup, cluster.ACLDescribe},
	DeleteGroup:           {Manage, wholeNamespace, cluster.ACLDelete, onGroup, 0},
	DescribeGroupSettings: {Listen, anyScope, cluster.ACLDescribeConfigs, onGroup, 0},
	AlterGroupSettings:    {Manage, wholeNamespace, cluster.ACLAlterConfigs, onGroup, 0},

	UseTransaction:      {Send, anyScope, cluster.ACLWrite, onTransaction, 0},
	DescribeTransaction: {anyRight, anyScope, cluster.ACLDescribe, onTransaction, 0},

	NewProducer:             {Send, anyScope, cluster.ACLIdempotentWrite, onCluster, 0}, // or Write on some topic
	DescribeCluster:         {anyRight, anyScope, cluster.ACLDescribe, onCluster, 0},
	DescribeClusterSettings: {anyRight, anyScope, cluster.ACLDescribeConfigs, onCluster, 0},
	AlterClusterSettings:    {Manage, wholeNamespace, cluster.ACLAlterConfigs, onCluster, 0},
	DescribeQuotas:          {Manage, wholeNamespace, cluster.ACLDescribeConfigs, onCluster, 0},
	DescribeUsers:           {Manage, wholeNamespace, cluster.ACLDescribe, onCluster, 0},
	ManageUsers:             {Manage, wholeNamespace, cluster.ACLAlter, onCluster, 0},

	AlterNamespace: {Manage, wholeNamespace, cluster.ACLAlterConfigs, onCluster, 0},
	ReadAudit:      {Manage, wholeNamespace, cluster.ACLAlter, onCluster, 0},
	ReadMetrics:    {Listen, wholeNamespace, cluster.ACLDescribe, onCluster, 0},
	ReadSchemas:    {anyRight, anyScope, cluster.ACLDescribe, onCluster, 0},
	WriteSchemas:   {Send, wholeNamespace, cluster.ACLCreate, onCluster, 0},
	ManageSchemas:  {Manage, wholeNamespace, cluster.ACLAlterConfigs, onCluster, 0},

	ReadConnectors:   {Manage, wholeNamespace, cluster.ACLDescribeConfigs, onCluster, 0},
	ManageConnectors: {Manage, wholeNamespace, cluster.ACLAlterConfigs, onCluster, 0},
}

// within reports whether the operation is open to a principal that is confined to a topic, or to none.
func (r *requirement) within(topic, resource string) bool {
	return topic == "" || r.reach == anyScope || r.reach == itsTopic && resource == topic
}

func (r *requirement) denial() error {
	switch r.kind {
	case onTopic:
		return ErrTopicDenied
	case onGroup:
		return ErrGroupDenied
	case onTransaction:
		return ErrTransactionDenied
	}
	return ErrClusterDenied
}

// reported lists the operations that stand for the actions of which Kafka tells a client.
var reported = map[cluster.ResourceKind]map[cluster.Action]Operation{
	onTopic: {
		cluster.ACLRead: Consume, cluster.ACLWrite: Produce, cluster.ACLCreate: CreateTopic, cluster.ACLDelete: DeleteTopic,
		cluster.ACLAlter: AlterTopic, cluster.ACLDescribe: DescribeTopic,
		cluster.ACLDescribeConfigs: DescribeTopicSettings, cluster.ACLAlterConfigs: AlterTopicSettings,
	},
	onGroup: {
		cluster.ACLRead: UseGroup, cluster.ACLDelete: DeleteGroup, cluster.ACLDescribe: DescribeGroup,
		cluster.ACLDescribeConfigs: DescribeGroupSettings, cluster.ACLAlterConfigs: AlterGroupSettings,
	},
	onCluster: {
		cluster.ACLCreate: CreateTopic, cluster.ACLAlter: AlterPlacement, cluster.ACLDescribe: DescribeCluster,
		cluster.ACLClusterAction: AbortTransaction, cluster.ACLIdempotentWrite: NewProducer,
		cluster.ACLDescribeConfigs: DescribeClusterSettings, cluster.ACLAlterConfigs: AlterClusterSettings,
	},
}

// Permitted returns the actions that p may do on a topic, on a group or, with "", on
// the cluster (KIP-430). As in Kafka, it is empty if p may not describe the resource.
func Permitted(view *cluster.View, p *Principal, kind cluster.ResourceKind, name string) (actions cluster.Actions) {
	if !Allows(view, p, reported[kind][cluster.ACLDescribe], name) {
		return 0
	}
	verdict := p.verdict(view, kind, name)
	for action, op := range reported[kind] {
		if p.user != nil && verdict.Permits(action) || p.user == nil && Allows(view, p, op, name) {
			actions |= 1 << action
		}
	}
	return actions
}
