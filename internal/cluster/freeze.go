package cluster

import (
	"context"
	"fmt"
)

// FreezeTopics has the leaders of a namespace's present topics refuse events, or take them again.
// A mirror's topics are left out, and a topic that a mirror adopts is thawed.
func (c *Cluster) FreezeTopics(ctx context.Context, n *Namespace, frozen bool) error {
	_, err := c.change(ctx, command{FreezeTopics: &freezeTopics{n.Name, n.ID, frozen}}, false)
	return err
}

type freezeTopics struct {
	Namespace   string `json:"namespace"`
	NamespaceID ID     `json:"namespace_id"`
	Frozen      bool   `json:"frozen"`
}

func (f *freezeTopics) plan(v *View) (edit, error) {
	if n := v.Namespace(f.Namespace); n == nil || n.ID != f.NamespaceID {
		return edit{}, fmt.Errorf("%w: %q", ErrUnknownNamespace, f.Namespace)
	}
	e := edit{header: v.header}
	for t := range v.Topics(f.Namespace) {
		if t.Frozen != f.Frozen && t.Origin == nil {
			changed := *t
			changed.Frozen, changed.Config.Frozen = f.Frozen, f.Frozen
			e.topics = append(e.topics, &changed)
		}
	}
	return e, nil
}
