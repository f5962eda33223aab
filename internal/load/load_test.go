package load_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal"
	"caudal/internal/load"
)

const (
	topic   = "load"
	backlog = 1 << 20
)

var brief = load.Limit{Time: 50 * time.Millisecond, Bytes: 1 << 20}

// open returns a generator on a new node, and a second client with which to meddle.
func open(t *testing.T, w load.Workload) (*load.Generator, *kgo.Client) {
	endpoint := kgo.SeedBrokers(caudal.StartTest(t, caudal.Config{Dev: true}).KafkaAddr())
	client, err := kgo.NewClient(endpoint, kgo.DefaultProduceTopic(topic))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	generator, err := load.Open(t.Context(), load.Target{Endpoint: []kgo.Opt{endpoint}, Topic: topic, Backlog: backlog}, w)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := generator.Close(); err != nil {
			t.Error(err)
		}
		if left, err := kadm.NewClient(client).ListTopics(context.Background()); err != nil || len(left) > 0 {
			t.Errorf("after Close: topics %v, error %v", left.Names(), err)
		}
	})
	return generator, client
}

func TestWorkloadsCountWhatIsStored(t *testing.T) {
	for _, w := range load.Standard {
		t.Run(w.Name, func(t *testing.T) {
			generator, _ := open(t, w)
			for range 2 {
				result, err := generator.Run(t.Context(), brief)
				if err != nil {
					t.Fatal(err)
				}
				least, most, timed := int64(w.Clients), brief.Bytes/int64(w.ValueBytes), result.Events
				switch w.Kind {
				case load.Pace:
					least, most = 500, 500
				case load.Drain:
					least, most, timed = 1024, 1024, 0
				}
				if result.Events < least || result.Events > most || result.Bytes != result.Events*int64(w.ValueBytes) {
					t.Errorf("%d events in %d bytes, want %d to %d", result.Events, result.Bytes, least, most)
				}
				got := int64(len(result.Latencies))
				if w.InFlight > 1 && got > 0 && got < timed {
					timed = got // a sample
				}
				if got != timed || !slices.IsSorted(result.Latencies) || timed > 0 && result.Latencies[0] <= 0 {
					t.Errorf("want %d positive latencies in order, got %d", timed, len(result.Latencies))
				}
				if err := generator.Verify(t.Context()); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestOfferedEventsAreSentOrDropped(t *testing.T) {
	w := load.Bulk
	w.InFlight = 10
	generator, _ := open(t, w)
	limit := brief
	limit.Offer = 100_000
	result, err := generator.Run(t.Context(), limit)
	if err != nil || result.Events < 10 || result.Dropped == 0 || result.Events+result.Dropped != 5000 {
		t.Errorf("of 5000 events, %d were sent and %d dropped; error %v", result.Events, result.Dropped, err)
	}
	if err := generator.Verify(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestOnlyChosenEventsAreTimed(t *testing.T) {
	generator, _ := open(t, load.Paced)
	limit, asked := brief, 0
	limit.Timed = func() bool { asked++; return asked > 400 }
	if result, err := generator.Run(t.Context(), limit); err != nil || result.Events != 500 || len(result.Latencies) != 100 {
		t.Errorf("%d of %d events were timed, want 100 of 500; error %v", len(result.Latencies), result.Events, err)
	}
}

func TestAnotherTopicIsLeftAlone(t *testing.T) {
	first, _ := open(t, load.Bulk)
	_, err := load.Open(t.Context(), first.Target, load.Bulk)
	wantFailure(t, err, "TOPIC_ALREADY_EXISTS")
	if err := first.Verify(t.Context()); err != nil {
		t.Error(err)
	}
}

func wantFailure(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestVerifyNoticesAnUncountedEvent(t *testing.T) {
	generator, client := open(t, load.Backlog)
	if err := client.ProduceSync(t.Context(), kgo.StringRecord("stray")).FirstErr(); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, generator.Verify(t.Context()), "holds 1025 events, and 1024 were acknowledged")
}

func TestDrainNoticesMissingEvents(t *testing.T) {
	w := load.Backlog
	w.Partitions = 1
	generator, client := open(t, w)
	var before kadm.Offsets
	before.AddOffset(topic, 0, 3, -1)
	if _, err := kadm.NewClient(client).DeleteRecords(t.Context(), before); err != nil {
		t.Fatal(err)
	}
	_, err := generator.Run(t.Context(), brief)
	wantFailure(t, err, "at offset 3")
}

func TestRefusedEventsFailTheRun(t *testing.T) {
	for _, w := range []load.Workload{load.Bulk, load.Paced} {
		generator, client := open(t, w)
		tiny := []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("100")}}
		if _, err := kadm.NewClient(client).AlterTopicConfigs(t.Context(), tiny, topic); err != nil {
			t.Fatal(err)
		}
		_, err := generator.Run(t.Context(), brief)
		wantFailure(t, err, "MESSAGE_TOO_LARGE")
	}
}

func TestPercentile(t *testing.T) {
	var result load.Result
	for i := range 2000 {
		result.Latencies = append(result.Latencies, time.Duration(i+1))
	}
	for percent, want := range map[float64]time.Duration{0: 1, 50: 1000, 99: 1980, 99.9: 1998, 100: 2000} {
		if got := result.Percentile(percent); got != want {
			t.Errorf("p%g is %d, want %d", percent, got, want)
		}
	}
}
