package group

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"caudal/internal/cluster"
	"caudal/internal/coordinator"
)

// errNeedsPlace asks for the operation again, once the namespace's groups have been
// counted. They are in every shard, so a machine cannot do that.
var errNeedsPlace = errors.New("the group needs a place in its namespace")

// A Census gives Count at the leader of a shard.
type Census func(ctx context.Context, groups *cluster.Topic, shard int32, namespace string) (int, error)

// CountWith must come before any call that can create a group.
func (s *Service) CountWith(census Census) { s.census = census }

// Count is the number of groups that one shard has in a namespace.
func (s *Service) Count(ctx context.Context, shard int32, namespace string) (int, error) {
	return coordinator.Do(ctx, s.runtime.Shards()[shard], func(m *machine, _ *step) (n int, _ error) {
		for id := range m.groups {
			if id.Namespace == namespace {
				n++
			}
		}
		return n, nil
	})
}

// withPlace runs an operation, and again if its group first has to be given a place.
func withPlace[T any](ctx context.Context, s *Service, id ID, operation func() (T, error)) (T, error) {
	for {
		result, err := operation()
		if !errors.Is(err, errNeedsPlace) {
			return result, err
		}
		if err := s.place(ctx, id); err != nil {
			return result, err
		}
	}
}

// place creates an empty group if its namespace has room. A node does so for one group
// at a time, so a race passes the limit by less than the number of nodes.
func (s *Service) place(ctx context.Context, id ID) error {
	select {
	case s.placing <- struct{}{}:
		defer func() { <-s.placing }()
	case <-ctx.Done():
		return fmt.Errorf("%w: %s", coordinator.ErrUnavailable, ctx.Err().Error())
	}
	t := s.cluster.Internal(cluster.GroupsTopic)
	counts := make([]int, len(t.Partitions))
	var calls errgroup.Group
	for i := range counts {
		calls.Go(func() (err error) {
			counts[i], err = s.census(ctx, t, int32(i), id.Namespace)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return fmt.Errorf("%w: count the namespace's groups: %s", coordinator.ErrUnavailable, err.Error())
	}
	total := 0
	for _, n := range counts {
		total += n
	}
	return s.do(ctx, id, func(m *machine, st *step) error {
		if limit := m.topics.maxGroups(id.Namespace); m.groups[id] == nil && limit > 0 && total >= limit {
			return fmt.Errorf("%w: its tier allows %d; delete some", ErrTooMany, limit)
		}
		m.ensure(id).noteVacancy(st.Now)
		return nil
	})
}

func (m *machine) checkPlace(id ID) error {
	if m.groups[id] == nil && m.topics.maxGroups(id.Namespace) > 0 {
		return errNeedsPlace
	}
	return nil
}

// Forget removes all that one shard has of a deleted namespace. Members that wait get ErrUnknownMember.
func (s *Service) Forget(ctx context.Context, shard int32, namespace string) error {
	return coordinator.Forget(ctx, s.cluster, s.runtime.Shards()[shard], namespace, (*machine).forgetNamespace)
}

func (m *machine) forgetNamespace(st *step, namespace string) (done bool) {
	for id, g := range m.groups {
		if st.IsLarge() {
			return false
		}
		if id.Namespace == namespace {
			g.removeAll(st, func(*member) bool { return true })
			m.discard(st, g)
		}
	}
	for key := range m.endings {
		if st.IsLarge() {
			return false
		}
		if key.group.Namespace == namespace {
			m.dropEnding(key)
			st.Delete(endingKey(key))
		}
	}
	return true
}
