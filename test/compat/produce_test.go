package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/protocol"
)

func TestAcks(t *testing.T) {
	forEach(t, clients, func(t *testing.T, c client) {
		o, producer := observe(t), c.start(t, "producer")
		for _, acks := range []int{0, 1, -1} {
			topic := o.newTopic(1)
			producer.call(protocol.Command{Op: protocol.OpenProducer, Codec: "none", Acks: acks})
			// The second request shows that the first left no stray response on the connection.
			sent := slices.Concat(producer.send(topic, orders(0, 50)), producer.send(topic, orders(50, 50)))
			if acks == 0 {
				for i := range sent {
					sent[i].Position = protocol.Position{Offset: int64(i)}
				}
				await(t, func() error {
					if end := o.ends(topic)[topic][0].Offset; end < int64(len(sent)) {
						return fmt.Errorf("%d of %d events have arrived", end, len(sent))
					}
					return nil
				}, producer)
			}
			requireSame(t, sent, o.read(topic).events())
		}
		producer.finish()
	})
}

func TestIdempotentProducersNumberTheirBatches(t *testing.T) {
	forEach(t, clientsWith(idempotence), func(t *testing.T, c client) {
		o := observe(t)
		topic := o.newTopic(2)
		producer := c.start(t, "producer")
		var sent []protocol.Event
		for range 2 {
			producer.openProducer(c, "none")
			for range 4 {
				sent = append(sent, producer.send(topic, orders(len(sent), 200))...)
			}
		}
		producer.finish()
		log, ids := o.read(topic), map[int64]bool{}
		requireSame(t, sent, log.events())
		for _, r := range log.records {
			require.GreaterOrEqual(t, r.ProducerID, int64(0))
			ids[r.ProducerID] = true
		}
		require.Len(t, ids, 2, "each producer has an id of its own")
	})
}

// The new topic has never heard of the producer, whose next sequence number is not 0.
func TestIdempotentProducerOutlivesItsTopic(t *testing.T) {
	forEach(t, clientsWith(idempotence|followsRecreatedTopic), func(t *testing.T, c client) {
		o := observe(t)
		topic := o.newTopic(2)
		producer := c.start(t, "producer").openProducer(c, "none")
		producer.send(topic, orders(0, 100))
		_, err := o.DeleteTopic(t.Context(), topic)
		require.NoError(t, err)
		o.awaitDeleted(topic)
		o = observe(t)
		o.createTopic(topic, 2)
		sent := slices.Concat(producer.send(topic, orders(100, 500)), producer.send(topic, orders(600, 100)))
		producer.finish()
		requireSame(t, sent, o.read(topic).events())
	})
}

func TestWrongPasswordIsRefused(t *testing.T) {
	t.Parallel() // kafka-python tries for 30 seconds
	forEach(t, clients, func(t *testing.T, c client) {
		o := observe(t)
		topic := o.newTopic(1)
		// The password stays a well-formed connection string; only its key changes.
		wrong := connection
		wrong.Password = strings.Replace(wrong.Password, "SharedAccessKey=", "SharedAccessKey=AAAA", 1)
		if wrong == connection {
			wrong.Password += "x"
		}
		p := c.startWith(t, wrong)
		if _, opened := p.try(protocol.Command{Op: protocol.OpenProducer, Codec: "none", Acks: 1}); opened {
			_, sent := p.try(protocol.Command{Op: protocol.Send, Topic: topic, Events: orders(0, 1)})
			require.False(t, sent)
		}
		require.Contains(t, p.complaints.String(), c.refusal)
		require.Empty(t, o.read(topic).records)
	})
}
