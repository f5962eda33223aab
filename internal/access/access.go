// Package access decides who a client is and what it may do.
//
// A credential is a connection string or a shared access signature (SAS token),
// in the forms of Azure Event Hubs, or a SCRAM user's password. Authority turns
// one into a Principal, and Check is the one place where a rule's rights and the
// ACLs are compared with what an operation needs. No error quotes a secret.
package access

import (
	"errors"
	"fmt"
	"net/netip"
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
	Name      string     // of its rule or user, or AnonymousName
	Topic     string     // unless empty, the only topic that it may touch
	Expires   time.Time  // zero unless it showed a token
	Host      netip.Addr // where it connects from

	subject   string              // see Subject
	rule      *cluster.Rule       // as it was at login
	user      *cluster.Credential // likewise
	trustedIn *cluster.Namespace  // see Trusted
	dev       bool                // admitted by --dev
}

// Subject is the principal as an ACL names it.
func (p *Principal) Subject() string { return p.subject }

// refusal is why a principal may not do something.
type refusal uint8

const (
	notRefused refusal = iota
	revoked
	needsKey
	lacksRight
	outOfReach
	deniedByACL
	lacksACL
)

// Check reports a kind of ErrDenied unless p may do op on the resource.
//
// A user may do what an ACL allows and none denies. A rule may do what its rights
// cover and, unless it has Manage, no ACL denies. All of that is as it is in view,
// so a change reaches open connections at once. A new key or password does not.
func Check(view *cluster.View, p *Principal, op Operation, resource string) error {
	need := &requirements[op]
	switch p.refusal(view, op, resource) {
	case revoked:
		return fmt.Errorf("%w: the credential has expired, or its rule or user is gone", need.denial())
	case needsKey:
		if op == ManageRules {
			return fmt.Errorf("%w: access rules need a real key, even with --dev", need.denial())
		}
		return fmt.Errorf("%w: users and ACLs are changed only with a real key or password, even with --dev", need.denial())
	case lacksRight:
		return fmt.Errorf("%w: it takes the %s right, which the rule %s lacks", need.denial(), need.oneOf.Names()[0], p.Name)
	case outOfReach:
		return fmt.Errorf("%w: the credential covers only the topic %q", need.denial(), p.Topic)
	case deniedByACL:
		return fmt.Errorf("%w: an ACL denies %s to %s", need.denial(), need.action, p.subject)
	case lacksACL:
		return fmt.Errorf("%w: no ACL allows %s to %s", need.denial(), need.action, p.subject)
	default:
		return nil
	}
}

// Allows reports whether Check would pass, and spends nothing on saying why not.
func Allows(view *cluster.View, p *Principal, op Operation, resource string) bool {
	return p.refusal(view, op, resource) == notRefused
}

func (p *Principal) refusal(view *cluster.View, op Operation, resource string) refusal {
	if p.user != nil {
		return p.refusalOfUser(view, op, resource)
	}
	need, rights := &requirements[op], p.rights(view)
	switch {
	case rights == 0:
		return revoked
	case p.dev && (op == ManageRules || op == ManageUsers):
		// Keys, users and ACLs outlive --dev, so whoever can reach such a node must not get any.
		return needsKey
	case rights&need.oneOf == 0:
		return lacksRight
	case p.Topic != "" && (need.reach == wholeNamespace || need.reach == itsTopic && resource != p.Topic):
		return outOfReach
	case rights&Manage == 0 && op != NewProducer && p.verdict(view, need.kind, resource).Denied.Has(need.action):
		// Manage can make itself another key, so a deny could not hold it.
		return deniedByACL
	}
	return notRefused
}

func (p *Principal) rights(view *cluster.View) Right {
	switch {
	case !p.Expires.IsZero() && !time.Now().Before(p.Expires):
		return 0
	case p.dev:
		return anyRight
	case p.trustedIn != nil:
		if now := view.Namespace(p.Namespace); now != nil && now.ID == p.trustedIn.ID {
			return anyRight
		}
		return 0
	case p.rule == nil:
		return 0
	}
	if now := view.Rule(p.rule.Namespace, p.rule.Topic, p.rule.Name); now != nil && now.ID == p.rule.ID {
		return now.Rights
	}
	return 0
}

func (p *Principal) refusalOfUser(view *cluster.View, op Operation, resource string) refusal {
	if !p.userExists(view) {
		return revoked
	}
	if op == ManageRules {
		return needsKey
	}
	need := &requirements[op]
	switch verdict := p.verdict(view, need.kind, resource); {
	case verdict.Permits(need.action),
		need.orOnCluster != 0 && p.verdict(view, cluster.ClusterResource, "").Permits(need.orOnCluster),
		op == NewProducer && p.writesSomeTopic(view):
		return notRefused
	case verdict.Denied.Has(need.action):
		return deniedByACL
	}
	return lacksACL
}

func (p *Principal) userExists(view *cluster.View) bool {
	now := view.Credential(p.user.CredentialKey)
	return now != nil && now.ID == p.user.ID
}

func (p *Principal) verdict(view *cluster.View, kind cluster.ResourceKind, name string) cluster.Verdict {
	if kind == cluster.ClusterResource {
		name = cluster.ClusterName
	}
	return view.Verdict(p.Namespace, p.subject, p.Host, cluster.Resource{Kind: kind, Name: name})
}

// writesSomeTopic looks through the principal's own ACLs, once in a producer's life.
func (p *Principal) writesSomeTopic(view *cluster.View) bool {
	namespace, subject, host := p.Namespace, p.subject, p.Host
	for a := range view.ACLsOf(namespace, subject) {
		if a.Kind == cluster.TopicResource && view.Verdict(namespace, subject, host, a.Scope()).Permits(cluster.ACLWrite) {
			return true
		}
	}
	return false
}
