package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on namespaces. Those on names and tags are Azure's.
const (
	MaxNamespaces    = 1000
	MaxNamespaceName = 50
	MaxTags          = 50
	MaxTagName       = 512
	MaxLabel         = 256 // a tag's value, a subscription, a resource group or a location
)

// A name must be able to start a host name.
var namespaceName = regexp.MustCompile(`^[a-z]([a-z0-9-]*[a-z0-9])?$`)

// CheckNamespaceName reports ErrInvalid unless a namespace may be stored under the name.
func CheckNamespaceName(name string) error {
	if len(name) > MaxNamespaceName || !namespaceName.MatchString(name) {
		return fmt.Errorf("%w: a namespace's name has 1 to %d ASCII letters, digits and '-', starts with a letter and does not end with '-', unlike %.100q",
			ErrInvalid, MaxNamespaceName, name)
	}
	return nil
}

// check reports why the view cannot take the namespace as it stands.
func (n *Namespace) check(v *View) error {
	if err := n.SKU.check(); err != nil {
		return err
	}
	return cmp.Or(n.checkLabels(), n.checkHosts(v), n.Units.check(n.SKU), n.Access.check(), n.checkScopes(v), n.checkContents(v))
}

func (n *Namespace) checkLabels() error {
	if len(n.Tags) > MaxTags {
		return fmt.Errorf("%w: a namespace can have %d tags", ErrLimit, MaxTags)
	}
	err := cmp.Or(
		checkLabel("a subscription", n.Subscription, MaxLabel),
		checkLabel("a resource group", n.ResourceGroup, MaxLabel),
		checkLabel("a location", n.Location, MaxLabel),
	)
	for _, name := range slices.Sorted(maps.Keys(n.Tags)) {
		if name == "" {
			return fmt.Errorf("%w: a tag needs a name", ErrInvalid)
		}
		err = cmp.Or(err, checkLabel("a tag's name", name, MaxTagName), checkLabel("a tag's value", n.Tags[name], MaxLabel))
	}
	return err
}

func checkLabel(what, text string, most int) error {
	if !utf8.ValidString(text) || utf8.RuneCountInString(text) > most || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("%w: %s has at most %d characters of UTF-8 and no control character, unlike %.40q", ErrInvalid, what, most, text)
	}
	return nil
}
