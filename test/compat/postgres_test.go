package compat

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/compat/postgres"
)

// kinds.sql has that many rows, and changes.sql makes that many events.
const snapshotEvents, changeEvents = 6, 20

// requireSameAsDebezium has both capture one database, and gives Debezium's events to the built-in sink.
func requireSameAsDebezium(t *testing.T, caudal site, worker connectWorker, server *postgres.Server) {
	db := server.Create(t, "kinds")
	db.RunFile("kinds.sql")
	ours := db.Capture("skipped.operations=none")
	stop := ours.Follow()
	worker.create("kinds", map[string]string{
		"connector.class":   "io.debezium.connector.postgresql.PostgresConnector",
		"database.hostname": "127.0.0.1", "database.port": db.Port, "database.user": "shop", "database.dbname": db.Name,
		"plugin.name": "pgoutput", "slot.name": "theirs", "topic.prefix": db.Name, "skipped.operations": "none", "poll.interval.ms": "100",
		"key.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter": "org.apache.kafka.connect.json.JsonConverter",
		"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "-1", "extended.headers.enabled": "false",
	})
	reader := caudal.connect(t, kgo.ConsumeRegex(), kgo.ConsumeTopics(`^kinds\.`), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMaxAge(time.Second))
	records := worker.awaitRecords(reader, snapshotEvents)
	db.RunFile("changes.sql")
	records = append(records, worker.awaitRecords(reader, changeEvents)...)
	_, err := worker.call(http.MethodDelete, "/connectors/kinds", nil)
	require.NoError(t, err)

	var theirs []postgres.Event
	for _, r := range records {
		e := postgres.Event{Topic: r.Topic, Key: string(r.Key), Value: string(r.Value), Headers: map[string]string{}}
		for _, h := range r.Headers {
			e.Headers[h.Key] = string(h.Value)
		}
		theirs = append(theirs, e)
	}
	got := slices.Clone(ours.Await(snapshotEvents + changeEvents))
	stop()
	require.Len(t, got, len(theirs))
	for _, events := range [][]postgres.Event{theirs, got} {
		slices.SortStableFunc(events, func(a, b postgres.Event) int { return strings.Compare(a.Topic, b.Topic) })
	}
	for i := range theirs {
		assert.Equal(t, lasting(t, theirs[i]), lasting(t, got[i]), "event %d, of %s", i, got[i].Topic)
	}

	db.Run(`CREATE SCHEMA copy; CREATE TABLE copy.common (LIKE kinds.common INCLUDING ALL)`)
	db.Sink("table.name.format=copy.common", "insert.mode=upsert", "primary.key.mode=record_key", "delete.enabled=true").
		Accept(slices.DeleteFunc(theirs, func(e postgres.Event) bool { return e.Topic != "kinds.kinds.common" })...)
	// Debezium's events have no offset of a timetz, and no months of an interval.
	const rows = `SELECT to_jsonb(c) - 'zoned' - 'span', zoned AT TIME ZONE 'UTC' FROM `
	require.Equal(t, db.Run(rows+"kinds.common c ORDER BY id"), db.Run(rows+"copy.common c ORDER BY id"))
}

var (
	javaSpellings = strings.NewReplacer(".0\n", "\n", "E100,", "e+100,")
	// Debezium's schema for an array of enums has no room for a null, and ours has.
	nullableEnums = strings.NewReplacer(`"optional":false,"name":"io.debezium.data.Enum"`, `"optional":true,"name":"io.debezium.data.Enum"`)
)

// lasting is an event without what differs between two runs of Debezium, as indented JSON.
func lasting(t *testing.T, e postgres.Event) string {
	value, _ := postgres.Parse(t, nullableEnums.Replace(e.Value)).(map[string]any)
	if payload, isChange := value["payload"].(map[string]any); isChange {
		source := payload["source"].(map[string]any)
		blank(payload, "ts_ms", "ts_us", "ts_ns")
		blank(source, "version", "sequence")
		if payload["op"] == "r" { // Each has its own snapshot, with the tables in its own order.
			blank(source, "ts_ms", "ts_us", "ts_ns", "lsn", "txId", "snapshot")
		}
	}
	text, err := json.MarshalIndent([]any{e.Topic, e.Headers, postgres.Parse(t, e.Key), value}, "", " ")
	require.NoError(t, err)
	return javaSpellings.Replace(string(text))
}

// blank keeps the fields, so that a missing one still shows.
func blank(object map[string]any, names ...string) {
	for _, name := range names {
		if _, given := object[name]; given {
			object[name] = nil
		}
	}
}
