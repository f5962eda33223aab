package compat

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/protocol"
)

func TestTopicAdmin(t *testing.T) {
	forEach(t, clientsWith(topicAdmin), func(t *testing.T, c client) {
		o, p, topic := observe(t), c.start(t, "admin"), uniqueName(t)
		do := func(op protocol.Op, number int64) []string {
			return p.call(protocol.Command{Op: op, Topic: topic, Number: number}).Values
		}
		brokers, err := o.ListBrokers(t.Context())
		require.NoError(t, err)
		require.Contains(t, do(protocol.Brokers, 0), net.JoinHostPort(brokers[0].Host, fmt.Sprint(brokers[0].Port)))

		do(protocol.CreateTopic, 3)
		o.awaitPartitions(topic, 3)
		require.Contains(t, do(protocol.Topics, 0), topic)
		do(protocol.GrowTopic, 5)
		o.awaitPartitions(topic, 5)
		require.Equal(t, []string{"5"}, do(protocol.Partitions, 0))

		do(protocol.SetRetention, 86_400_000)
		o.awaitSetting(topic, "retention.ms", "86400000")
		if c.has(configAdmin) {
			require.Equal(t, []string{"86400000"}, do(protocol.Retention, 0))
		}

		do(protocol.DeleteTopic, 0)
		o.awaitDeleted(topic)
		require.NotContains(t, do(protocol.Topics, 0), topic)
		p.finish()
	})
}

func TestGroupAdmin(t *testing.T) {
	t.Parallel()
	forEach(t, clientsWith(groupAdmin), func(t *testing.T, c client) {
		o, p, group := observe(t), c.start(t, "admin"), uniqueName(t)
		topic := o.newTopic(1)
		do := func(op protocol.Op) []string {
			return p.call(protocol.Command{Op: op, Topic: topic, Group: group}).Values
		}
		state := func() string { return strings.ToLower(strings.Join(do(protocol.GroupState), "")) }
		o.write(topic, orders(0, 42))
		member := c.start(t, "member").consume(group, topic)
		o.awaitCommitted(group, []string{topic}, member)

		require.Contains(t, do(protocol.Groups), group)
		require.Equal(t, "stable", state())
		require.Equal(t, []string{"42"}, do(protocol.Committed))
		member.finish()
		require.Equal(t, "empty", state())
		do(protocol.DeleteGroup)
		require.NotContains(t, do(protocol.Groups), group)
		p.finish()
	})
}
