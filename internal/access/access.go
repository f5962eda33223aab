// Package access decides who a client is and what it may do.
//
// A credential is a connection string or a shared access signature (SAS token),
// in the forms of Azure Event Hubs, a SCRAM user's password, an OAuth token or a
// client certificate. Authority turns one into a Principal of one namespace, and
// Check is the one place where IP rules, a rule's rights, roles and ACLs are
// compared with what an operation needs. No error quotes a secret.
package access

import (
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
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
	Group     string     // unless empty, the Event Hubs consumer group through which it reads
	Expires   time.Time  // zero unless it showed a token or a certificate
	Host      netip.Addr // where it connects from

	subject  string              // see Subject
	aclName  string              // the principal in an ACL
	in       *cluster.Namespace  // as it was at login
	rule     *cluster.Rule       // likewise
	user     *cluster.Credential // likewise
	identity *identity
	keyed    bool   // admitted by a key, or by a token that one signed
	trusted  bool   // see Trusted
	dev      bool   // admitted by --dev
	inside   bool   // see Grant.Principal
	partner  bool   // see LoginPartner
	alias    string // see Alias

	known *atomic.Pointer[standing] // shared with its copies
}

// Subject is the principal as the audit log names it.
func (p *Principal) Subject() string { return p.subject }

// In is the principal's namespace, as it was at login.
func (p *Principal) In() *cluster.Namespace { return p.in }

// refusal is why a principal may not do something.
type refusal uint8

const (
	notRefused refusal = iota
	revoked
	wrongAddress
	keysOff
	needsKey
	lacksRight
	lacksRole
	outOfReach
	deniedByACL
	lacksACL
)

const keysAreOff = "the namespace has turned its access keys off"

// Check reports a kind of ErrDenied unless p may do op on the resource.
//
// A user may do what an ACL allows and none denies. A rule may do what its rights
// cover and, unless it has Manage, no ACL denies, and so it is with a role. All of that
// is as it is in view, so a change reaches open connections at once. A new key or password does not.
func Check(view *cluster.View, p *Principal, op Operation, resource string) error {
	need := &requirements[op]
	switch p.refusal(view, op, resource) {
	case revoked:
		return fmt.Errorf("%w: the credential has expired, or its rule, user or namespace is gone", need.denial())
	case wrongAddress:
		return fmt.Errorf("%w: the IP rules do not admit %s", need.denial(), p.Host)
	case keysOff:
		return fmt.Errorf("%w: %s", need.denial(), keysAreOff)
	case lacksRole:
		return fmt.Errorf("%w: no role of %.300q covers this", need.denial(), p.subject)
	case needsKey:
		if op == ManageRules {
			return fmt.Errorf("%w: access rules, roles and IP rules need a real key or an owner's role, even with --dev", need.denial())
		}
		return fmt.Errorf("%w: users, ACLs and mirrors are changed only with a real key or password, even with --dev", need.denial())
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
	need, now := &requirements[op], p.standing(view)
	switch {
	case now.barred != notRefused:
		return now.barred
	case !p.Expires.IsZero() && !time.Now().Before(p.Expires):
		return revoked
	case p.user != nil:
		return p.refusalOfUser(view, op, resource)
	case p.identity != nil:
		return p.refusalOfRoles(view, now, op, resource)
	case p.dev && (op == ManageRules || op == ManageUsers):
		// Keys, users and ACLs outlive --dev, so whoever can reach such a node must not get any.
		return needsKey
	case now.rights&need.oneOf == 0:
		return lacksRight
	case !need.within(p.Topic, resource):
		return outOfReach
	case now.rights&Manage == 0 && p.denied(view, now, op, resource):
		// Manage can make itself another key, so a deny could not hold it.
		return deniedByACL
	}
	return notRefused
}

// denied reports whether an ACL takes away what a right or a role gives.
func (p *Principal) denied(view *cluster.View, now *standing, op Operation, resource string) bool {
	need := &requirements[op]
	return now.hasACLs && op != NewProducer && p.verdict(view, need.kind, resource).Denied.Has(need.action)
}

func (p *Principal) refusalOfUser(view *cluster.View, op Operation, resource string) refusal {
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

func (p *Principal) verdict(view *cluster.View, kind cluster.ResourceKind, name string) cluster.Verdict {
	if kind == cluster.ClusterResource {
		name = cluster.ClusterName
	}
	return view.Verdict(p.Namespace, p.aclName, p.Host, cluster.Resource{Kind: kind, Name: name})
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
