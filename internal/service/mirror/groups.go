package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/record"
)

// groupsPerRequest bounds the size of the source's answer.
const groupsPerRequest = 100

// copiedOffsets are the offsets that the groups had from the source at the last survey.
type copiedOffsets struct {
	byGroup map[string]map[address]record.Offset
}

// unknownEnd stands for the end of a partition that has no leader, or is being compared with the source's.
const unknownEnd record.Offset = -1

// copyOffsets notes how many groups have offsets in the mirrored topics, and one that it had to pass over.
func (w *worker) copyOffsets(ctx context.Context, found *findings) error {
	admin := kadm.NewClient(w.source.Client)
	names, failure := w.groupNames(ctx, admin)
	listed := names
	if w.mirror.Owner != "" && failure == nil {
		names, failure = w.withLocalGroups(ctx, names)
	}
	if len(names) == 0 {
		return failure
	}
	ends := map[address]record.Offset{}
	for _, t := range w.gather(ctx, w.mirror).Topics {
		for _, p := range t.Partitions {
			at := address{t.Name, p.Partition}
			if ends[at] = unknownEnd; p.Checked {
				ends[at] = record.Offset(p.End)
			}
		}
	}

	var mu sync.Mutex
	var copying errgroup.Group
	copying.SetLimit(sideBySide)
	before, after := w.surveyor.copied.byGroup, map[string]map[address]record.Offset{}
	for some := range slices.Chunk(names, groupsPerRequest) {
		for name, theirs := range admin.FetchManyOffsets(ctx, some...) {
			copying.Go(func() error {
				wanted, whole := within(theirs.Fetched, ends)
				copied := before[name]
				if copied == nil {
					copied = map[address]record.Offset{}
				}
				err := theirs.Err
				if len(wanted) > 0 {
					err = w.copyGroup(ctx, name, wanted, copied)
				}
				if err == nil && theirs.Err == nil && w.mirror.Owner != "" {
					_, exists := slices.BinarySearch(listed, name)
					err = w.dropOffsets(ctx, name, theirs.Fetched, exists, ends)
				}
				mu.Lock()
				defer mu.Unlock()
				if after[name], found.Groups = copied, found.Groups+min(len(wanted), 1); !whole {
					found.PassedOver = name
				}
				if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
					return fmt.Errorf("copy the offsets of group %.200q: %w", name, err)
				}
				return nil
			})
		}
	}
	err := copying.Wait()
	w.surveyor.copied.byGroup = after
	return cmp.Or(failure, err)
}

var plainNames = regexp.MustCompile(`^[\w. ,-]+$`)

// groupNames does without a listing if the source has none and the pattern is a list of names.
func (w *worker) groupNames(ctx context.Context, admin *kadm.Client) ([]string, error) {
	listed, err := admin.ListGroups(ctx)
	switch {
	case err != nil && plainNames.MatchString(w.mirror.Groups):
		return strings.Fields(strings.ReplaceAll(w.mirror.Groups, ",", " ")), nil
	case err != nil:
		err = fmt.Errorf("list the source's groups, which a pattern of plain names would not need: %w", err)
	}
	return slices.DeleteFunc(listed.Groups(), func(name string) bool { return !w.surveyor.groups.MatchString(name) }), err
}

// within cuts offsets down to what is mirrored. The source's leader epochs mean nothing here.
// whole is false if an offset in a mirrored partition cannot be copied now.
func within(offsets kadm.OffsetResponses, ends map[address]record.Offset) (wanted []broker.GroupOffset, whole bool) {
	whole = true
	offsets.Each(func(o kadm.OffsetResponse) {
		switch end, mirrored := ends[address{o.Topic, o.Partition}]; {
		case !mirrored, o.Err == nil && o.At < 0:
		case o.Err != nil, end == unknownEnd:
			whole = false
		default:
			wanted = append(wanted, broker.GroupOffset{
				Topic: broker.TopicRef{Name: o.Topic}, Partition: o.Partition,
				Position: group.Position{Offset: min(record.Offset(o.At), end), LeaderEpoch: record.NoEpoch, Metadata: o.Metadata},
			})
		}
	})
	return wanted, whole
}

// copyGroup moves an offset back only if it was copied, since otherwise a consumer has come further here.
// An owner keeps consumers away, so its mirror's offsets are the source's whatever they were.
func (w *worker) copyGroup(ctx context.Context, name string, wanted []broker.GroupOffset, copied map[address]record.Offset) error {
	present := slices.Clone(wanted)
	if err := w.session.FetchOffsets(ctx, name, group.Query{}, present); err != nil {
		return err
	}
	var changed []broker.GroupOffset
	for i, o := range wanted {
		at, here := address{o.Topic.Name, o.Partition}, present[i].Position
		switch last, known := copied[at]; {
		case here == o.Position:
			copied[at] = here.Offset
		case here.Offset <= o.Offset || known && last == here.Offset || w.mirror.Owner != "":
			changed = append(changed, o)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	// The coordinator refuses a caller without a generation while the group has members.
	err := w.session.CommitOffsets(ctx, name, group.Commit{Caller: group.Caller{Generation: group.NoGeneration}}, changed)
	if errors.Is(err, group.ErrUnknownMember) && w.mirror.Owner == "" {
		return nil
	}
	for _, o := range changed {
		if o.Err == nil && err == nil {
			copied[address{o.Topic.Name, o.Partition}] = o.Offset
		} else if !errors.Is(o.Err, cluster.ErrUnknownTopic) {
			err = cmp.Or(err, o.Err)
		}
	}
	return err
}
