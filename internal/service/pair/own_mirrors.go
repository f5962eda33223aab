package pair

import (
	"cmp"
	"context"

	"caudal/internal/cluster"
)

// A primary may have mirrors of its own. Only a forced failover leaves it with
// them, since a planned one is refused, and then no user may change them.

func (s side) ownMirrors(view *cluster.View) (own []*cluster.Mirror) {
	for _, m := range view.Mirrors {
		if m.NamespaceID == s.ID && m.Owner == "" {
			own = append(own, m)
		}
	}
	return own
}

// pauseOwnMirrors stops the last writers of a deposed side. They can be resumed if the pair is broken.
func (s side) pauseOwnMirrors(ctx context.Context) (err error) {
	for _, m := range s.ownMirrors(s.cluster.View()) {
		if m.State == cluster.MirrorRunning {
			_, failure := s.Mirrors.Pause(ctx, s.session, m.Name)
			err = cmp.Or(err, failure)
		}
	}
	return err
}

// endOwnMirrors leaves their topics, and the name MirrorName, to the pair's mirror.
func (s side) endOwnMirrors(ctx context.Context) error {
	view, err := s.unchanged(ctx)
	for _, m := range s.ownMirrors(view) {
		if err == nil {
			err = s.endMirror(ctx, m.Name)
		}
	}
	return err
}

// endMirror makes a mirror's topics ordinary ones, with the events that they have.
func (s side) endMirror(ctx context.Context, name string) error {
	if _, err := s.Mirrors.Promote(ctx, s.session, name, true); err != nil {
		return err
	}
	return s.Mirrors.Delete(ctx, s.session, name, false)
}
