package group

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/coordinator"
	"caudal/internal/record"
)

// Options configure a Service.
type Options struct {
	Cluster *cluster.Cluster
	Logger  *slog.Logger
	// InitialRebalanceDelay is how long an empty group waits for more members
	// after its first, so that a fleet that starts together rebalances once.
	InitialRebalanceDelay time.Duration
	// Retention is how long a position outlasts its use. 0 means DefaultRetention.
	Retention time.Duration
}

// Service is the groups that this node coordinates, of every namespace. It is safe
// for concurrent use, and keeps the byte slices of the requests that it is given.
type Service struct {
	cluster *cluster.Cluster
	runtime *coordinator.Runtime[*machine]
	census  Census
	placing chan struct{} // is full while a group is given a place
}

// Open returns at once. Calls wait for their group to be loaded.
func Open(o Options) *Service {
	s := &Service{cluster: o.Cluster, placing: make(chan struct{}, 1)}
	settings := settings{o.InitialRebalanceDelay, cmp.Or(o.Retention, DefaultRetention)}
	create := func() *machine { return newMachine(settings, clusterCatalog{o.Cluster}) }
	s.runtime = coordinator.Start(coordinator.Internal(o.Cluster, cluster.GroupsTopic), create, o.Logger.With("coordinator", "groups"))
	return s
}

// Close ends the calls that are waiting. It must come before the partitions close.
func (s *Service) Close() { s.runtime.Close() }

func (s *Service) shard(id ID) *coordinator.Shard[*machine] {
	return s.runtime.Shard(id.Namespace, id.Name)
}

// do runs an operation whose only answer is an error.
func (s *Service) do(ctx context.Context, id ID, operation func(*machine, *step) error) error {
	_, err := coordinator.Do(ctx, s.shard(id), func(m *machine, st *step) (struct{}, error) {
		return struct{}{}, operation(m, st)
	})
	return err
}

// Join waits until the caller has a place in a generation.
func (s *Service) Join(ctx context.Context, id ID, r JoinRequest) (JoinResult, error) {
	freshID := newMemberID(r)
	return withPlace(ctx, s, id, func() (JoinResult, error) {
		return coordinator.Await(ctx, s.shard(id), func(m *machine, st *step, reply joinReply) { m.join(st, id, r, freshID, reply) })
	})
}

// newMemberID starts with a name that people will know. A static member's must be
// its instance id and a dash, by which franz-go knows a leader from before a restart.
func newMemberID(r JoinRequest) string {
	name := r.InstanceID
	if name == "" {
		name = strings.ToValidUTF8(r.ClientID[:min(len(r.ClientID), MaxNameBytes)], "")
	}
	return fmt.Sprintf("%s-%s", name, strings.ToLower(rand.Text()))
}

// Sync waits until the leader has given the caller its assignment.
func (s *Service) Sync(ctx context.Context, id ID, r SyncRequest) (SyncResult, error) {
	return coordinator.Await(ctx, s.shard(id), func(m *machine, st *step, reply syncReply) {
		m.sync(st, id, r, reply)
	})
}

// Heartbeat renews a member's session. ErrRebalancing tells it to join again.
func (s *Service) Heartbeat(ctx context.Context, id ID, c Caller) error {
	return s.do(ctx, id, func(m *machine, st *step) error { return m.heartbeat(st, id, c) })
}

// Beat lets a member join, stay in or leave a modern group.
func (s *Service) Beat(ctx context.Context, id ID, r Beat) (BeatResult, error) {
	var freshID string
	if r.MemberID == "" {
		freshID = strings.ToLower(rand.Text())
	}
	return withPlace(ctx, s, id, func() (BeatResult, error) {
		return coordinator.Do(ctx, s.shard(id), func(m *machine, st *step) (BeatResult, error) { return m.beat(st, id, r, freshID) })
	})
}

// Rematch answers a BeatResult.StalePattern. The member hears of it at its next beat.
func (s *Service) Rematch(ctx context.Context, id ID, r Rematch) error {
	return s.do(ctx, id, func(m *machine, st *step) error { return m.rematch(st, id, r) })
}

// Leave removes members, and gives the outcome for each. A static member may be
// named by its instance id alone.
func (s *Service) Leave(ctx context.Context, id ID, members []Identity) ([]error, error) {
	return coordinator.Do(ctx, s.shard(id), func(m *machine, st *step) ([]error, error) {
		return m.leave(st, id, members)
	})
}

// Commit stores all of the positions or none. A caller with NoGeneration may
// commit while the group has no members, and creates the group if need be.
func (s *Service) Commit(ctx context.Context, id ID, c Commit) error {
	for p := range c.Positions {
		if s.cluster.View().TopicByID(p.Topic) == nil { // the node that took the request may be ahead of this one
			if err := s.cluster.Sync(ctx); err != nil {
				return fmt.Errorf("%w: catch up with the metadata: %s", coordinator.ErrUnavailable, err.Error())
			}
			break
		}
	}
	_, err := withPlace(ctx, s, id, func() (struct{}, error) {
		return struct{}{}, s.do(ctx, id, func(m *machine, st *step) error { return m.commit(st, id, c) })
	})
	return err
}

// EndTransaction stores or drops the positions that a producer has sent, and
// refuses any more in that transaction. It ignores a marker that it has had.
func (s *Service) EndTransaction(ctx context.Context, id ID, marker record.Marker) (Room, error) {
	return coordinator.Do(ctx, s.shard(id), func(m *machine, st *step) (Room, error) {
		m.endTransaction(st, id, marker)
		return m.room(id.Namespace), nil
	})
}

// Positions gives what a group has committed. An unknown group has committed nothing.
func (s *Service) Positions(ctx context.Context, id ID, q Query) (map[Partition]Fetched, error) {
	return coordinator.Do(ctx, s.shard(id), func(m *machine, _ *step) (map[Partition]Fetched, error) {
		return m.positions(id, q)
	})
}

// DeletePositions forgets positions, listed under their topics' names. It
// spares the topics that a member is subscribed to, and returns those.
func (s *Service) DeletePositions(ctx context.Context, id ID, topics map[string][]Partition) (map[string]bool, error) {
	return coordinator.Do(ctx, s.shard(id), func(m *machine, st *step) (map[string]bool, error) {
		return m.deletePositions(st, id, topics)
	})
}

// Describe gives a group's state and members.
func (s *Service) Describe(ctx context.Context, id ID) (Description, error) {
	return coordinator.Do(ctx, s.shard(id), func(m *machine, _ *step) (Description, error) {
		return m.describe(id)
	})
}

// List gives the groups that one shard has in a namespace.
func (s *Service) List(ctx context.Context, shard int32, namespace string) ([]Summary, error) {
	return coordinator.Do(ctx, s.runtime.Shards()[shard], func(m *machine, st *step) ([]Summary, error) {
		return m.list(st, namespace), nil
	})
}

// Delete removes a group that has no members, and its positions.
func (s *Service) Delete(ctx context.Context, id ID) error {
	return s.do(ctx, id, func(m *machine, st *step) error { return m.delete(st, id) })
}
