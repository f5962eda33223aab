package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

type settings = map[string]string

// cluster is three real nodes, as one test uses them.
type cluster struct {
	t     *testing.T
	nodes []*harness.Process
}

func startCluster(t *testing.T) cluster {
	binary, err := harness.Build(t.TempDir())
	require.NoError(t, err)
	nodes, err := harness.StartCluster(binary, t.TempDir(), 3, func(int) []string { return []string{"--dev"} })
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, harness.KillAll(nodes...))
		for i := 0; i < len(nodes) && t.Failed(); i++ {
			t.Logf("node %d said:\n%s", i, harness.Tail(nodes[i].Output()))
		}
	})
	return cluster{t, nodes}
}

func (c cluster) call(method, path string, body any) (status int, reply string) {
	text, err := json.Marshal(body)
	require.NoError(c.t, err)
	request, err := http.NewRequestWithContext(c.t.Context(), method, "http://"+c.nodes[0].Listeners["http"]+"/connect/connectors/"+path, bytes.NewReader(text))
	require.NoError(c.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	text, err = io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return response.StatusCode, string(text)
}

func (c cluster) create(name string, config, more settings) {
	maps.Copy(config, more)
	status, reply := c.call(http.MethodPut, name+"/config", config)
	require.Equal(c.t, http.StatusCreated, status, reply)
}

func sourceOf(db Database, prefix string) settings {
	return settings{
		"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput", "topic.prefix": prefix, "slot.name": prefix,
		"database.hostname": "127.0.0.1", "database.port": db.Port, "database.user": "shop", "database.dbname": db.Name, "errors.retry.delay.max.ms": "200",
	}
}

func sinkOf(db Database) settings {
	return settings{
		"connector.class": "PostgresSink", "connection.url": "postgresql://127.0.0.1:" + db.Port + "/" + db.Name, "connection.username": "shop",
		"insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true", "errors.retry.delay.max.ms": "200",
	}
}

// await waits for a connector's first task to be in a state, and returns its node and its trace.
func (c cluster) await(name, state string) (node *harness.Process, trace string) {
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		var task struct {
			State, Trace string
			Worker       string `json:"worker_id"`
		}
		_, reply := c.call(http.MethodGet, name+"/tasks/0/status", nil)
		require.NoError(t, json.Unmarshal([]byte(reply), &task))
		require.Equal(t, state, task.State, reply)
		for _, n := range c.nodes {
			for _, address := range n.Listeners {
				if address == task.Worker {
					node, trace = n, task.Trace
				}
			}
		}
		require.NotNil(t, node, reply)
	}, patience, poll)
	return node, trace
}

// read returns a topic's committed records up to the one that is last.
func (c cluster) read(topic string, isLast func(*kgo.Record) bool) (records []*kgo.Record) {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.nodes[0].Listeners["kafka"]), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableClientMetrics(), kgo.MetadataMinAge(100*time.Millisecond))
	require.NoError(c.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	for len(records) == 0 || !isLast(records[len(records)-1]) {
		fetches := client.PollFetches(ctx)
		require.NoError(c.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func TestPipelines(t *testing.T) {
	server, nodes := Start(t), startCluster(t).nodes
	t.Run("through the registry", func(t *testing.T) { throughTheRegistry(cluster{t, nodes}, server.Create(t, "avro")) })
	t.Run("through kills", func(t *testing.T) { throughKills(cluster{t, nodes}, server) })
}

func throughTheRegistry(c cluster, db Database) {
	t := c.t
	db.Run(`CREATE TABLE prices (id int PRIMARY KEY, exact numeric(9, 2), free numeric, at timestamp, day date, photo bytea, tags text[]);
		CREATE SCHEMA copy; CREATE TABLE copy.prices (LIKE prices INCLUDING ALL, CHECK (id <> 2));
		INSERT INTO prices SELECT id, 1234, -0.125, '2024-02-29 12:00:00.000001', '1960-01-01', '\x00ff', '{a}' FROM generate_series(1, 4) id`)
	avro := settings{"key.converter": "AvroConverter", "value.converter": "io.confluent.connect.avro.AvroConverter"}
	source, sink := sourceOf(db, "avro"), sinkOf(db)
	source["table.include.list"] = "public.prices"
	c.create("avro-in", source, avro)
	maps.Copy(sink, settings{"topics": "avro.public.prices", "table.name.format": "copy.prices", "errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"})
	c.create("avro-out", sink, avro)
	db.Await("SELECT count(*) FROM copy.prices", "3")
	db.Run("DELETE FROM prices WHERE id = 3")
	db.Await("SELECT * FROM copy.prices ORDER BY id", db.Run("SELECT * FROM prices WHERE id <> 2 ORDER BY id"))
	letters := c.read("dead", func(*kgo.Record) bool { return true })
	require.Len(t, letters, 1)
	require.Contains(t, fmt.Sprintf("%s", letters[0].Headers), "violates check constraint")

	source["snapshot.select.statement.overrides"] = "public.prices"
	status, reply := c.call(http.MethodPut, "avro-in/config", source)
	require.Equal(t, http.StatusBadRequest, status)
	require.Contains(t, reply, "snapshot.select.statement.overrides")

	// The slot is lost while the connector is stopped.
	c.call(http.MethodPut, "avro-in/stop", nil)
	db.awaitIdle()
	db.Run("SELECT pg_drop_replication_slot('avro')")
	c.call(http.MethodPut, "avro-in/resume", nil)
	_, trace := c.await("avro-in", "FAILED")
	require.Contains(t, trace, "the replication slot avro is gone")
	c.call(http.MethodDelete, "avro-out", nil)
}

// churn changes the table accounts in one transaction, and notes in the journal that it has.
const churn = `SELECT setseed(1.0 / %[1]d);
	INSERT INTO accounts (id, balance, note) VALUES (%[1]d + 1000, 0, repeat(md5('%[1]d'), 100));
	UPDATE accounts SET balance = balance + 0.01, seen = now() WHERE id = ANY (ARRAY[(random() * 300)::int, %[1]d + 999]);
	UPDATE accounts SET id = -id WHERE id = %[1]d + 995 AND id %% 3 = 0;
	DELETE FROM accounts WHERE id = %[1]d + 990 AND id %% 2 = 0;
	INSERT INTO journal VALUES (%[1]d)`

func throughKills(c cluster, server *Server) {
	t, db, copied := c.t, server.Create(c.t, "shop"), server.Create(c.t, "copied")
	db.Run(`CREATE TABLE accounts (id int PRIMARY KEY, balance numeric(12, 2) NOT NULL, seen timestamptz, note text);
		ALTER TABLE accounts ALTER note SET STORAGE EXTERNAL; CREATE TABLE journal (n int PRIMARY KEY);
		INSERT INTO accounts SELECT id, id FROM generate_series(1, 300) id`)
	// The writers have an allowance, so that they do not bury a slow machine.
	var written, allowed atomic.Int64
	writing, stopWriting := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stopWriting()
	for range 2 {
		writers.Go(func() {
			for pace := time.Tick(50 * time.Millisecond); writing.Err() == nil; <-pace {
				if written.Load() < allowed.Load() {
					_, _ = db.Try(fmt.Sprintf(churn, written.Add(1))) // The journal says which have committed.
				}
			}
		})
	}
	// flowing waits until something that is written from now on has reached the copy, and lets the writers go on.
	flowing := func() {
		since := written.Load()
		allowed.Store(since + 30)
		copied.Await(fmt.Sprintf("SELECT max(id) > %d FROM accounts", 1000+since+3), "t")
		allowed.Store(written.Load() + 40)
	}

	allowed.Store(40)
	c.create("in", sourceOf(db, "shop"), settings{"max.batch.size": "100"})
	c.create("out", sinkOf(copied), settings{"topics": "shop.public.accounts", "table.name.format": "accounts", "schema.evolution": "basic"})
	flowing()
	db.Run(`ALTER TABLE accounts ADD COLUMN born date; UPDATE accounts SET born = date '2000-01-01' + id`)
	for _, connector := range []string{"in", "out"} {
		node, _ := c.await(connector, "RUNNING")
		require.NoError(t, node.Kill())
		flowing()
		require.NoError(t, node.Restart())
	}
	server.Stop(syscall.SIGQUIT)
	server.Resume()
	flowing()
	stopWriting()
	writers.Wait()

	const everything = "SELECT id, balance, seen, md5(note), born FROM accounts ORDER BY id"
	copied.Await(everything, db.Run(everything))
	db.Run("INSERT INTO journal VALUES (0)")
	var journalled []string
	for _, r := range c.read("shop.public.journal", func(r *kgo.Record) bool { return bytes.HasSuffix(r.Key, []byte(`{"n":0}}`)) }) {
		var key struct{ Payload struct{ N json.Number } }
		require.NoError(t, json.Unmarshal(r.Key, &key))
		journalled = append(journalled, key.Payload.N.String())
	}
	require.ElementsMatch(t, strings.Fields(db.Run("SELECT n FROM journal")), journalled, "each change is in its topic once")
}
