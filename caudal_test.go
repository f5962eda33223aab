package caudal_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"go.uber.org/goleak"

	"caudal"
)

// Every test here also shows that a closed node leaves no goroutine behind.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func login(t *testing.T, node *caudal.Node, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(node.KafkaTLSAddr()),
		kgo.DialTLSConfig(node.TLSConfig()),
		kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: node.ConnectionString()}.AsMechanism()),
	)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestEventsOutliveTheNode(t *testing.T) {
	config := caudal.Config{DataDir: t.TempDir(), DefaultPartitions: 3}
	first := caudal.StartTest(t, config)
	producer := login(t, first)
	created, err := kadm.NewClient(producer).CreateTopic(t.Context(), -1, -1, nil, "orders")
	if err != nil || created.NumPartitions != 3 {
		t.Fatalf("created %d partitions, error %v; want 3", created.NumPartitions, err)
	}
	if err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("one")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	if err := first.Close(); err != nil { // with the client still connected
		t.Fatal(err)
	}

	fetches := login(t, caudal.StartTest(t, config), kgo.ConsumeTopics("orders")).PollFetches(t.Context())
	if got := fetches.Records(); len(got) != 1 || string(got[0].Value) != "one" {
		t.Fatalf("read %v, error %v; want the one event", got, fetches.Err())
	}
}

func TestOnlyDevAdmitsAnonymousClients(t *testing.T) {
	for dev, want := range map[bool]int{true: http.StatusOK, false: http.StatusUnauthorized} {
		node := caudal.StartTest(t, caudal.Config{Dev: dev})
		client := http.Client{Transport: &http.Transport{TLSClientConfig: node.TLSConfig(), DisableKeepAlives: true}}
		for _, base := range []string{"http://" + node.HTTPAddr(), "https://" + node.HTTPSAddr()} {
			resp, err := client.Get(base + "/api/v1/node")
			if err != nil {
				t.Fatal(err)
			}
			_ = resp.Body.Close()
			if resp.StatusCode != want {
				t.Errorf("with Dev %v, %s answered %s; want %d", dev, base, resp.Status, want)
			}
		}
	}
}

func TestStartNeedsADataFolder(t *testing.T) {
	if _, err := caudal.Start(caudal.Config{}); err == nil || !strings.Contains(err.Error(), "no data folder") {
		t.Fatalf("got %v", err)
	}
}

func TestNodesFormAClusterAndFindEachOtherOnNewPorts(t *testing.T) {
	var configs []caudal.Config
	for range 3 {
		configs = append(configs, caudal.Config{DataDir: t.TempDir(), Dev: true, ClusterSecret: "thirty-two characters and then some more"})
	}
	for _, topic := range []string{"before", "after"} {
		var nodes []*caudal.Node
		for _, config := range configs {
			if len(nodes) > 0 {
				config.Join = nodes[0].ClusterAddr()
			}
			nodes = append(nodes, caudal.StartTest(t, config))
		}
		client, err := kgo.NewClient(kgo.SeedBrokers(nodes[2].KafkaAddr()))
		if err != nil {
			t.Fatal(err)
		}
		if created, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, -1, nil, topic); err != nil || created.ReplicationFactor != 3 {
			t.Errorf("%+v, %v", created, err)
		}
		client.Close()
		for _, n := range nodes {
			if err := n.Close(); err != nil {
				t.Error(err)
			}
		}
	}
}
