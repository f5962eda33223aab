package cli

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal"
)

// afterLookup runs once the server has answered a request for offsets, and before the caller hears of it.
type afterLookup func()

func (f afterLookup) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.ListOffsets.Int16() {
		f()
	}
}

// A trim deletes what lies before the position, and a consumer skips it.
func TestATimeNeverLiesPastNewerEvents(t *testing.T) {
	t.Parallel()
	n := caudal.StartTest(t, caudal.Config{Dev: true})
	connect := func(options ...kgo.Opt) *kgo.Client {
		kafka, err := kgo.NewClient(append(options, kgo.SeedBrokers(n.KafkaAddr()), kgo.AllowAutoTopicCreation())...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(kafka.Close)
		return kafka
	}
	producer, now := connect(), time.Now()
	produce := func(at time.Time) {
		if err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Timestamp: at}).FirstErr(); err != nil {
			t.Error(err)
		}
	}
	produce(now.Add(-time.Hour))
	lookups := 0
	c := client{admin: kadm.NewClient(connect(kgo.WithHooks(afterLookup(func() {
		if lookups++; lookups == 3 { // the start, the end, and then the time
			produce(now)
		}
	}))))}
	places, err := c.resolve(t.Context(), "orders", position{time: now.Add(-time.Minute)})
	if err != nil || lookups < 3 || len(places) != 1 || places[0].offset != 1 {
		t.Fatalf("got %+v, %v after %d lookups; want offset 1", places, err, lookups)
	}
}
