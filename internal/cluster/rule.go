package cluster

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
)

// RootRule is the rule that a namespace starts with. It always has Manage, so
// that the namespace cannot lock its owner out; renewing its keys revokes them.
const RootRule = "RootManageSharedAccessKey"

// OperatorRule holds the keys for work on the cluster as a whole. It is in no
// namespace, so it opens none, and no namespace's key reaches it.
var OperatorRule = RuleKey{Namespace: internalNamespace, Name: "operator"}

// Limits on rules.
const (
	MaxRuleName = 256
	MaxRules    = 1000 // on one namespace or topic
)

// Right is a set of the rights that a rule can grant.
type Right uint8

// The rights. Their values are stored.
const (
	Send Right = 1 << iota
	Listen
	Manage // includes the other two
)

var rightNames = []string{"Send", "Listen", "Manage"}

// Names lists the rights in the set.
func (r Right) Names() []string {
	var names []string
	for bit, name := range rightNames {
		if r&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// ParseRights is the inverse of Names. It ignores letter case.
func ParseRights(names []string) (Right, error) {
	var rights Right
next:
	for _, name := range names {
		for bit, known := range rightNames {
			if strings.EqualFold(strings.TrimSpace(name), known) {
				rights |= 1 << bit
				continue next
			}
		}
		return 0, fmt.Errorf("%w: the rights are Send, Listen and Manage, not %.64q", ErrInvalidRule, name)
	}
	return rights, nil
}

// KeySlot picks one of a rule's two keys. Either opens the rule, so that
// clients can move to one while the other is renewed.
type KeySlot int

// The slots. Their values are stored.
const (
	PrimaryKey KeySlot = iota
	SecondaryKey
)

// Rule is a shared access rule: rights, and the secret keys that grant them.
type Rule struct {
	ID        ID        `json:"id"`
	Namespace string    `json:"namespace"`
	Topic     string    `json:"topic,omitempty"` // empty if it covers the namespace
	Name      string    `json:"name"`
	Rights    Right     `json:"rights"`
	Keys      [2]string `json:"keys"` // by KeySlot
}

func (r *Rule) path() path { return path{r.Namespace, r.Topic, r.Name} }

func newRule(namespace, topic, name string, rights Right) Rule {
	if rights&Manage != 0 {
		rights |= Send | Listen
	}
	return Rule{newID(), namespace, topic, name, rights, [2]string{newKey(), newKey()}}
}

// newKey makes 256 random bits in base64, the form of Azure's keys.
func newKey() string {
	var key [32]byte
	_, _ = rand.Read(key[:]) // It never fails.
	return base64.StdEncoding.EncodeToString(key[:])
}
