package metrics_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/event"
	"caudal/internal/partition"
	"caudal/internal/service/monitor"
)

// The times here are lower bounds, which a slow machine cannot miss.

func condition(err error) string {
	if remote, ok := errors.AsType[*amqp.Error](err); ok {
		return string(remote.Condition)
	}
	return fmt.Sprint(err)
}

func sendersShareOneBudget(x *tenant) {
	// Each node has saved 1 MB, and may go into debt by a message. Nodes with a budget each would take under 2 s.
	const size, messages, least = 100_000, 70, 3 * time.Second
	var taken, busy, tooMany atomic.Int64
	sender := must(x.amqp(2).NewSender(x.ctx, "orders", nil))
	overHTTP := func(at int) func() bool {
		return func() bool {
			a := x.send(at, size)
			if a.status == http.StatusTooManyRequests && a.header.Get("Retry-After") == "1" {
				tooMany.Add(1)
			} else if a.status != http.StatusCreated {
				x.Errorf("HTTP got %d, %v, %s", a.status, a.header, a.body)
			}
			return a.status == http.StatusCreated
		}
	}
	overAMQP := func() bool {
		err := sender.Send(x.ctx, amqp.NewMessage(make([]byte, size)), nil)
		if condition(err) == "com.microsoft:server-busy" {
			busy.Add(1)
		} else if err != nil {
			x.Errorf("AMQP got %v", err)
		}
		return err == nil
	}
	began := time.Now()
	var senders sync.WaitGroup
	for _, send := range []func() bool{overHTTP(0), overHTTP(1), overAMQP} {
		senders.Go(func() {
			for (taken.Load() < messages || busy.Load() == 0 || tooMany.Load() == 0) && !x.Failed() {
				if send() {
					taken.Add(1)
				}
			}
		})
	}
	senders.Wait()
	if took := time.Since(began); took < least || x.stored() != taken.Load() {
		x.Errorf("%d messages were taken in %v, and %d are stored", taken.Load(), took, x.stored())
	}
	x.check(x.scrape(x.key).match(map[string]float64{
		"caudal_throttled_requests_total": float64(busy.Load() + tooMany.Load()), "caudal_user_errors_total": 0, "caudal_namespace_units": 1,
	}))
	if alerts := api[monitor.Alerts](x, "/alerts").Alerts; len(alerts) != 1 || alerts[0].Name != "CaudalThrottling" {
		x.Errorf("the alerts are %+v", alerts)
	}
	x.await(func() error {
		if log := string(x.get(0, x.key, "/api/v1/namespaces/senders/audit")); !strings.Contains(log, "throttling began") {
			return fmt.Errorf("the audit log has %s", log)
		}
		return nil
	})
}

// throttles counts the replies with a throttle time.
type throttles struct{ atomic.Int64 }

func (t *throttles) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) { t.Add(1) }

func kafkaIsDelayed(x *tenant) {
	var told throttles
	began := time.Now()
	// A new connection must not start afresh. The limit that they meet is that of events.
	for range 4 {
		x.produce(x.kafka(kgo.WithHooks(&told), kgo.ProducerLinger(50*time.Millisecond)), 0, 900, 10, time.Time{})
	}
	if took := time.Since(began); took < 1600*time.Millisecond || told.Load() == 0 || x.stored() != 3600 {
		x.Errorf("%d events took %v, with %d throttle times", x.stored(), took, told.Load())
	}

	service := x.broker(1).ServiceSession(x.namespace, "test")
	batcher, done := event.NewBatcher(false, 0, 1<<20, time.Now().UnixMilli()), make(signal)
	x.check(batcher.Add(&event.Message{}, nil))
	x.check(service.Publish(broker.TopicRef{Name: "orders"}, 0, &partition.Append{Batch: batcher.Batch(), Done: done}))
	<-done
	x.check(x.scrape(x.key).match(map[string]float64{"caudal_incoming_messages_total": 3600, "kafka_topic_partition_current_offset": 3601}))
}

type signal chan struct{}

func (s signal) Done() { close(s) }

func readersAreSlowed(x *tenant) {
	const events = 60
	x.produce(x.kafka(kgo.ProducerBatchMaxBytes(70_000)), 0, events, 65_000, time.Time{})
	must(x.nodes[0].Cluster().UpdateNamespace(x.ctx, x.namespace.Name, func(n *cluster.Namespace) error {
		n.Units.Capacity = 1
		return nil
	}))
	for _, n := range x.nodes {
		x.check(n.Cluster().Sync(x.ctx))
	}
	var told throttles
	began, consumer := time.Now(), x.kafka(kgo.ConsumeTopics("orders"), kgo.WithHooks(&told))
	for read := 0; read < events; {
		fetches := consumer.PollFetches(x.ctx)
		x.check(fetches.Err())
		read += fetches.NumRecords()
	}
	if took := time.Since(began); took < 600*time.Millisecond || told.Load() == 0 {
		x.Errorf("Kafka read 3.9 MB in %v, with %d throttle times", took, told.Load())
	}
	began = time.Now()
	receiver := must(x.amqp(1).NewReceiver(x.ctx, "orders/ConsumerGroups/$Default/Partitions/0", &amqp.ReceiverOptions{
		Credit: 10, RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr(),
	}))
	for range events {
		must(receiver.Receive(x.ctx, nil))
	}
	if took := time.Since(began); took < 600*time.Millisecond {
		x.Errorf("AMQP read 3.9 MB in %v", took)
	}
	x.await(func() error {
		return x.scrape(x.key).match(map[string]float64{"caudal_outgoing_messages_total": 2 * events})
	})
}

func unitsInflate(x *tenant) {
	// The controller decides, from what another node tells it.
	at := int(x.nodes[0].Cluster().Controller()) % len(x.nodes)
	x.await(func() error {
		if x.send(at, 500_000); x.nodes[0].Cluster().View().Namespace(x.namespace.Name).Units.Capacity != 2 {
			return errors.New("it has not inflated")
		}
		return nil
	})
	x.await(func() error {
		return x.scrape(x.key).match(map[string]float64{"caudal_namespace_limit_bytes_per_second direction=incoming": 2e6})
	})
}

func connectionsAreLimited(x *tenant) {
	session := must(x.broker(1).Door("", nil).Login(access.Credential{User: access.ConnectionStringUser, Password: x.key.String()}))
	var leaves []func()
	for leave, err := session.Connect(); err == nil; leave, err = session.Connect() {
		if leaves = append(leaves, leave); len(leaves) > 5000 {
			x.Fatal("there is no limit")
		}
	}
	if len(leaves) < 4990 {
		x.Fatalf("%d connections fit", len(leaves))
	}
	attach := func(want string) func() error {
		return func() error {
			if _, err := x.amqp(2).NewSender(x.ctx, "orders", nil); condition(err) != want {
				return fmt.Errorf("another node says %w", err)
			}
			return nil
		}
	}
	x.await(attach("amqp:resource-limit-exceeded"))
	x.await(func() error {
		if x.kafka(kgo.RequestRetries(0)).Ping(x.ctx) == nil {
			return errors.New("a Kafka client gets in")
		}
		return nil
	})
	for _, leave := range leaves {
		leave()
	}
	x.await(attach("<nil>"))
}
