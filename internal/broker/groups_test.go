package broker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/coordinator"
	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/txn"
	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

// openWithGroups has the topics "orders" and "refunds", of two partitions each.
func openWithGroups(t *testing.T) (*broker.Broker, *broker.Session) {
	n := clustertest.Open(t, vfs.NewMem())
	groups := group.Open(group.Options{Cluster: n.Cluster, Logger: clustertest.Logger})
	t.Cleanup(groups.Close)
	b := broker.New(broker.Options{
		Cluster: n.Cluster, Groups: groups, Dev: true, DefaultPartitions: 2, Logger: clustertest.Logger,
	})
	root := loginAsRoot(t, b)
	createTopics(t, root, "orders", "refunds")
	return b, root
}

func offsetAt(topic string, partition int32, offset record.Offset) broker.GroupOffset {
	return broker.GroupOffset{Topic: broker.TopicRef{Name: topic}, Partition: partition, Position: group.Position{Offset: offset}}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

var consumerJoin = group.JoinRequest{
	ProtocolType: group.ConsumerProtocol,
	Profile:      group.Profile{SessionTimeout: time.Minute, RebalanceTimeout: time.Minute, Protocols: []group.Protocol{{Name: "range"}}},
}

func TestAGroupsReportJoinsOffsetsAssignmentsAndLag(t *testing.T) {
	_, s := openWithGroups(t)
	ctx := t.Context()
	for range 3 {
		wantError(t, "produce", produce(ctx, s, "orders"), nil)
	}
	wantError(t, "set", s.SetGroupOffsets(ctx, "billing", []broker.GroupOffset{offsetAt("orders", 0, 1), offsetAt("refunds", 1, 9)}), nil)

	joined := must(s.JoinGroup(ctx, "billing", consumerJoin))(t)
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{
		{Topic: "orders", Partitions: []int32{1, 0, 2}}, {Topic: "missing", Partitions: []int32{0}},
	}}
	must(s.SyncGroup(ctx, "billing", group.SyncRequest{
		Caller:      group.Caller{Identity: group.Identity{MemberID: joined.MemberID}, Generation: joined.Generation},
		Assignments: map[string][]byte{joined.MemberID: assignment.AppendTo(nil)},
	}))(t)
	wantError(t, "set while active", s.SetGroupOffsets(ctx, "billing", []broker.GroupOffset{offsetAt("orders", 0, 0)}), group.ErrNotEmpty)

	want := []broker.GroupProgress{
		{Topic: "orders", Partition: 0, MemberID: joined.MemberID, Committed: 1, End: 3, Lag: 2},
		{Topic: "orders", Partition: 1, MemberID: joined.MemberID, Committed: -1, Lag: -1},
		{Topic: "refunds", Partition: 1, Committed: 9},
	}
	if got := must(s.ReportGroup(ctx, "billing"))(t).Progress; !slices.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestSettingOffsetsStoresAllOrNone(t *testing.T) {
	_, s := openWithGroups(t)
	offsets := []broker.GroupOffset{offsetAt("orders", 0, 1), offsetAt("orders", 2, 1)}
	wantError(t, "set", s.SetGroupOffsets(t.Context(), "billing", offsets), cluster.ErrUnknownPartition)
	wantError(t, "report", errorOf(s.ReportGroup(t.Context(), "billing")), group.ErrNotFound)
}

func TestAPairsOffsetsAreAcknowledgedOnlyByANodeThatIsSureOfItsSide(t *testing.T) {
	offsets := func() []broker.GroupOffset { return []broker.GroupOffset{offsetAt("orders", 0, 1)} }
	for name, c := range map[string]struct {
		store    func(context.Context, *broker.Session) error
		draining error
	}{
		"commit": {func(ctx context.Context, s *broker.Session) error {
			return s.CommitOffsets(ctx, "billing", group.Commit{Caller: group.Caller{Generation: group.NoGeneration}}, offsets())
		}, coordinator.ErrUnavailable},
		"set": {func(ctx context.Context, s *broker.Session) error {
			return s.SetGroupOffsets(ctx, "billing", offsets())
		}, cluster.ErrPassive},
	} {
		t.Run(name, func(t *testing.T) {
			b, s := openWithGroups(t)
			ctx, cl := t.Context(), b.Cluster()
			become := func(role cluster.PairRole) error {
				return errorOf(cl.SetPair(ctx, cl.View().Namespace(s.Namespace()), &cluster.Pair{Alias: "events.example", Role: role}))
			}
			cutOff := func(context.Context) error { return cluster.ErrNoController }

			b.SyncWith(cutOff)
			wantError(t, "cut off without a pair", c.store(ctx, s), nil)

			b.SyncWith(cl.Sync)
			wantError(t, "pair", become(cluster.Primary), nil)
			wantError(t, "on the primary", c.store(ctx, s), nil)

			s.Begin()
			must(s.Groups(ctx))(t) // The request now has a confirmation from before its commit.
			b.SyncWith(cutOff)
			err := c.store(ctx, s)
			wantError(t, "cut off", err, broker.ErrUnconfirmed)
			wantError(t, "cut off", err, coordinator.ErrUnavailable)

			b.SyncWith(func(context.Context) error { return become(cluster.Draining) })
			wantError(t, "late to hear of a failover", c.store(ctx, s), c.draining)
		})
	}
}

func TestTransactionsCannotNameMissingGroupsWithoutEnd(t *testing.T) {
	b, s := openWithGroups(t)
	ctx, shards := t.Context(), len(b.Cluster().Internal(cluster.GroupsTopic).Partitions)
	var names []string // of one shard
	for i := 0; len(names) < group.MaxShardEndings+2; i++ {
		if name := fmt.Sprint(i); coordinator.Home(s.Namespace(), name, shards) == 0 {
			names = append(names, name)
		}
	}
	// begin aborts the last transaction, and waits for its markers.
	begin := func() txn.Producer {
		for {
			p, err := s.InitProducer(ctx, "till", txn.InitRequest{Timeout: txn.MaxTimeout, Current: txn.NoProducer})
			if !errors.Is(err, txn.ErrConcurrent) {
				return must(p, err)(t)
			}
		}
	}
	existing, missing, p := names[0], names[1], begin()
	for _, name := range names[2:] {
		if err := s.AddGroup(ctx, "till", p, name); err != nil {
			t.Fatal(err)
		}
	}
	p = begin()
	offsets := []broker.GroupOffset{offsetAt("orders", 0, 1)}
	commit := func(name string) error {
		return s.CommitInTransaction(ctx, broker.TransactionalCommit{
			Name: "till", Producer: p, Group: name, Caller: group.Caller{Generation: group.NoGeneration}, Add: true,
		}, offsets)
	}
	wantError(t, "add a missing group", s.AddGroup(ctx, "till", p, missing), group.ErrTooMany)
	wantError(t, "commit in a missing group", commit(missing), group.ErrTooMany)
	wantError(t, "create a group", s.SetGroupOffsets(ctx, existing, offsets), nil)
	wantError(t, "commit in an existing group", commit(existing), nil)

	own := must(s.Transactor(ctx, "service", missing, time.Minute))(t)
	positions := broker.Positions{{Topic: b.Cluster().View().Topic(s.Namespace(), "orders").ID}: {}}
	wantError(t, "a service's first commit", own.Commit(ctx, positions, func(context.Context) error { return nil }), nil)
}

func TestEveryGroupMethodChecksRights(t *testing.T) {
	b, root := openWithGroups(t)
	ctx := t.Context()
	sender := login(t, b, must(root.PutRule(ctx, "", "sender", access.Send))(t), "")
	listener := login(t, b, must(root.PutRule(ctx, "", "listener", access.Listen))(t), "")
	for what, err := range map[string]error{
		"GroupCoordinator":    errorOf(sender.GroupCoordinator("billing")),
		"JoinGroup":           errorOf(sender.JoinGroup(ctx, "billing", consumerJoin)),
		"SyncGroup":           errorOf(sender.SyncGroup(ctx, "billing", group.SyncRequest{})),
		"Heartbeat":           sender.Heartbeat(ctx, "billing", group.Caller{}),
		"Beat":                errorOf(sender.Beat(ctx, "billing", group.Beat{})),
		"DescribeModernGroup": errorOf(sender.DescribeModernGroup(ctx, "billing")),
		"LeaveGroup":          errorOf(sender.LeaveGroup(ctx, "billing", nil)),
		"CommitOffsets":       sender.CommitOffsets(ctx, "billing", group.Commit{}, nil),
		"SetGroupOffsets":     sender.SetGroupOffsets(ctx, "billing", nil),
		"FetchOffsets":        sender.FetchOffsets(ctx, "billing", group.Query{}, nil),
		"GroupOffsets":        errorOf(sender.GroupOffsets(ctx, "billing", group.Query{})),
		"DescribeGroup":       errorOf(sender.DescribeGroup(ctx, "billing")),
		"ReportGroup":         errorOf(sender.ReportGroup(ctx, "billing")),
		"DeleteGroup":         listener.DeleteGroup(ctx, "billing"),
		"DeleteOffsets":       listener.DeleteOffsets(ctx, "billing", nil),
	} {
		wantError(t, what, err, access.ErrGroupDenied)
	}
	wantError(t, "set", root.SetGroupOffsets(ctx, "billing", []broker.GroupOffset{offsetAt("orders", 0, 1)}), nil)
	if hidden, seen := must(sender.Groups(ctx))(t), must(listener.Groups(ctx))(t); len(hidden) != 0 || len(seen) != 1 {
		t.Errorf("the sender lists %v, and the listener %v", hidden, seen)
	}
}

func TestAConfinedSessionReachesOnlyItsTopicsOffsets(t *testing.T) {
	b, root := openWithGroups(t)
	ctx := t.Context()
	s := login(t, b, must(root.PutRule(ctx, "orders", "till", access.Listen))(t), "orders")
	wantError(t, "set", root.SetGroupOffsets(ctx, "billing", []broker.GroupOffset{offsetAt("refunds", 0, 7)}), nil)

	offsets := []broker.GroupOffset{offsetAt("orders", 0, 1), offsetAt("refunds", 0, 1)}
	wantError(t, "commit", s.CommitOffsets(ctx, "billing", group.Commit{Caller: group.Caller{Generation: group.NoGeneration}}, offsets), nil)
	wantError(t, "commit in its topic", offsets[0].Err, nil)
	wantError(t, "commit in another", offsets[1].Err, access.ErrTopicDenied)

	wantError(t, "fetch", s.FetchOffsets(ctx, "billing", group.Query{}, offsets), nil)
	wantError(t, "fetch in another topic", offsets[1].Err, access.ErrTopicDenied)
	if offsets[0].Offset != 1 || offsets[1].Offset != -1 {
		t.Errorf("it fetched %+v", offsets)
	}
	if seen := must(s.GroupOffsets(ctx, "billing", group.Query{}))(t); len(seen) != 1 || seen[0].Topic.Name != "orders" {
		t.Errorf("it lists %+v", seen)
	}
	if all := must(root.GroupOffsets(ctx, "billing", group.Query{}))(t); len(all) != 2 || all[1].Offset != 7 {
		t.Errorf("the group has %+v", all)
	}
}

func TestAPatternFollowsTheTopicsThatTheMemberMaySee(t *testing.T) {
	b, root := openWithGroups(t)
	ctx := t.Context()
	confined := login(t, b, must(root.PutRule(ctx, "orders", "till", access.Listen))(t), "orders")
	join := func(id string) group.Beat {
		r := group.Beat{Caller: group.Caller{Identity: group.Identity{MemberID: id}}}
		r.RebalanceTimeout = group.Optional[time.Duration]{Value: time.Minute, Given: true}
		r.Pattern, r.Owned.Given = group.Optional[string]{Value: ".*s", Given: true}, true
		return r
	}
	wantTargets := func(want string) {
		t.Helper()
		var got string
		for _, m := range must(root.DescribeModernGroup(ctx, "billing"))(t).Members {
			var topics []string
			for _, share := range m.Standing.Target {
				topics = append(topics, share.Topic)
			}
			slices.Sort(topics)
			got += fmt.Sprint(m.MemberID, topics)
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	named := join("till")
	named.Topics = group.Optional[[]string]{Value: []string{"orders", "refunds"}, Given: true}
	wantError(t, "a hidden topic by name", errorOf(confined.Beat(ctx, "billing", named)), access.ErrTopicDenied)
	must(confined.Beat(ctx, "billing", join("till")))(t)
	wantTargets("till[orders]")
	must(confined.DescribeModernGroup(ctx, "billing"))(t)

	epoch := must(root.Beat(ctx, "billing", join("root")))(t).Epoch
	wantTargets("root[refunds]till[orders]")
	wantError(t, "describing a hidden topic", errorOf(confined.DescribeModernGroup(ctx, "billing")), access.ErrTopicDenied)

	createTopics(t, root, "returns", "audit")
	for range 2 {
		must(root.Beat(ctx, "billing", group.Beat{Caller: group.Caller{Identity: group.Identity{MemberID: "root"}, Generation: epoch}}))(t)
	}
	wantTargets("root[refunds returns]till[orders]")
}
