package mirror

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"caudal/internal/broker"
	"caudal/internal/coordinator/group"
	"caudal/internal/record"
)

// An owner's mirror also follows the deletion of offsets and groups. It asks a group's coordinator
// at the source first, since a listing leaves out the groups of a broker that is down.

func (w *worker) withLocalGroups(ctx context.Context, theirs []string) ([]string, error) {
	local, err := w.session.Groups(ctx)
	names := slices.Clone(theirs)
	for _, g := range local {
		if w.surveyor.groups.MatchString(g.Name) {
			names = append(names, g.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (w *worker) dropOffsets(ctx context.Context, name string, theirs kadm.OffsetResponses, listed bool, ends map[address]record.Offset) error {
	if _, unnamed := theirs[""]; unnamed || !theirs.Ok() {
		return nil // The answer is not whole.
	}
	here, err := w.session.GroupOffsets(ctx, name, group.Query{})
	switch {
	case err != nil || len(here) == 0: // A connector's group shows no offsets, and holds its positions.
	case !listed && len(theirs) == 0:
		err = w.session.DeleteGroup(ctx, name)
	default:
		here = slices.DeleteFunc(here, func(o broker.GroupOffset) bool {
			_, mirrored := ends[address{o.Topic.Name, o.Partition}]
			_, kept := theirs.Lookup(o.Topic.Name, o.Partition)
			return kept || !mirrored
		})
		if len(here) > 0 {
			err = w.session.DeleteOffsets(ctx, name, here)
		}
	}
	if errors.Is(err, group.ErrNotFound) || errors.Is(err, group.ErrNotEmpty) {
		return nil
	}
	return err
}
