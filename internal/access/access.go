// Package access decides who a client is and what it may do.
//
// A credential is a connection string or a shared access signature (SAS token),
// in the forms of Azure Event Hubs. Authority turns one into a Principal, and
// Check is the one place where rights are compared. No error quotes a secret.
package access

import (
	"errors"
	"fmt"
	"time"

	"caudal/internal/cluster"
)

// Right is a set of rights.
type Right = cluster.Right

// The rights. Manage includes the other two.
const (
	Send   = cluster.Send
	Listen = cluster.Listen
	Manage = cluster.Manage

	anyRight = Send | Listen | Manage
)

var (
	// ErrBadCredential marks a credential that is missing, malformed, wrong or expired.
	ErrBadCredential = errors.New("authentication failed")

	// ErrDenied marks an operation that a principal may not do. Each such error is
	// also one of the kinds below.
	ErrDenied = errors.New("access denied")
	// ErrTopicDenied is ErrDenied for an operation on a topic.
	ErrTopicDenied = fmt.Errorf("%w to the topic", ErrDenied)
	// ErrGroupDenied is ErrDenied for an operation on a consumer group.
	ErrGroupDenied = fmt.Errorf("%w to the group", ErrDenied)
	// ErrTransactionDenied is ErrDenied for an operation on a transactional id.
	ErrTransactionDenied = fmt.Errorf("%w to the transactional id", ErrDenied)
	// ErrClusterDenied is ErrDenied for any other operation.
	ErrClusterDenied = fmt.Errorf("%w to the namespace", ErrDenied)
)

// Principal is an authenticated client. The zero value may do nothing.
type Principal struct {
	Namespace string
	Name      string    // of its rule, or AnonymousName
	Topic     string    // unless empty, the only topic that it may touch
	Expires   time.Time // zero unless it showed a token

	rule *cluster.Rule // as it was at login
	dev  bool          // admitted by --dev
}

// Operation is something that needs a right.
type Operation uint8

// The operations. The resource of the first six is a topic's name, that of the
// group operations a group's, and that of ManageRules a topic's name or "" for
// the namespace.
const (
	Produce Operation = iota
	Consume
	DescribeTopic
	CreateTopic
	AlterTopic
	DeleteTopic // or some of its events
	UseGroup
	DescribeGroup
	DeleteGroup
	DescribeCluster
	NewProducer
	ManageRules
	UseTransaction      // the resource is a transactional id
	DescribeTransaction // likewise
	AbortTransaction    // by an operator; the resource is a topic's name
)

// reach says what an operation asks of a principal that is confined to a topic.
type reach uint8

const (
	itsTopic       reach = iota // the resource must be that topic
	anyScope                    // nothing: using the topic needs the operation
	wholeNamespace              // it is refused
)

var requirements = [...]struct {
	oneOf  Right
	reach  reach
	denied error
}{
	Produce:         {Send, itsTopic, ErrTopicDenied},
	Consume:         {Listen, itsTopic, ErrTopicDenied},
	DescribeTopic:   {anyRight, itsTopic, ErrTopicDenied},
	CreateTopic:     {Manage, itsTopic, ErrTopicDenied},
	AlterTopic:      {Manage, itsTopic, ErrTopicDenied},
	DeleteTopic:     {Manage, itsTopic, ErrTopicDenied},
	UseGroup:        {Listen, anyScope, ErrGroupDenied},
	DescribeGroup:   {Listen, anyScope, ErrGroupDenied},
	DeleteGroup:     {Manage, wholeNamespace, ErrGroupDenied},
	DescribeCluster: {anyRight, anyScope, ErrClusterDenied},
	NewProducer:     {Send, anyScope, ErrClusterDenied},
	ManageRules:     {Manage, itsTopic, ErrClusterDenied},

	UseTransaction:      {Send, anyScope, ErrTransactionDenied},
	DescribeTransaction: {anyRight, anyScope, ErrTransactionDenied},
	AbortTransaction:    {Manage, itsTopic, ErrClusterDenied},
}

// Check reports a kind of ErrDenied unless p may do op on the resource. It goes
// by the rule as it is in view, so deleting a rule or taking a right from it
// reaches open connections at once. Renewing a key does not, as in Azure.
func Check(view *cluster.View, p *Principal, op Operation, resource string) error {
	need := &requirements[op]
	rights := p.rights(view)
	switch {
	case rights == 0:
		return fmt.Errorf("%w: the credential has expired, or its rule is gone", need.denied)
	case p.dev && op == ManageRules:
		// Keys outlive --dev, so whoever can reach such a node must not learn them.
		return fmt.Errorf("%w: access rules need a real key, even with --dev", need.denied)
	case rights&need.oneOf == 0:
		return fmt.Errorf("%w: it takes the %s right, which the rule %s lacks", need.denied, need.oneOf.Names()[0], p.Name)
	case p.Topic != "" && (need.reach == wholeNamespace || need.reach == itsTopic && resource != p.Topic):
		return fmt.Errorf("%w: the credential covers only the topic %q", need.denied, p.Topic)
	}
	return nil
}

func (p *Principal) rights(view *cluster.View) Right {
	switch {
	case !p.Expires.IsZero() && !time.Now().Before(p.Expires):
		return 0
	case p.dev:
		return anyRight
	case p.rule == nil:
		return 0
	}
	if now := view.Rule(p.rule.Namespace, p.rule.Topic, p.rule.Name); now != nil && now.ID == p.rule.ID {
		return now.Rights
	}
	return 0
}
