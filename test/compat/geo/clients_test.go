package geo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

const clientPause = 10 * time.Millisecond

// traffic is what some clients that never restart have had acknowledged, and have read.
type traffic struct {
	t        *testing.T
	dns      *resolver
	secret   string // the one connection string
	running  sync.WaitGroup
	mu       sync.Mutex
	acked    map[string][]string       // by producer, in order
	received map[string]map[string]int // by reader, how often
}

func newTraffic(t *testing.T, dns *resolver, connectionString string) *traffic {
	tr := &traffic{t: t, dns: dns, secret: connectionString, acked: map[string][]string{}, received: map[string]map[string]int{}}
	t.Cleanup(tr.running.Wait)
	return tr
}

func (tr *traffic) check(err error) {
	tr.t.Helper()
	if err != nil {
		tr.t.Fatal(err)
	}
}

func (tr *traffic) kafka(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(tr.dns.secure.ServerName+":9093"), kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: tr.secret}.AsMechanism()),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			return tr.dns.dial(ctx, "kafka", address)
		}),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
	)...)
	tr.check(err)
	return client
}

// send fails the test for any error that the client does not get over by itself.
func (tr *traffic) send(name string, send func(ctx context.Context, value string) error, end func()) {
	tr.running.Go(func() {
		defer end()
		for i, ctx := 0, tr.t.Context(); ctx.Err() == nil; i++ {
			value := name + strconv.Itoa(i)
			if err := send(ctx, value); err != nil {
				tr.fail(name, err)
				return
			}
			tr.mu.Lock()
			tr.acked[name] = append(tr.acked[name], value)
			tr.mu.Unlock()
			time.Sleep(clientPause)
		}
	})
}

func (tr *traffic) fail(who string, err error) {
	if tr.t.Context().Err() == nil {
		tr.t.Errorf("%s: %v", who, err)
	}
}

func (tr *traffic) receive(reader string, value []byte) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.received[reader] == nil {
		tr.received[reader] = map[string]int{}
	}
	tr.received[reader][string(value)]++
}

func (tr *traffic) produceKafka(topic string) {
	client := tr.kafka(kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0))
	tr.send("kafka", func(ctx context.Context, value string) error {
		return client.ProduceSync(ctx, kgo.KeyStringRecord(value, value)).FirstErr()
	}, client.Close)
}

func (tr *traffic) consumeKafka(group, topic string, options ...kgo.Opt) {
	client := tr.kafka(append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.AutoCommitInterval(100*time.Millisecond),
		kgo.HeartbeatInterval(200*time.Millisecond), kgo.FetchMaxWait(200*time.Millisecond),
		// A group that lost its offsets would skip events, where it could hide that by reading all again.
		kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()))...)
	tr.running.Go(func() {
		defer client.Close()
		for ctx := tr.t.Context(); ctx.Err() == nil; {
			client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { tr.receive(group, r.Value) })
		}
	})
}

var persistently = azeventhubs.RetryOptions{MaxRetries: 1000, RetryDelay: 50 * time.Millisecond, MaxRetryDelay: 200 * time.Millisecond}

func (tr *traffic) dialAMQP(ctx context.Context, to azeventhubs.WebSocketConnParams) (net.Conn, error) {
	return tr.dns.dial(ctx, "amqp", to.Host)
}

func (tr *traffic) produceAMQP(hub string) {
	client, err := azeventhubs.NewProducerClientFromConnectionString(tr.secret, hub,
		&azeventhubs.ProducerClientOptions{NewWebSocketConn: tr.dialAMQP, RetryOptions: persistently})
	tr.check(err)
	tr.send("amqp", func(ctx context.Context, value string) error {
		batch, err := client.NewEventDataBatch(ctx, nil)
		if err != nil {
			return err
		}
		return errors.Join(batch.AddEventData(&azeventhubs.EventData{Body: []byte(value)}, nil), client.SendEventDataBatch(ctx, batch, nil))
	}, func() { _ = client.Close(context.Background()) })
}

func (tr *traffic) consumeAMQP(group, hub string, partitions int) {
	for i := range partitions {
		client, err := azeventhubs.NewConsumerClientFromConnectionString(tr.secret, hub, group,
			&azeventhubs.ConsumerClientOptions{NewWebSocketConn: tr.dialAMQP, RetryOptions: persistently})
		tr.check(err)
		reader, err := client.NewPartitionClient(strconv.Itoa(i), &azeventhubs.PartitionClientOptions{StartPosition: azeventhubs.StartPosition{Earliest: new(true)}})
		tr.check(err)
		tr.running.Go(func() {
			defer func() { _ = client.Close(context.Background()) }()
			for {
				events, err := reader.ReceiveEvents(tr.t.Context(), 1, nil)
				if err != nil {
					tr.fail(group, err)
					return
				}
				for _, event := range events {
					tr.receive(group, event.Body)
				}
			}
		})
	}
}

// mark is how many events each producer has had acknowledged.
type mark map[string]int

func (tr *traffic) mark() mark {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return mark{"kafka": len(tr.acked["kafka"]), "amqp": len(tr.acked["amqp"])}
}

// flows waits until both producers have sent more, and each reader has all that was acknowledged after from.
func (tr *traffic) flows(s site, from mark, readers ...string) {
	tr.t.Helper()
	const more = 20
	began := tr.mark()
	s.await(func() error {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		if tr.t.Failed() {
			tr.t.FailNow()
		}
		for producer, before := range began {
			if len(tr.acked[producer]) < before+more {
				return fmt.Errorf("the %s producer is stuck at %d", producer, len(tr.acked[producer]))
			}
			for _, value := range tr.acked[producer][from[producer] : before+more] {
				for _, reader := range readers {
					if tr.received[reader][value] == 0 {
						return fmt.Errorf("%s has not read %s", reader, value)
					}
				}
			}
		}
		return nil
	})
}

func (tr *traffic) repeats(reader string) (values []string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for value, times := range tr.received[reader] {
		if times > 1 {
			values = append(values, value)
		}
	}
	return values
}
