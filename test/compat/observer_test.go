package compat

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/compat/protocol"
)

// observer is the driver's own client, which sets the scene and checks what a client under test has done.
type observer struct {
	*kadm.Client
	t *testing.T
}

func observe(t *testing.T) observer { return observer{kadm.NewClient(connect(t)), t} }

func connect(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := connection.Franz(options...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// uniqueName names a topic or group after its test.
func uniqueName(t *testing.T) string {
	return regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(t.Name(), "-") + "-" + rand.Text()[:6]
}

// newTopic creates a topic with settings of the form "key=value".
func (o observer) newTopic(partitions int, settings ...string) string {
	o.t.Helper()
	topic := uniqueName(o.t)
	o.createTopic(topic, partitions, settings...)
	return topic
}

func (o observer) createTopic(topic string, partitions int, settings ...string) {
	o.t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	_, err := o.CreateTopic(o.t.Context(), int32(partitions), -1, configs, topic)
	require.NoError(o.t, err)
	o.awaitPartitions(topic, partitions)
}

// awaitPartitions waits until the topic has this many partitions that serve. Kafka's answer to a change comes sooner.
func (o observer) awaitPartitions(topic string, want int) {
	o.t.Helper()
	await(o.t, func() error {
		if ends := o.ends(topic)[topic]; len(ends) != want {
			return fmt.Errorf("%s has %d partitions, want %d", topic, len(ends), want)
		}
		return nil
	})
}

func (o observer) awaitDeleted(topic string) {
	o.t.Helper()
	await(o.t, func() error {
		topics, err := o.ListTopics(o.t.Context())
		if topics.Has(topic) {
			return fmt.Errorf("%s is still listed", topic)
		}
		return err
	})
}

func (o observer) ends(topics ...string) (ends kadm.ListedOffsets) {
	o.t.Helper()
	await(o.t, func() (err error) {
		ends, err = o.ListEndOffsets(o.t.Context(), topics...)
		return errors.Join(err, ends.Error())
	})
	return ends
}

// awaitCommitted waits until the group has committed the end of every partition that holds events.
func (o observer) awaitCommitted(group string, topics []string, members ...*process) {
	o.t.Helper()
	ends := o.ends(topics...)
	await(o.t, func() error {
		committed, err := o.FetchOffsets(o.t.Context(), group)
		ends.Each(func(end kadm.ListedOffset) {
			if at, _ := committed.Lookup(end.Topic, end.Partition); err == nil && end.Offset > 0 && at.At != end.Offset {
				err = fmt.Errorf("the group is at %d of %d in partition %d", at.At, end.Offset, end.Partition)
			}
		})
		return err
	}, members...)
}

// awaitShared waits until exactly these members share all of a topic's partitions, and returns their shares by client id.
func (o observer) awaitShared(group, assignor string, partitions int, members ...*process) (shares map[string][]int32) {
	o.t.Helper()
	await(o.t, func() error {
		groups, err := o.DescribeGroups(o.t.Context(), group)
		if err != nil {
			return err
		}
		g, owned := groups[group], []int32(nil)
		shares = map[string][]int32{}
		for _, m := range g.Members {
			if assignment, ok := m.Assigned.AsConsumer(); ok && len(assignment.Topics) == 1 {
				shares[m.ClientID] = slices.Sorted(slices.Values(assignment.Topics[0].Partitions))
				owned = append(owned, shares[m.ClientID]...)
			}
		}
		slices.Sort(owned)
		idle := slices.ContainsFunc(members, func(p *process) bool { return len(shares[p.id]) == 0 })
		if g.State != "Stable" || (g.Protocol == protocol.Cooperative) != (assignor == protocol.Cooperative) || len(g.Members) != len(members) || idle ||
			len(owned) != partitions || len(slices.Compact(owned)) != partitions {
			return fmt.Errorf("the group is %q with protocol %q, %d members and shares %v", g.State, g.Protocol, len(g.Members), shares)
		}
		return nil
	}, members...)
	return shares
}

// stored is what a topic holds.
type stored struct {
	records []*kgo.Record
	batches atomic.Int32
}

func (s *stored) OnFetchBatchRead(kgo.BrokerMetadata, string, int32, kgo.FetchBatchMetrics) {
	s.batches.Add(1)
}

func (s *stored) events() (events []protocol.Event) {
	for _, r := range s.records {
		events = append(events, protocol.FromRecord(r))
	}
	return events
}

// read reads a topic to its end, and checks that its offsets count up from 0 without a gap.
func (o observer) read(topic string) *stored {
	o.t.Helper()
	var total int
	o.ends(topic).Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	s, next := &stored{}, map[int32]int64{}
	reader := connect(o.t, kgo.ConsumeTopics(topic), kgo.WithHooks(s))
	defer reader.Close()
	ctx, cancel := context.WithTimeout(o.t.Context(), *patience)
	defer cancel()
	for len(s.records) < total {
		fetches := reader.PollFetches(ctx)
		require.NoError(o.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			require.Equal(o.t, next[r.Partition], r.Offset, "offset in partition %d", r.Partition)
			next[r.Partition]++
			s.records = append(s.records, r)
		}
	}
	return s
}

// write stores events with the driver's own producer, and returns them with their positions.
func (o observer) write(topic string, events []protocol.Event) []protocol.Event {
	o.t.Helper()
	producer := connect(o.t, kgo.ProducerBatchCompression(kgo.GzipCompression())) // which every client reads
	s := stored{records: protocol.Records(topic, events)}
	require.NoError(o.t, producer.ProduceSync(o.t.Context(), s.records...).FirstErr())
	return s.events()
}

func (o observer) awaitSetting(topic, key, want string) {
	o.t.Helper()
	await(o.t, func() error {
		described, err := o.DescribeTopicConfigs(o.t.Context(), topic)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == key && c.MaybeValue() == want }) {
			return fmt.Errorf("%s of %s is not %s", key, topic, want)
		}
		return nil
	})
}
