package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/compat/postgres"
	"caudal/test/harness"
)

const (
	changesTopic     = "shop.public.orders"
	workerProperties = `group.id=connect
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
status.storage.topic=connect-status
exactly.once.source.support=enabled
consumer.isolation.level=read_committed
key.converter=org.apache.kafka.connect.json.JsonConverter
key.converter.schemas.enable=false
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
plugin.discovery=service_load
offset.flush.interval.ms=1000
scheduled.rebalance.max.delay.ms=0
session.timeout.ms=6000
heartbeat.interval.ms=1000
consumer.session.timeout.ms=6000
consumer.heartbeat.interval.ms=1000
`
)

// connectWorker is Kafka Connect in distributed mode.
type connectWorker struct {
	daemon
	url string
}

func startConnectWorker(t *testing.T, name string, s site, plugins string) connectWorker {
	ports, err := harness.FreePorts(1)
	require.NoError(t, err)
	url := "http://127.0.0.1:" + ports[0]
	properties := workerProperties + s.properties("", "producer.", "consumer.", "admin.") + "listeners=" + url + "\nplugin.path=" + plugins
	w := connectWorker{startKafkaProgram(t, name, "connect.cli.ConnectDistributed", properties), url}
	w.await(func() error { _, err := w.call(http.MethodGet, "/health", nil); return err })
	return w
}

func (w connectWorker) call(method, path string, body []byte) (string, error) {
	request, err := http.NewRequestWithContext(w.alive, method, w.url+path, bytes.NewReader(body))
	require.NoError(w.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: *patience}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return string(reply), err
}

func (w connectWorker) create(connector string, config map[string]string) {
	w.t.Helper()
	body, err := json.Marshal(config)
	require.NoError(w.t, err)
	_, err = w.call(http.MethodPut, "/connectors/"+connector+"/config", body)
	require.NoError(w.t, err)
	w.awaitRunning(connector)
}

// awaitRunning waits until the status topic says that the connector and its task run on this worker.
func (w connectWorker) awaitRunning(connector string) {
	w.t.Helper()
	here := fmt.Sprintf(`"state":"RUNNING","worker_id":%q`, strings.TrimPrefix(w.url, "http://"))
	w.await(func() error {
		status, err := w.call(http.MethodGet, "/connectors/"+connector+"/status", nil)
		require.NotContains(w.t, status, "FAILED")
		if err == nil && strings.Count(status, here) != 2 {
			err = fmt.Errorf("the status is %s", status)
		}
		return err
	})
}

// requireChanges reads Debezium's next events, each as its key, operation and new item.
func (w connectWorker) requireChanges(reader *kgo.Client, want ...string) (values []string) {
	w.t.Helper()
	var got []string
	for _, r := range w.awaitRecords(reader, len(want)) {
		var key struct{ ID int }
		var change struct {
			Op    string
			After struct{ Item string }
		}
		require.NoError(w.t, json.Unmarshal(r.Key, &key))
		if change.Op = "tombstone"; r.Value != nil {
			require.NoError(w.t, json.Unmarshal(r.Value, &change))
			values = append(values, string(r.Value))
		}
		require.True(w.t, r.Attrs.IsTransactional())
		got = append(got, strings.TrimSpace(fmt.Sprintf("%d %s %s", key.ID, change.Op, change.After.Item)))
	}
	require.Equal(w.t, want, got)
	return values
}

func TestConnectStreamsPostgresExactlyOnceWhileTheWorkerAndANodeAreKilled(t *testing.T) {
	t.Parallel()
	caudal, nodes := startCaudalSite(t)
	server := postgres.Start(t)
	db, installed := server.Database(t, "postgres"), server.Installed
	db.Run(`CREATE TABLE orders (id int PRIMARY KEY, item text); INSERT INTO orders VALUES (1, 'tea'), (2, 'rice')`)

	worker := startConnectWorker(t, "first-worker", caudal, installed+"/plugins")
	admin := caudal.admin(t)
	for _, topic := range []string{"connect-configs", "connect-offsets", "connect-status"} {
		admin.awaitSetting(topic, "cleanup.policy", "compact")
	}
	worker.create("shop", map[string]string{
		"connector.class":   "io.debezium.connector.postgresql.PostgresConnector",
		"database.hostname": "127.0.0.1", "database.port": db.Port, "database.user": "shop", "database.dbname": "postgres",
		"plugin.name": "pgoutput", "topic.prefix": "shop", "exactly.once.support": "required", "poll.interval.ms": "100",
		"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "-1",
	})
	reader := caudal.connect(t, kgo.ConsumeTopics(changesTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	values := worker.requireChanges(reader, "1 r tea", "2 r rice")
	db.Run(`INSERT INTO orders VALUES (3, 'salt'); UPDATE orders SET item = 'mate' WHERE id = 1; DELETE FROM orders WHERE id = 2`)
	values = append(values, worker.requireChanges(reader, "3 c salt", "1 u mate", "2 d", "2 tombstone")...)

	requireSameAsDebezium(t, caudal, worker, server)

	copied := filepath.Join(t.TempDir(), "changes")
	worker.create("copy", map[string]string{
		"connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector", "topics": changesTopic, "file": copied,
		"value.converter": "org.apache.kafka.connect.storage.StringConverter",
	})

	worker.stop(os.Kill)
	require.NoError(t, nodes[2].Kill())
	db.Run(`INSERT INTO orders VALUES (4, 'oil')`)
	// The connectors come from the config topic. Without its offsets, Debezium would take a new snapshot.
	worker = startConnectWorker(t, "second-worker", caudal, installed+"/plugins")
	worker.awaitRunning("shop")
	db.Run(`UPDATE orders SET item = 'pepper' WHERE id = 3`)
	values = append(values, worker.requireChanges(reader, "4 c oil", "3 u pepper")...)

	worker.await(func() error {
		text, err := os.ReadFile(copied)
		lines := strings.Split(string(text), "\n")
		if missing := slices.IndexFunc(values, func(v string) bool { return !slices.Contains(lines, v) }); missing >= 0 {
			return fmt.Errorf("the sink has not written %s", values[missing])
		}
		return err
	})
}
