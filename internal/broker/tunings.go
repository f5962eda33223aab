package broker

import (
	"context"
	"slices"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// GroupSettings returns the settings that a group was given. It need not exist.
func (s *Session) GroupSettings(name string) (map[string]string, error) {
	return s.overrides(access.DescribeGroupSettings, cluster.TuningKey{Namespace: s.Namespace(), Group: true, Name: name})
}

// NodeSettings returns the settings that a node was given by its id, or all nodes by "".
func (s *Session) NodeSettings(id string) (map[string]string, error) {
	return s.overrides(access.DescribeClusterSettings, cluster.TuningKey{Namespace: s.Namespace(), Name: id})
}

func (s *Session) overrides(op access.Operation, key cluster.TuningKey) (map[string]string, error) {
	view, err := s.viewFor(op, key.Name)
	if err != nil {
		return nil, err
	}
	return view.Overrides(key), nil
}

// TunedGroups names, in order, the groups that have settings which the session may see.
func (s *Session) TunedGroups() (names []string) {
	s.refresh()
	for t := range s.broker.cluster.View().TunedGroups(s.Namespace()) {
		if s.May(access.DescribeGroupSettings, t.Name) {
			names = append(names, t.Name)
		}
	}
	return names
}

// AlterGroup makes all of the changes to a group's settings, or none.
func (s *Session) AlterGroup(ctx context.Context, name string, a Alteration) error {
	return s.tune(ctx, access.AlterGroupSettings, cluster.TuningKey{Namespace: s.Namespace(), Group: true, Name: name}, a)
}

// AlterNode does the same for a node, or for all nodes. See cluster.NodeSettings.
func (s *Session) AlterNode(ctx context.Context, id string, a Alteration) error {
	err := s.tune(ctx, access.AlterClusterSettings, cluster.TuningKey{Namespace: s.Namespace(), Name: id}, a)
	if err == nil && !a.DryRun && slices.ContainsFunc(a.Changes, func(c cluster.ConfigChange) bool { return c.Op == cluster.SetConfig }) {
		s.broker.logger.Warn("a throttle was set, which has no effect: --rebuild-rate paces every move", "namespace", s.Namespace(), "node", id)
	}
	return err
}

func (s *Session) tune(ctx context.Context, op access.Operation, key cluster.TuningKey, a Alteration) error {
	if err := s.authorize(op, key.Name); err != nil {
		return err
	}
	err := s.broker.cluster.Tune(ctx, key, a.Changes, a.Reset, a.DryRun)
	if err == nil && !a.DryRun {
		kind := "node"
		if key.Group {
			kind = "group"
		}
		s.audit(kind+" altered", kind, key.Name, "settings", s.broker.cluster.View().Overrides(key))
	}
	return err
}
