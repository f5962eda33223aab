package compat

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/protocol"
)

const teamPartitions = 8

// team is a group of one client's consumers on one topic.
type team struct {
	observer
	client                 client
	topic, group, assignor string

	shares map[string][]int32          // by client id
	due    map[string][]protocol.Event // what each member has yet to show that it read
	orders int
}

func newTeam(t *testing.T, c client, assignor string) *team {
	o := observe(t)
	return &team{observer: o, client: c, topic: o.newTopic(teamPartitions), group: uniqueName(t), assignor: assignor,
		due: map[string][]protocol.Event{}}
}

func (g *team) join(id, instance string) *process {
	p := g.client.start(g.t, id)
	p.write(protocol.Command{Op: protocol.Consume, Group: g.group, Topics: []string{g.topic}, Assignor: g.assignor, Instance: instance})
	return p
}

// work waits until these members share the partitions, then has them read and commit some orders.
func (g *team) work(members ...*process) {
	g.t.Helper()
	g.shares = g.awaitShared(g.group, g.assignor, teamPartitions, members...)
	for _, e := range g.write(g.topic, orders(g.orders, 200)) {
		for id, share := range g.shares {
			if slices.Contains(share, e.Partition) {
				g.due[id] = append(g.due[id], e)
			}
		}
		g.orders++
	}
	g.awaitCommitted(g.group, []string{g.topic}, members...)
}

// leave closes a member, which must have read the orders of its shares and no others.
func (g *team) leave(member *process) {
	g.t.Helper()
	requireSame(g.t, g.due[member.id], member.finish())
	delete(g.due, member.id)
}

func TestEagerMembersShareAndTakeOver(t *testing.T) {
	t.Parallel()
	forEach(t, clients, func(t *testing.T, c client) {
		g := newTeam(t, c, protocol.Eager)
		a := g.join("a", "")
		g.work(a)
		b := g.join("b", "")
		g.work(a, b)
		g.leave(a)
		g.work(b)
		g.leave(b)
	})
}

func TestCooperativeMemberGivesUpOnlyWhatMoves(t *testing.T) {
	t.Parallel()
	forEach(t, clientsWith(cooperative), func(t *testing.T, c client) {
		g := newTeam(t, c, protocol.Cooperative)
		a := g.join("a", "")
		g.work(a)
		b := g.join("b", "")
		g.work(a, b)
		require.ElementsMatch(t, g.shares["b"], a.takeRevoked())
		g.leave(a)
		g.work(b)
		require.Empty(t, b.takeRevoked())
		g.leave(b)
	})
}

func TestStaticMemberReturnsWithoutARebalance(t *testing.T) {
	t.Parallel()
	forEach(t, clientsWith(staticMembers), func(t *testing.T, c client) {
		g := newTeam(t, c, protocol.Eager)
		a := g.join("a", "host-a")
		g.work(a)
		b := g.join("b", "host-b")
		g.work(a, b)
		shares := g.shares
		require.NotEmpty(t, a.takeRevoked(), "a rebalance shows as a revocation")

		g.leave(b)
		b = g.join("b", "host-b")
		g.work(a, b)
		require.Equal(t, shares, g.shares)
		require.Empty(t, a.takeRevoked())
		g.leave(a)
		g.leave(b)
	})
}
