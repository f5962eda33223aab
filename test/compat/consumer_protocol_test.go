package compat

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/protocol"
)

// awaitBalanced waits until these members share that many partitions evenly under the consumer
// protocol, and returns their numbers by client id.
func (o observer) awaitBalanced(group string, partitions int, members ...*process) (shares map[string][]int32) {
	o.t.Helper()
	await(o.t, func() error {
		groups, err := o.DescribeConsumerGroups(o.t.Context(), group)
		g := groups[group]
		if err := errors.Join(err, g.Err); err != nil {
			return err
		}
		shares = map[string][]int32{}
		for _, m := range g.Members {
			m.Assignment.Each(func(_ string, p int32) { shares[m.ClientID] = append(shares[m.ClientID], p) })
			slices.Sort(shares[m.ClientID])
		}
		uneven := slices.ContainsFunc(members, func(p *process) bool { return len(shares[p.id]) != partitions/len(members) })
		if g.State != "Stable" || len(g.Members) != len(members) || uneven {
			return fmt.Errorf("the group is %q with %d members and shares %v", g.State, len(g.Members), shares)
		}
		return nil
	}, members...)
	return shares
}

func TestServerSideAssignmentFollowsAPatternAndKeepsAStaticMembersPlace(t *testing.T) {
	t.Parallel()
	forEach(t, clientsWith(serverSideAssignment), func(t *testing.T, c client) {
		o, group, prefix := observe(t), uniqueName(t), uniqueName(t)
		first, second := prefix+"-1", prefix+"-2"
		join := func(id string) *process {
			p := c.start(t, id)
			p.write(protocol.Command{
				Op: protocol.Consume, Group: group, Topics: []string{"^" + prefix + "-[0-9]"}, Assignor: protocol.ServerSide, Instance: "host-" + id,
			})
			return p
		}
		o.createTopic(first, 4)
		a := join("a")
		sent := o.write(first, orders(0, 200))
		o.awaitCommitted(group, []string{first}, a)
		b := join("b")
		require.ElementsMatch(t, o.awaitBalanced(group, 4, a, b)["b"], a.takeRevoked(), "only what moves is revoked")

		o.createTopic(second, 2)
		o.createTopic(prefix+"-other", 1)
		o.write(prefix+"-other", orders(0, 1))
		shares := o.awaitBalanced(group, 6, a, b)
		sent = append(sent, o.write(second, orders(200, 200))...)
		o.awaitCommitted(group, []string{second}, a, b)
		a.takeRevoked()

		read := b.finish()
		b = join("b")
		sent = append(sent, o.write(first, orders(400, 200))...)
		o.awaitCommitted(group, []string{first}, a, b)
		require.Equal(t, shares, o.awaitBalanced(group, 6, a, b))
		require.Empty(t, a.takeRevoked())
		requireSame(t, byOffset(sent), byOffset(slices.Concat(read, a.finish(), b.finish())))
	})
}

func TestRollingMigrationBothWaysReadsEachEventOnce(t *testing.T) {
	t.Parallel()
	forEach(t, clientsWith(serverSideAssignment), func(t *testing.T, c client) {
		o, group := observe(t), uniqueName(t)
		topic, assignors := o.newTopic(teamPartitions), map[*process]string{}
		join := func(id, assignor string) *process {
			p := c.start(t, id)
			assignors[p] = assignor
			p.write(protocol.Command{Op: protocol.Consume, Group: group, Topics: []string{topic}, Assignor: assignor})
			return p
		}
		reads := map[protocol.Position][]string{}
		leave := func(p *process) {
			for _, e := range p.finish() {
				reads[e.Position] = append(reads[e.Position], p.id+" with "+assignors[p])
			}
		}
		stopWriting := keepWriting(t, topic)

		// The group goes up from cooperative members, and comes down to eager ones.
		a, b := join("a", protocol.Cooperative), join("b", protocol.Cooperative)
		o.awaitShared(group, protocol.Cooperative, teamPartitions, a, b)
		for _, step := range []struct {
			member   **process
			assignor string
		}{{&a, protocol.ServerSide}, {&b, protocol.ServerSide}, {&a, protocol.Eager}} {
			leave(*step.member)
			*step.member = join((*step.member).id, step.assignor)
			o.awaitBalanced(group, teamPartitions, a, b)
			o.awaitCommittedPast(group, topic, a, b)
		}
		leave(b)
		b = join("b", protocol.Eager)
		o.awaitShared(group, protocol.Eager, teamPartitions, a, b)

		written := stopWriting()
		o.awaitCommitted(group, []string{topic}, a, b)
		leave(a)
		leave(b)
		require.Len(t, reads, written)
		maps.DeleteFunc(reads, func(_ protocol.Position, readers []string) bool { return len(readers) == 1 })
		require.Empty(t, reads, "events that were read again")
	})
}

// keepWriting writes to every partition until the function that it returns is called, which gives the count.
func keepWriting(t *testing.T, topic string) func() int {
	producer, stop, written := connect(t), make(chan struct{}), 0
	var writing sync.WaitGroup
	writing.Go(func() {
		for pace := time.Tick(50 * time.Millisecond); !closed(stop); <-pace {
			if err := producer.ProduceSync(t.Context(), protocol.Records(topic, orders(written, 10))...).FirstErr(); err != nil {
				t.Error(err)
				return
			}
			written += 10
		}
	})
	finish := sync.OnceValue(func() int { close(stop); writing.Wait(); return written })
	t.Cleanup(func() { finish() })
	return finish
}

// awaitCommittedPast waits until the group has got beyond the present end of every partition.
func (o observer) awaitCommittedPast(group, topic string, members ...*process) {
	o.t.Helper()
	ends := o.ends(topic)[topic]
	await(o.t, func() error {
		committed, err := o.FetchOffsets(o.t.Context(), group)
		for partition, end := range ends {
			if at, _ := committed.Lookup(topic, partition); err == nil && at.At <= end.Offset {
				err = fmt.Errorf("the group is at %d of %d in partition %d", at.At, end.Offset, partition)
			}
		}
		return err
	}, members...)
}

func byOffset(events []protocol.Event) []protocol.Event {
	return slices.SortedFunc(slices.Values(events), func(a, b protocol.Event) int { return cmp.Compare(a.Offset, b.Offset) })
}
