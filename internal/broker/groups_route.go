package broker

import (
	"context"
	"errors"
	"fmt"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator"
	"caudal/internal/coordinator/group"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// groupMethods are the operations on groups, each at the node that coordinates the group.
type groupMethods struct {
	join            groupMethod[group.JoinRequest, group.JoinResult]
	sync            groupMethod[group.SyncRequest, group.SyncResult]
	heartbeat       groupMethod[group.Caller, none]
	beat            groupMethod[group.Beat, group.BeatResult]
	rematch         groupMethod[group.Rematch, none]
	leave           groupMethod[[]group.Identity, []peer.Outcome]
	commit          groupMethod[group.Commit, none]
	endTransaction  groupMethod[record.Marker, group.Room]
	checkRoom       groupMethod[none, group.Room]
	positions       groupMethod[group.Query, map[group.Partition]group.Fetched]
	deletePositions groupMethod[map[string][]group.Partition, map[string]bool]
	describe        groupMethod[none, group.Description]
	delete          groupMethod[none, none]
	list            *peer.Method[string, []group.Summary]
	forget          *peer.Method[string, none]
}

type none struct{}

func registerGroupMethods(r *peer.Router, groups *group.Service) groupMethods {
	count := peer.Register(r, "group.count", func(ctx context.Context, p peer.Led, namespace string) (int, error) {
		return groups.Count(ctx, p.Index, namespace)
	})
	if groups != nil {
		groups.CountWith(count.Call)
	}
	return groupMethods{
		join:            registerForGroup(r, "group.join", groups.Join),
		sync:            registerForGroup(r, "group.sync", groups.Sync),
		beat:            registerForGroup(r, "group.beat", groups.Beat),
		positions:       registerForGroup(r, "group.positions", groups.Positions),
		deletePositions: registerForGroup(r, "group.delete-positions", groups.DeletePositions),
		endTransaction:  registerForGroup(r, "group.end-transaction", groups.EndTransaction),
		heartbeat: registerForGroup(r, "group.heartbeat", func(ctx context.Context, id group.ID, c group.Caller) (none, error) {
			return none{}, groups.Heartbeat(ctx, id, c)
		}),
		rematch: registerForGroup(r, "group.rematch", func(ctx context.Context, id group.ID, r group.Rematch) (none, error) {
			return none{}, groups.Rematch(ctx, id, r)
		}),
		leave: registerForGroup(r, "group.leave", func(ctx context.Context, id group.ID, members []group.Identity) ([]peer.Outcome, error) {
			errs, err := groups.Leave(ctx, id, members)
			outcomes := make([]peer.Outcome, len(errs))
			for i := range errs {
				outcomes[i].Err = errs[i]
			}
			return outcomes, err
		}),
		commit: registerForGroup(r, "group.commit", func(ctx context.Context, id group.ID, c group.Commit) (none, error) {
			return none{}, groups.Commit(ctx, id, c)
		}),
		checkRoom: registerForGroup(r, "group.check-room", func(ctx context.Context, id group.ID, _ none) (group.Room, error) {
			return groups.CheckRoom(ctx, id)
		}),
		describe: registerForGroup(r, "group.describe", func(ctx context.Context, id group.ID, _ none) (group.Description, error) {
			return groups.Describe(ctx, id)
		}),
		delete: registerForGroup(r, "group.delete", func(ctx context.Context, id group.ID, _ none) (none, error) {
			return none{}, groups.Delete(ctx, id)
		}),
		list: peer.Register(r, "group.list", func(ctx context.Context, p peer.Led, namespace string) ([]group.Summary, error) {
			return groups.List(ctx, p.Index, namespace)
		}),
		forget: peer.Register(r, "group.forget", func(ctx context.Context, p peer.Led, namespace string) (none, error) {
			return none{}, groups.Forget(ctx, p.Index, namespace)
		}),
	}
}

type groupMethod[Q, R any] struct {
	method *peer.Method[groupRequest[Q], R]
}

type groupRequest[Q any] struct {
	Group group.ID
	Body  Q
}

func registerForGroup[Q, R any](r *peer.Router, name string, handle func(context.Context, group.ID, Q) (R, error)) groupMethod[Q, R] {
	return groupMethod[Q, R]{peer.Register(r, name, func(ctx context.Context, _ peer.Led, q groupRequest[Q]) (R, error) {
		return handle(ctx, q.Group, q.Body)
	})}
}

func (m groupMethod[Q, R]) call(ctx context.Context, s *Session, id group.ID, q Q) (R, error) {
	return m.callWithin(ctx, s.broker, s.reach, id, q)
}

func (m groupMethod[Q, R]) callWithin(ctx context.Context, b *Broker, reach peer.Reach, id group.ID, q Q) (R, error) {
	t, shard := b.home(id)
	result, err := m.method.CallWithin(ctx, reach, t, shard, groupRequest[Q]{id, q})
	return result, forGroup(err)
}

// home is the partition that stores a group.
func (b *Broker) home(id group.ID) (*cluster.Topic, int32) {
	t := b.cluster.Internal(cluster.GroupsTopic)
	return t, coordinator.Home(id.Namespace, id.Name, len(t.Partitions))
}

// forGroup turns trouble with a leader into coordinator.ErrUnavailable, the one
// passing error that callers of group operations know.
func forGroup(err error) error {
	if errors.Is(err, replica.ErrNotLeader) && !errors.Is(err, coordinator.ErrUnavailable) {
		return fmt.Errorf("%w: %w", coordinator.ErrUnavailable, err)
	}
	return err
}

// group authorizes an operation on a group, and places it in the session's namespace.
func (s *Session) group(op access.Operation, name string) (group.ID, error) {
	return group.ID{Namespace: s.Namespace(), Name: name}, forGroup(s.authorize(op, name))
}

// groupToMove is group for joining and committing. What else a member does needs no guard, since it has joined.
func (s *Session) groupToMove(ctx context.Context, name string) (group.ID, error) {
	id, err := s.group(access.UseGroup, name)
	for i := 0; i < len(s.broker.groupGuards) && err == nil; i++ {
		err = forGroup(s.broker.groupGuards[i].check(ctx, s, name))
	}
	return id, err
}

// GroupCoordinator is the node to which a group's members should connect.
func (s *Session) GroupCoordinator(name string) (node int32, err error) {
	id, err := s.group(access.DescribeGroup, name)
	if err != nil {
		return cluster.NoNode, err
	}
	t, shard := s.broker.home(id)
	if node = s.broker.cluster.Leader(t.Partitions[shard]).Node; node == cluster.NoNode {
		return node, forGroup(replica.ErrNoLeader)
	}
	return node, nil
}
