package compat

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/protocol"
)

// The everyday job: send keyed orders, read them in a group, commit, and go on from the commit after a restart.
func TestGroupResumesAfterRestart(t *testing.T) {
	acrossRestart(t, lifecycle.Stop, func(t *testing.T, c client, restart func() <-chan struct{}) {
		o, group := observe(t), uniqueName(t)
		topic := o.newTopic(32)
		producer := c.start(t, "producer").openProducer(c, "none")
		first := producer.send(topic, orders(0, 500))
		requireSame(t, first, c.readAll(t, group, topic))
		second := producer.send(topic, orders(500, 500))
		producer.finish()

		<-restart()
		requireSame(t, second, c.readAll(t, group, topic))
		requireSame(t, slices.Concat(first, second), o.read(topic).events())
	})
}

func TestClientsStayUpAcrossRestart(t *testing.T) {
	t.Run("SIGTERM", func(t *testing.T) { acrossRestart(t, lifecycle.Stop, stayUp) })
	t.Run("SIGKILL", func(t *testing.T) { acrossRestart(t, lifecycle.Kill, stayUp) })
}

func stayUp(t *testing.T, c client, restart func() <-chan struct{}) {
	o, group := observe(t), uniqueName(t)
	topic := o.newTopic(4)
	producer := c.start(t, "producer").openProducer(c, "none")
	consumer := c.start(t, "consumer").consume(group, topic)
	sent := producer.send(topic, orders(0, 100))
	o.awaitCommitted(group, []string{topic}, consumer)
	committed := len(sent)

	// Only an idempotent producer can lose its server in mid-request and still store each event once.
	back := restart()
	for c.has(idempotence) && !closed(back) {
		sent = append(sent, producer.send(topic, orders(len(sent), 5))...)
	}
	<-back
	sent = append(sent, producer.send(topic, orders(len(sent), 100))...)
	producer.finish()
	requireSame(t, sent, o.read(topic).events())

	// A consumer may read again what it had not committed when the server went, and nothing else.
	o.awaitCommitted(group, []string{topic}, consumer)
	read, seen := []protocol.Event(nil), map[protocol.Position]bool{}
	for _, e := range consumer.finish() {
		if seen[e.Position] {
			require.GreaterOrEqual(t, e.Timestamp, sent[committed].Timestamp, "a committed event was read again")
			continue
		}
		read, seen[e.Position] = append(read, e), true
	}
	requireSame(t, sent, read)
}
