package cluster

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
)

// Namespace is a tenant.
type Namespace struct {
	// ID tells it from an earlier namespace of the same name.
	ID      ID        `json:"id"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Revision rises with every change.
	Revision uint64 `json:"revision"`
	// Generation is how many namespaces had been deleted when this one was created.
	Generation uint64 `json:"generation,omitempty"`

	// These four are stored and shown, for tools that were written for Azure.
	Subscription  string            `json:"subscription,omitempty"`
	ResourceGroup string            `json:"resource_group,omitempty"`
	Location      string            `json:"location,omitempty"`
	Tags          map[string]string `json:"tags,omitempty"`

	SKU SKU `json:"sku,omitempty"`
	// Hosts are its own names, in lower case.
	Hosts  []string `json:"hosts,omitempty"`
	Units  Units    `json:"units,omitzero"`
	Access Access   `json:"access,omitzero"`
	// Pair is nil unless the namespace is one side of a pair. Only SetPair changes it.
	Pair *Pair `json:"pair,omitempty"`
}

// Namespace returns the namespace of that name, in whatever letter case, or nil.
func (p *policy) Namespace(name string) *Namespace { return p.namespaces.get(strings.ToLower(name)) }

// AllNamespaces yields the namespaces in order of name.
func (p *policy) AllNamespaces() iter.Seq[*Namespace] { return p.namespaces.all() }

// Has reports whether a topic or a namespace has this id.
func (v *View) Has(id ID) bool {
	if v.TopicByID(id) != nil {
		return true
	}
	for n := range v.AllNamespaces() {
		if n.ID == id {
			return true
		}
	}
	return false
}

// firstNamespace is the default namespace until its first change. The founding command does not hold it.
func firstNamespace(clusterID ID, founded time.Time) *Namespace {
	return &Namespace{ID: clusterID, Name: DefaultNamespace, Created: founded}
}

// CreateNamespace gives the namespace its id, its time and its root rule. Its name and hosts are stored in lower case.
func (c *Cluster) CreateNamespace(ctx context.Context, n Namespace) (*Namespace, error) {
	n.ID, n.Created, n.Revision = newID(), time.Now().UTC(), 0
	n.Name, n.Hosts = strings.ToLower(n.Name), plainHosts(n.Hosts)
	if _, err := c.change(ctx, command{CreateNamespace: &createNamespace{n, newRule(n.Name, "", RootRule, Manage)}}, false); err != nil {
		return nil, err
	}
	if stored := c.View().Namespace(n.Name); stored != nil && stored.ID == n.ID {
		return stored, nil
	}
	return nil, fmt.Errorf("%w: it was deleted just after this change", ErrUnknownNamespace)
}

type createNamespace struct {
	Namespace
	Root Rule `json:"root"`
}

func (c *createNamespace) plan(v *View) (edit, error) {
	switch err := CheckNamespaceName(c.Name); {
	case err != nil:
		return edit{}, err
	case v.Namespace(c.Name) != nil:
		return edit{}, fmt.Errorf("%w: the namespace %s", ErrExists, c.Name)
	case v.vacating(c.Name) >= 0:
		return edit{}, fmt.Errorf("%w: the namespace %s is still being deleted", ErrConflict, c.Name)
	case len(v.Namespaces) >= MaxNamespaces:
		return edit{}, fmt.Errorf("%w: a cluster can have %d namespaces", ErrLimit, MaxNamespaces)
	}
	n := c.Namespace
	n.Generation = v.NamespacesDeleted
	e := edit{header: v.header, rules: []*Rule{&c.Root}, policy: policyEdit{namespace: &n}}
	e.header.Namespaces = append(slices.Clone(v.Namespaces), n.Name)
	return e, n.check(v)
}

// UpdateNamespace stores what change makes of a copy of the namespace. If another change comes
// between, it calls change again. The copy shares its slices and maps, so change must replace those.
func (c *Cluster) UpdateNamespace(ctx context.Context, name string, change func(*Namespace) error) (*Namespace, error) {
	for {
		if err := c.Sync(ctx); err != nil {
			return nil, err
		}
		former := c.View().Namespace(name)
		if former == nil {
			return nil, fmt.Errorf("%w: %.100q", ErrUnknownNamespace, name)
		}
		n := *former
		if err := change(&n); err != nil {
			return nil, err
		}
		n.ID, n.Name, n.Created, n.Revision = former.ID, former.Name, former.Created, former.Revision+1
		n.Generation, n.Hosts, n.Pair = former.Generation, plainHosts(n.Hosts), former.Pair
		switch _, err := c.change(ctx, command{UpdateNamespace: &updateNamespace{n}}, false); {
		case err == nil:
			return &n, nil
		case !errors.Is(err, errStaleRevision):
			return nil, err
		}
	}
}

var errStaleRevision = sentinel("the namespace has changed since it was read")

type updateNamespace struct{ Namespace }

func (u *updateNamespace) plan(v *View) (edit, error) {
	switch former := v.Namespace(u.Name); {
	case former == nil || former.ID != u.ID:
		return edit{}, fmt.Errorf("%w: %q", ErrUnknownNamespace, u.Name)
	case former.Revision+1 != u.Revision:
		return edit{}, errStaleRevision
	}
	return edit{header: v.header, policy: policyEdit{namespace: &u.Namespace}}, u.check(v)
}
