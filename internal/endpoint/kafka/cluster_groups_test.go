package kafka_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *conn) groups() (names []string) {
	c.t.Helper()
	resp := c.roundTrip(&kmsg.ListGroupsRequest{Version: 4}).(*kmsg.ListGroupsResponse)
	wantCode(c.t, resp.ErrorCode, nil)
	for _, g := range resp.Groups {
		names = append(names, g.Group)
	}
	return names
}

func TestAGroupOutlivesItsCoordinator(t *testing.T) {
	c := startCluster(t, 3)
	c.place("orders", [][]int32{{1, 2, 3}})
	var all []string
	for _, n := range c.Nodes {
		name := c.groupAt(n)
		all = append(all, name)
		wantCode(t, c.dial(n).commit(name, nonMember, "orders", "", 1), nil)
		wantValues(t, c.dial(n).groups(), name)
	}
	wantValues(t, c.dialBalanced(c.Nodes[0]).groups(), slices.Sorted(slices.Values(all))...)

	group, first := all[0], c.dial(c.Nodes[0])
	member := first.joinAlone(group)
	wantCode(t, first.commit(group, member, "orders", "", 5), nil)
	wantCode(t, c.dial(c.Nodes[1]).heartbeat(group, member), kerr.NotCoordinator)

	c.Nodes[0].Kill()
	second := c.coordinator(group)
	at := c.dial(second)
	c.awaitCode(nil, func() int16 { return at.heartbeat(group, member) })
	equal(t, "offsets", at.committed(group), "orders[5]")
	wantCode(t, at.commit(group, member, "orders", "", 6), nil)

	// A join that waits for the first member is sent on when the partition goes back to its preferred leader.
	newcomer := c.dial(second)
	newcomer.send(joinRequest(group))
	c.awaitCode(kerr.RebalanceInProgress, func() int16 { return at.heartbeat(group, member) })
	c.Nodes[0].Start()
	c.Settle()
	wantCode(t, newcomer.receive(joinRequest(group)).(*kmsg.JoinGroupResponse).ErrorCode, kerr.NotCoordinator)
	equal(t, "offsets", c.dial(c.Nodes[0]).committed(group), "orders[6]")
}

func TestGroupsMoveToNodesThatJoinLater(t *testing.T) {
	c := startCluster(t, 1)
	first := c.dial(c.Nodes[0])
	first.createTopic("orders", 1)
	member := first.joinAlone("billing")
	wantCode(t, first.commit("billing", member, "orders", "", 5), nil)

	c.Add()
	c.Add()
	c.Settle()
	c.Nodes[0].Kill()
	at := c.dial(c.coordinator("billing"))
	c.awaitCode(nil, func() int16 { return at.heartbeat("billing", member) })
	equal(t, "offsets", at.committed("billing"), "orders[5]")
}

func TestForwardedGroupRequestsGetKafkasAnswers(t *testing.T) {
	c := startCluster(t, 3)
	playTranscripts(t, c.Nodes[0].Info().Listeners[balanced], func() string {
		for {
			if prefix := uniquePrefix(); c.coordinator(prefix+"g") != c.Nodes[0] {
				return prefix
			}
		}
	})
}
