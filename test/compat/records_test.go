package compat

import (
	"bytes"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/protocol"
)

func TestEveryClientReadsEveryClientsCodecs(t *testing.T) {
	topics := map[string]string{}
	for _, codec := range allCodecs {
		topics[codec] = observe(t).newTopic(1)
	}
	var mu sync.Mutex
	sent := map[string][]protocol.Event{}
	t.Run("write", func(t *testing.T) {
		forEach(t, clients, func(t *testing.T, c client) {
			producer := c.start(t, "producer")
			for _, codec := range c.codecs {
				events := orders(0, 200)
				for i := range events {
					events[i].Key = []byte(c.name)
				}
				events = producer.openProducer(c, codec).send(topics[codec], events)
				mu.Lock()
				sent[codec] = append(sent[codec], events...)
				mu.Unlock()
			}
			producer.finish()
		})
	})
	for i, codec := range allCodecs {
		for _, r := range observe(t).read(topics[codec]).records {
			require.EqualValues(t, i+1, r.Attrs.CompressionType(), "stored codec of what %s sent as %s", r.Key, codec)
		}
	}
	t.Run("read", func(t *testing.T) {
		forEach(t, clients, func(t *testing.T, c client) {
			var readable []string
			var want []protocol.Event
			for _, codec := range c.codecs {
				readable, want = append(readable, topics[codec]), append(want, sent[codec]...)
			}
			requireSame(t, want, c.readAll(t, uniqueName(t), readable...))
		})
	})
}

func TestKeysValuesAndHeadersArriveUnchanged(t *testing.T) {
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	events := []protocol.Event{
		{Key: nil, Value: []byte("null key")},
		{Key: []byte{}, Value: []byte("empty key")},
		{Key: []byte("null value"), Value: nil},
		{Key: []byte("empty value"), Value: []byte{}},
		{Key: everyByte, Value: everyByte},
		{Key: []byte("large"), Value: bytes.Repeat(everyByte, 3500)},
		{Key: []byte("headers"), Value: []byte("v"), Headers: []protocol.Header{
			{Key: "twice", Value: []byte("1")}, {Key: "twice", Value: []byte("2")},
			{Key: "empty", Value: []byte{}}, {Key: "país", Value: everyByte},
		}},
	}
	for i := range events {
		events[i].Timestamp = epoch + int64(i)
	}
	forEach(t, clients, func(t *testing.T, c client) {
		o := observe(t)
		topic := o.newTopic(1)
		producer := c.start(t, "producer").openProducer(c, "none")
		sent := producer.send(topic, events)
		requireSame(t, sent, o.read(topic).events())

		if !c.has(exactReads) {
			sent[1].Key, sent[3].Value = nil, nil
		}
		group := uniqueName(t)
		o.awaitCommitted(group, []string{topic}, producer.consume(group, topic))
		requireSame(t, sent, producer.finish())
	})
}

func TestAppendTimeReplacesTheProducers(t *testing.T) {
	forEach(t, clients, func(t *testing.T, c client) {
		o, p := observe(t), c.start(t, "both")
		topic := o.newTopic(1, "message.timestamp.type=LogAppendTime")
		before := time.Now().UnixMilli()
		sent := p.openProducer(c, "none").send(topic, orders(0, 20))
		sent = append(sent, p.openProducer(c, "gzip").send(topic, orders(20, 20))...)
		after := time.Now().UnixMilli()

		records := o.read(topic).records
		require.Len(t, records, len(sent))
		for i, r := range records {
			require.EqualValues(t, 1, r.Attrs.TimestampType())
			require.WithinRange(t, r.Timestamp, time.UnixMilli(before), time.UnixMilli(after))
			if c.has(exactReads) {
				sent[i].Timestamp = r.Timestamp.UnixMilli()
			}
		}
		group := uniqueName(t)
		o.awaitCommitted(group, []string{topic}, p.consume(group, topic))
		requireSame(t, sent, p.finish())
	})
}

func TestOffsetsByTimeAreExactInsideCompressedBatches(t *testing.T) {
	forEach(t, clients, func(t *testing.T, c client) {
		o, p := observe(t), c.start(t, "both")
		topic := o.newTopic(1)
		var sent []protocol.Event
		var times []int64
		for i, codec := range c.codecs {
			// Times go back as well as forth, so neither the first nor the last of a batch is its largest.
			start, events := epoch+int64(i)*1000, orders(0, 8)
			for j, delay := range []int64{20, 10, 40, 30, 60, 90, 70, 80} {
				events[j].Timestamp = start + delay
			}
			sent = append(sent, p.openProducer(c, codec).send(topic, events)...)
			times = append(times, start, start+40, start+85)
		}
		require.Less(t, int(o.read(topic).batches.Load()), len(sent), "the client did not batch")

		offsetAt := func(time int64) []string {
			return p.call(protocol.Command{Op: protocol.OffsetAt, Topic: topic, Number: time}).Values
		}
		for _, time := range times {
			want := slices.IndexFunc(sent, func(e protocol.Event) bool { return e.Timestamp >= time })
			require.Equal(t, []string{strconv.Itoa(want)}, offsetAt(time), "offset at %d ms", time-epoch)
		}
		// Some clients turn "none" into the end of the log.
		require.Contains(t, [][]string{{"-1"}, {strconv.Itoa(len(sent))}}, offsetAt(epoch+60_000))
		p.finish()
	})
}
