package broker

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/txn"
	"caudal/internal/storage/vfs"
)

// An occupant is a namespace with the topic "orders".
type occupant struct {
	*Session
	t *testing.T
}

func openOccupied(n *cluster.Cluster) (b *Broker, stop func()) {
	groups := group.Open(group.Options{Cluster: n, Logger: clustertest.Logger})
	b = New(Options{Cluster: n, Groups: groups, Dev: true, Logger: clustertest.Logger})
	return b, func() { b.Close(); groups.Close() }
}

func newOccupant(t *testing.T, b *Broker, n cluster.Namespace) occupant {
	if _, err := b.cluster.CreateNamespace(t.Context(), n); err != nil {
		t.Fatal(err)
	}
	s := enterOccupant(t, b, n.Name)
	s.want(errOf(s.CreateTopic(t.Context(), NewTopic{Name: "orders"})), nil)
	return s
}

func enterOccupant(t *testing.T, b *Broker, name string) occupant {
	return occupant{b.ServiceSession(b.cluster.View().Namespace(name), "test"), t}
}

func errOf[T any](_ T, err error) error { return err }

func (s occupant) want(got, want error) {
	s.t.Helper()
	if !errors.Is(got, want) {
		s.t.Fatalf("in %s: got %v, want %v", s.Namespace(), got, want)
	}
}

func (s occupant) commit(name string) error {
	return s.SetGroupOffsets(s.t.Context(), name, []GroupOffset{{Topic: TopicRef{Name: "orders"}, Position: group.Position{Offset: 7}}})
}

func (s occupant) join(ctx context.Context, name string) error {
	return errOf(s.JoinGroup(ctx, name, group.JoinRequest{ProtocolType: group.ConsumerProtocol, Profile: group.Profile{
		SessionTimeout: time.Minute, RebalanceTimeout: time.Minute, Protocols: []group.Protocol{{Name: "range"}},
	}}))
}

func (s occupant) beat(name string) error {
	return errOf(s.Beat(s.t.Context(), name, group.Beat{
		RebalanceTimeout: group.Optional[time.Duration]{Value: time.Minute, Given: true},
		Pattern:          group.Optional[string]{Value: "ord.*", Given: true}, Owned: group.Optional[[]group.Share]{Given: true},
	}))
}

func (s occupant) wantKept(groups, ids int) {
	s.t.Helper()
	gotGroups, err := s.Groups(s.t.Context())
	s.want(err, nil)
	gotIDs, err := s.Transactions(s.t.Context())
	s.want(err, nil)
	if len(gotGroups) != groups || len(gotIDs) != ids {
		s.t.Fatalf("%s has the groups %v and the ids %v, want %d and %d", s.Namespace(), gotGroups, gotIDs, groups, ids)
	}
}

func TestForgettingANamespaceLastsAndSparesTheOthers(t *testing.T) {
	n, ctx := clustertest.Open(t, vfs.NewMem()), t.Context()
	b, stop := openOccupied(n.Cluster)
	gone, kept := newOccupant(t, b, cluster.Namespace{Name: "doomed"}), newOccupant(t, b, cluster.Namespace{Name: "spared"})
	for _, s := range []occupant{gone, kept} {
		s.want(errors.Join(s.commit("offsets"), s.join(ctx, "classic"), s.beat("modern")), nil)
		p, err := s.InitProducer(ctx, "billing", txn.InitRequest{Timeout: time.Minute, Current: txn.NoProducer})
		s.want(err, nil)
		s.want(s.AddGroup(ctx, "billing", p, "offsets"), nil)
		s.wantKept(3, 1)
	}
	waiting := make(chan error)
	go func() { waiting <- gone.join(ctx, "classic") }()
	for members := 0; members < 2; {
		d, err := gone.DescribeGroup(ctx, "classic")
		gone.want(err, nil)
		members = d.MemberCount
	}
	kept.want(b.forgetNamespace(ctx, "spared"), nil)
	doomed := n.View().Namespace("doomed")
	gone.want(n.DeleteNamespace(ctx, doomed), nil)
	gone.want(errors.Join(b.forgetNamespace(ctx, "doomed"), b.forgetNamespace(ctx, "doomed")), nil)
	gone.want(<-waiting, group.ErrUnknownMember)
	gone.want(n.ReleaseName(ctx, cluster.Vacancy{Name: doomed.Name, ID: doomed.ID}), nil)

	stop()
	b, stop = openOccupied(n.Cluster)
	defer stop()
	newOccupant(t, b, cluster.Namespace{Name: "doomed"}).wantKept(0, 0)
	enterOccupant(t, b, "spared").wantKept(3, 1)
}

func TestATierLimitsTheGroupsOfItsNamespace(t *testing.T) {
	n := clustertest.Open(t, vfs.NewMem())
	b, stop := openOccupied(n.Cluster)
	defer stop()
	s, other := newOccupant(t, b, cluster.Namespace{Name: "limited", SKU: cluster.Standard}), newOccupant(t, b, cluster.Namespace{Name: "another", SKU: cluster.Standard})
	const tried, allowed = 1010, 1000
	outcomes, refused := make(chan error), 0
	for i := range tried {
		go func() { outcomes <- s.commit(fmt.Sprint(i)) }()
	}
	for range tried {
		if err := <-outcomes; err != nil {
			s.want(err, group.ErrTooMany)
			refused++
		}
	}
	s.wantKept(allowed, 0)
	if refused != tried-allowed {
		t.Errorf("%d were refused", refused)
	}
	s.want(s.join(t.Context(), "new"), group.ErrTooMany)
	s.want(s.beat("new"), group.ErrTooMany)
	other.want(other.beat("new"), nil)

	groups, _ := s.Groups(t.Context())
	s.want(s.commit(groups[0].Name), nil)
	s.want(s.DeleteGroup(t.Context(), groups[0].Name), nil)
	s.want(s.join(t.Context(), "new"), nil)
}
