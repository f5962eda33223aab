package cluster

import (
	"context"
	"fmt"
	"slices"
)

// A namespace goes in two commands. The first removes all of its metadata at once, and
// holds its name. The second frees the name, once the coordinators have forgotten it.

// Vacancy is a deleted namespace whose name is still held.
type Vacancy struct {
	Name string `json:"name"`
	ID   ID     `json:"id"`
}

func (h *header) vacating(name string) int {
	return slices.IndexFunc(h.Vacating, func(v Vacancy) bool { return v.Name == name })
}

// DeleteNamespace removes a namespace with its topics, rules, users, ACLs, quotas,
// settings and certificate. ReleaseName must follow.
func (c *Cluster) DeleteNamespace(ctx context.Context, n *Namespace) error {
	_, err := c.change(ctx, command{DeleteNamespace: &deleteNamespace{n.Name, n.ID}}, false)
	return err
}

type deleteNamespace Vacancy

func (d *deleteNamespace) plan(v *View) (edit, error) {
	n := v.Namespace(d.Name)
	switch {
	case n == nil || n.ID != d.ID:
		return edit{}, fmt.Errorf("%w: %q", ErrUnknownNamespace, d.Name)
	case n.Name == DefaultNamespace:
		return edit{}, fmt.Errorf("%w: the namespace %s cannot be deleted", ErrInvalid, DefaultNamespace)
	}
	e := edit{
		header:       v.header,
		removeTopics: slices.Collect(v.Topics(n.Name)),
		removeRules:  slices.Collect(v.rules.run(path{namespace: n.Name}, func(p path) bool { return p.namespace == n.Name })),
		policy:       policyEdit{removeNamespace: n},
	}
	e.header.Namespaces = slices.DeleteFunc(slices.Clone(v.Namespaces), func(name string) bool { return name == n.Name })
	e.header.Deleted = slices.DeleteFunc(slices.Clone(v.Deleted), func(t deletedTopic) bool { return t.Namespace == n.Name })
	e.header.Vacating = append(slices.Clone(v.Vacating), Vacancy(*d))
	e.header.NamespacesDeleted++
	return e, nil
}

func (p *policy) removeNamespace(n *Namespace) {
	name := n.Name
	p.releaseHosts(name)
	p.namespaces.remove(name)
	p.certificates.remove(name)
	p.counts.remove(name)
	p.acls.removeRun(aclKey{namespace: name}, func(k aclKey) bool { return k.namespace == name })
	p.credentials.removeRun(CredentialKey{Namespace: name}, func(k CredentialKey) bool { return k.Namespace == name })
	p.ring.removeRun(ringKey{namespace: name}, func(k ringKey) bool { return k.namespace == name })
	p.quotas.removeRun(QuotaEntity{Namespace: name}, func(k QuotaEntity) bool { return k.Namespace == name })
	p.tunings.removeRun(TuningKey{Namespace: name}, func(k TuningKey) bool { return k.Namespace == name })
}

// ReleaseName lets a new namespace take the name. It may be repeated.
func (c *Cluster) ReleaseName(ctx context.Context, v Vacancy) error {
	_, err := c.change(ctx, command{ReleaseName: new(releaseName(v))}, false)
	return err
}

type releaseName Vacancy

func (r *releaseName) plan(v *View) (edit, error) {
	e := edit{header: v.header}
	e.header.Vacating = slices.DeleteFunc(slices.Clone(v.Vacating), func(held Vacancy) bool { return held == Vacancy(*r) })
	return e, nil
}

// checkGeneration refuses a command from a node that has not heard of the deletion of the
// namespace that it names. Its client holds a key of that one, and none of the successor.
func (v *View) checkGeneration(op operation, proposers uint64) error {
	if n := v.Namespace(namespaceNamedBy(op)); n != nil && n.Generation > proposers {
		return fmt.Errorf("%w: %s was deleted", ErrUnknownNamespace, n.Name)
	}
	return nil
}

// namespaceNamedBy is empty for an operation that names no namespace, or also holds an id.
func namespaceNamedBy(op operation) string {
	switch op := op.(type) {
	case *createTopic:
		return op.Namespace
	case *putRule:
		return op.Namespace
	case *renewKey:
		return op.Namespace
	case *deleteRule:
		return op.Namespace
	case *createACLs:
		return op.Namespace
	case *deleteACLs:
		return op.Namespace
	case *alterQuota:
		return op.Namespace
	case *tune:
		return op.Namespace
	case *alterCredentials:
		if len(op.Put) > 0 {
			return op.Put[0].Namespace
		}
		if len(op.Remove) > 0 {
			return op.Remove[0].Namespace
		}
	}
	return ""
}
