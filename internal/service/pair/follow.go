package pair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/service/mirror"
)

const (
	// MirrorName is that of the mirror which copies a pair's events.
	MirrorName = "pair"

	mirrorInterval = 2 * time.Second
)

// A follower makes a secondary like its primary. It remembers what it was sent, so
// that a round in which nothing has changed costs next to nothing.
type follower struct {
	known    versions
	contents *cluster.Contents
	// applied is the version of the local metadata that was found to be like contents, or 0.
	applied uint64
	// awaited are the topics that the mirror lacked then.
	awaited []string
	heard   time.Time
}

// follow returns nil if the side is now like the primary was at the call, but for the events and the awaited topics.
func (f *follower) follow(ctx context.Context, s side) (side, error) {
	before := s.cluster.View()
	now, reply, err := s.call(ctx, copyPatience, Request{Call: callCopy, Known: f.known})
	if err != nil {
		return now, err
	}
	f.heard = time.Now().UTC()
	if s = now; s.Pair.Role != cluster.Secondary || !reply.From.Role.Serves() || reply.From.Term != s.Pair.Term {
		return s, fmt.Errorf("there is no primary to follow: this side is %s in term %d, and the other %s in term %d",
			s.Pair.Role, s.Pair.Term, reply.From.Role, reply.From.Term)
	}
	if reply.Contents != nil {
		f.contents, f.known.Metadata, f.applied = reply.Contents, reply.Version, 0
	}
	// Each part goes on without the others, since a key that was revoked must not wait for a schema.
	return s, cmp.Or(f.copySchemas(ctx, s, reply), f.copyMetadata(ctx, s, before), s.keepMirror(ctx))
}

func (f *follower) copySchemas(ctx context.Context, s side, reply Reply) error {
	if reply.Schemas == nil {
		return nil
	}
	changed, err := s.Schemas.Import(ctx, s.Name, reply.Schemas, func() error { _, err := s.unchanged(ctx); return err })
	if changed {
		s.session.Audit("schemas copied", "alias", s.Pair.Alias, "last_id", reply.Schemas.LastID)
	}
	if err != nil {
		return fmt.Errorf("copy the schemas: %w", err)
	}
	f.known.Schemas = reply.Schemas.Revision
	return nil
}

func (f *follower) copyMetadata(ctx context.Context, s side, before *cluster.View) error {
	if f.contents == nil {
		return errors.New("the primary has sent no metadata")
	}
	if f.applied == s.cluster.View().Version() {
		return nil
	}
	done, err := s.cluster.Imitate(ctx, s.Namespace, before, f.contents)
	if done.Changes > 0 {
		s.session.Audit("metadata copied", "alias", s.Pair.Alias, "changes", done.Changes, "deleted_topics", done.DeletedTopics)
	}
	if err != nil {
		return fmt.Errorf("copy the metadata: %w", err)
	}
	f.applied, f.awaited = before.Version(), done.Awaited
	return nil
}

// unchanged fails with cluster.ErrConflict once the pair is no longer as in s.
func (s side) unchanged(ctx context.Context) (*cluster.View, error) {
	err := s.cluster.Sync(ctx)
	view := s.cluster.View()
	return view, cmp.Or(err, view.CheckPair(s.Namespace))
}

// keepMirror gives a secondary its mirror, which adopts the topics of its time as the primary.
func (s side) keepMirror(ctx context.Context) error {
	m, to := s.cluster.View().Mirror(s.Name, MirrorName), s.Pair.Partner
	if !s.Pair.Events || m != nil && m.State.Follows() && m.Source.Password == s.Pair.Secret {
		return nil
	}
	if _, err := s.unchanged(ctx); err != nil {
		return err
	}
	source := mirror.Source{Addresses: to.Kafka, TLS: to.TLS, CA: to.CA, Username: access.PartnerUser + to.Namespace, Password: s.Pair.Secret}
	if m != nil && m.State.Follows() {
		_, err := s.Mirrors.Update(ctx, s.session, MirrorName, mirror.Change{Source: &source})
		return err
	}
	err := cmp.Or(s.releaseMirror(ctx), s.dismissMembers(ctx))
	if err == nil {
		_, err = s.Mirrors.Create(ctx, s.session, mirror.Spec{
			Name: MirrorName, Source: source, Topics: ".*", Adopt: true, Owner: cluster.PairOwner, IntervalMs: mirrorInterval.Milliseconds(),
		})
	}
	if err != nil && !errors.Is(err, cluster.ErrExists) {
		return fmt.Errorf("start to copy the events: %w", err)
	}
	return nil
}

// dismissMembers empties the groups of a former primary, which would refuse copied offsets until their members timed out.
func (s side) dismissMembers(ctx context.Context) error {
	groups, err := s.session.Groups(ctx)
	for _, g := range groups {
		if g.MemberCount == 0 {
			continue
		}
		described, failure := s.session.DescribeGroup(ctx, g.Name)
		var members []group.Identity
		for _, m := range described.Members {
			members = append(members, m.Identity)
		}
		if failure == nil {
			_, failure = s.session.LeaveGroup(ctx, g.Name, members)
		}
		if !errors.Is(failure, group.ErrNotFound) {
			err = cmp.Or(err, failure)
		}
	}
	return err
}

// releaseMirror ends the pair's mirror, if there is one.
func (s side) releaseMirror(ctx context.Context) error {
	view, err := s.unchanged(ctx)
	if m := view.Mirror(s.Name, MirrorName); err != nil || m == nil || m.Owner != cluster.PairOwner && m.State != cluster.MirrorPromoted {
		return err
	}
	err = s.endMirror(ctx, MirrorName)
	// The tender and the command that began it both finish a promotion.
	if err != nil && s.cluster.Sync(ctx) == nil && s.cluster.View().Mirror(s.Name, MirrorName) == nil {
		return nil
	}
	return err
}
