package cluster

import (
	"fmt"
	"net/netip"
	"strings"
	"unicode/utf8"
)

// Limits on ACLs.
const (
	MaxACLs        = 20_000 // in one namespace
	MaxACLResource = 512    // bytes of a resource's name, as of a group's
)

// The names that mean something in an ACL.
const (
	UserPrefix  = "User:"
	RulePrefix  = "Rule:"
	Wildcard    = "*" // as a host, or as a literal resource
	Everyone    = UserPrefix + Wildcard
	ClusterName = "kafka-cluster"
)

// ErrInvalidACL marks an ACL that could never apply.
var ErrInvalidACL = sentinel("invalid ACL")

// ResourceKind is what an ACL is about.
type ResourceKind int8

// The kinds. Their values are Kafka's, and are stored.
const (
	TopicResource ResourceKind = iota + 2
	GroupResource
	ClusterResource // the namespace, which is all the cluster that a client sees
	TransactionResource
)

func (k ResourceKind) String() string {
	return [...]string{"topic", "group", "cluster", "transactional id"}[k-TopicResource]
}

// Action is what Kafka calls an ACL's operation.
type Action int8

// The actions. Their values are Kafka's, and are stored.
const (
	ACLAll Action = iota + 2
	ACLRead
	ACLWrite
	ACLCreate
	ACLDelete
	ACLAlter
	ACLDescribe
	ACLClusterAction
	ACLDescribeConfigs
	ACLAlterConfigs
	ACLIdempotentWrite
	ACLCreateTokens
	ACLDescribeTokens
	ACLTwoPhaseCommit
)

func (a Action) String() string {
	return [...]string{
		"All", "Read", "Write", "Create", "Delete", "Alter", "Describe", "ClusterAction",
		"DescribeConfigs", "AlterConfigs", "IdempotentWrite", "CreateTokens", "DescribeTokens", "TwoPhaseCommit",
	}[a-ACLAll]
}

// Actions is a set of actions, with the bit 1<<a for each.
type Actions uint16

// Has reports whether a is in the set.
func (s Actions) Has(a Action) bool { return s&(1<<a) != 0 }

// Resource is one named thing or, with Prefixed, all of its kind whose names begin with Name.
type Resource struct {
	Kind     ResourceKind `json:"kind"`
	Name     string       `json:"name"`
	Prefixed bool         `json:"prefixed,omitempty"`
}

// Covers reports whether all that other names is within r.
func (r Resource) Covers(other Resource) bool {
	return r == other || r.Kind == other.Kind && r.Prefixed && strings.HasPrefix(other.Name, r.Name)
}

// ACL allows or denies one action to a principal.
type ACL struct {
	Principal string `json:"principal"`
	Host      string `json:"host"`
	// Resource is as it was written. Scope says what it means.
	Resource
	Action Action `json:"action"`
	Deny   bool   `json:"deny,omitempty"`
}

// Scope is the ACL's resource, with the wildcard as the empty prefix.
func (a ACL) Scope() Resource {
	if a.Name == Wildcard && !a.Prefixed {
		return Resource{Kind: a.Kind, Prefixed: true}
	}
	return a.Resource
}

// Address is the ACL's host, and the zero address for the wildcard.
func (a ACL) Address() netip.Addr {
	address, _ := netip.ParseAddr(a.Host)
	return address.Unmap().WithZone("")
}

// Actions includes those that an ACL implies, which only one that allows does.
func (a ACL) Actions() Actions {
	const all = 1<<(ACLTwoPhaseCommit+1) - 1<<ACLRead
	switch own := Actions(1) << a.Action; {
	case a.Action == ACLAll:
		return all
	case a.Deny:
		return own
	case a.Action == ACLRead, a.Action == ACLWrite, a.Action == ACLDelete, a.Action == ACLAlter:
		return own | 1<<ACLDescribe
	case a.Action == ACLAlterConfigs:
		return own | 1<<ACLDescribeConfigs
	default:
		return own
	}
}

func (a ACL) String() string {
	verb, which := "allow", ""
	if a.Deny {
		verb = "deny"
	}
	if a.Prefixed {
		which = "prefix "
	}
	return fmt.Sprintf("%s %q from %s to %s %s %s%q", verb, a.Principal, a.Host, a.Action, a.Kind, which, a.Name)
}

// Check reports ErrInvalidACL for an ACL that could never apply. Kafka stores some
// of those, but whoever writes a deny must be able to rely on it.
func (a ACL) Check() error {
	var problem string
	switch rule, ofRule := strings.CutPrefix(a.Principal, RulePrefix); {
	case a.Kind < TopicResource || a.Kind > TransactionResource:
		problem = "its resource must be a topic, a group, a transactional id or the cluster"
	case a.Kind == ClusterResource && a.Name != ClusterName:
		problem = "the cluster's only name is " + ClusterName
	case a.Name == "" || len(a.Name) > MaxACLResource || !utf8.ValidString(a.Name):
		problem = fmt.Sprintf("its resource's name must be 1 to %d bytes of UTF-8", MaxACLResource)
	case a.Action < ACLAll || a.Action > ACLTwoPhaseCommit:
		problem = fmt.Sprintf("there is no operation %d to allow or deny", int8(a.Action))
	case a.Host != Wildcard && (!a.Address().IsValid() || strings.Contains(a.Host, "%")):
		problem = fmt.Sprintf("its host must be an IP address or *, not %.64q", a.Host)
	case ofRule && (len(rule) > MaxRuleName || !plainName.MatchString(rule)):
		problem = fmt.Sprintf("no access rule can be named %.64q", rule)
	case ofRule && !a.Deny:
		problem = "an access rule has only its own rights, so an ACL for one must deny"
	case !ofRule && !isUserPrincipal(a.Principal):
		problem = fmt.Sprintf("its principal must be User:NAME, User:* or Rule:NAME, not %.64q", a.Principal)
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", ErrInvalidACL, problem)
}

func isUserPrincipal(principal string) bool {
	name, ok := strings.CutPrefix(principal, UserPrefix)
	return ok && name != "" && len(name) <= MaxUserName && utf8.ValidString(name)
}
