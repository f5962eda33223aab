package cluster

import (
	"context"
)

// CreateACLs adds all of the ACLs, or none. One that exists is no error.
func (c *Cluster) CreateACLs(ctx context.Context, namespace string, acls []ACL) error {
	_, err := c.change(ctx, command{CreateACLs: &createACLs{namespaceACLs{namespace, acls}}}, false)
	return err
}

// DeleteACLs removes those of the ACLs that exist.
func (c *Cluster) DeleteACLs(ctx context.Context, namespace string, acls []ACL) error {
	_, err := c.change(ctx, command{DeleteACLs: &deleteACLs{namespaceACLs{namespace, acls}}}, false)
	return err
}

type namespaceACLs struct {
	Namespace string `json:"namespace"`
	ACLs      []ACL  `json:"acls"`
}

// those returns, once each, the ACLs that are stored in v, or those that are not.
func (n namespaceACLs) those(v *View, stored bool) namespaceACLs {
	chosen, seen := namespaceACLs{Namespace: n.Namespace}, map[ACL]bool{}
	for _, a := range n.ACLs {
		if !seen[a] && v.hasACL(n.Namespace, a) == stored {
			chosen.ACLs = append(chosen.ACLs, a)
		}
		seen[a] = true
	}
	return chosen
}

type createACLs struct{ namespaceACLs }

func (c *createACLs) plan(v *View) (edit, error) {
	for _, a := range c.ACLs {
		if err := a.Check(); err != nil {
			return edit{}, err
		}
	}
	added := c.those(v, false)
	if err := v.checkRoom(c.Namespace, aclCount, len(added.ACLs)); err != nil {
		return edit{}, err
	}
	return edit{header: v.header, policy: policyEdit{addACLs: added}}, nil
}

type deleteACLs struct{ namespaceACLs }

func (d *deleteACLs) plan(v *View) (edit, error) {
	return edit{header: v.header, policy: policyEdit{removeACLs: d.those(v, true)}}, nil
}
