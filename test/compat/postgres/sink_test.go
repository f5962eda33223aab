package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/internal/service/connect/plugin"
)

var byKey = []string{"insert.mode=upsert", "primary.key.mode=record_key", "delete.enabled=true", "truncate.enabled=true"}

func randomValuesSurvive(t *testing.T, _ *Server, db Database) {
	db.Run(`SELECT setseed(0.25); CREATE EXTENSION hstore; CREATE SCHEMA created; CREATE SCHEMA existing;
		CREATE FUNCTION spread(digits int) RETURNS numeric LANGUAGE sql AS 'SELECT ((random() - 0.5) * 10 ^ (random() * digits))::numeric';
		CREATE FUNCTION words() RETURNS text LANGUAGE sql AS $$SELECT md5(random()::text) || chr(1 + (random() * 127)::int) || chr(1 + (random() * 50000)::int) || E'"\\\'{,}'$$;
		CREATE FUNCTION instant() RETURNS timestamptz LANGUAGE sql AS $$SELECT to_timestamp(spread(11)) + CASE WHEN random() < 0.2 THEN interval '20000 years' WHEN random() < 0.2 THEN interval '-3000 years' ELSE '0' END$$;
		CREATE TABLE sample AS SELECT id, random() < 0.5 AS flag, spread(18)::bigint AS big, spread(30)::real AS single, random() * 10 ^ spread(2)::float8 AS wide,
			spread(25)::numeric(35, 7) AS exact, spread(30) / 7 AS free, spread(12)::money AS cash, words(), convert_to(words(), 'UTF8') AS blob,
			(random() * 4095)::int::bit(12) AS bits, instant()::date AS day, instant()::time AS clock, instant()::time(3) AS clock3,
			instant()::timestamp AS moment, instant()::timestamp(3) AS moment3, instant(), (instant()::time || '+00')::timetz AS zoned,
			make_interval(months => spread(3)::int, days => spread(4)::int, secs => spread(8)) AS span, md5(words())::uuid AS name,
			jsonb_build_object(words(), spread(30)) AS doc, hstore(words(), words()) AS pairs, point(spread(9), spread(9)) AS spot,
			ARRAY[words(), NULL, ''] AS texts, ARRAY[[1, id], [NULL, 4]] AS grid, ARRAY[instant(), 'infinity'] AS instants,
			ARRAY[spread(5)]::numeric(9, 2)[] AS prices, ARRAY[convert_to(words(), 'UTF8')] AS blobs, int4range(0, id) AS within
		FROM generate_series(1, 150) id;
		ALTER TABLE sample ADD PRIMARY KEY (id); CREATE TABLE existing.sample (LIKE sample INCLUDING ALL)`)
	common := []string{"schema.include.list=public", "interval.handling.mode=string"}
	plain := []string{"decimal.handling.mode=string", "binary.handling.mode=hex", "time.precision.mode=adaptive_time_microseconds"}
	same := func(copied, columns string) {
		t.Helper()
		require.Equal(t, db.Run("SELECT "+columns+" FROM sample ORDER BY id"), db.Run("SELECT "+columns+" FROM "+copied+" ORDER BY id"))
	}
	for i, c := range []struct{ source, sink []string }{{}, {source: []string{noSchemas}}, {append(plain, noSchemas), plain}} {
		capture := db.Capture(append(append(c.source, common...), fmt.Sprint("slot.name=random", i))...)
		stop := capture.Follow()
		db.Run(`UPDATE sample SET flag = NOT flag WHERE id % 2 = 0`) // Half of the rows come from the log.
		events := capture.Await(225)
		stop()
		db.Run(`TRUNCATE existing.sample`)
		db.Sink(append(append(c.sink, byKey...), "table.name.format=existing.${source.table}")...).Accept(events...)
		same("existing.sample", "*")
		if i == 0 {
			db.Sink(append(byKey, "table.name.format=created.sample", "schema.evolution=basic")...).Accept(events...)
			same("created.sample", `id, flag, big, single, wide, exact, free, cash::money, words, blob, bits, day, clock, clock3, moment, moment3,
				instant, zoned, span, name, doc, to_jsonb(pairs), spot, texts, grid, instants, prices, blobs, within`)
		}
	}
}

func plainJSON(t *testing.T, _ *Server, db Database) {
	sink := db.Sink(append(byKey, "primary.key.fields=id", "auto.create=true", "auto.evolve=true", "field.exclude.list=secret")...)
	sink.Accept(
		Event{Topic: "shop.items", Key: "a", Value: `{"price":10,"tags":["x",{"y":"<"}],"later":null,"secret":1}`},
		Event{Topic: "shop.items", Key: "b", Value: `{"price":12345678901234567890.5,"later":true}`},
		Event{Topic: "shop.items", Key: "a", Value: `{"price":10.5}`},
		Event{Topic: "shop.items", Key: "c", Value: `{"price":0}`},
		Event{Topic: "shop.items", Key: "c"},
	)
	require.Equal(t, `a|10.5|["x", {"y": "<"}]|NULL`+"\nb|12345678901234567890.5|NULL|t", db.Run("SELECT * FROM shop_items ORDER BY id"))

	db.Run(`CREATE TABLE visits (n int GENERATED ALWAYS AS IDENTITY, userid int, at timestamptz, doc jsonb, pages text[])`)
	db.Sink().Accept(Event{Topic: "Visits", Value: `{"userId":"7","at":"2024-02-29T12:00:00+01:00","doc":"text","pages":["a,b",null]}`})
	require.Equal(t, `1|7|2024-02-29 11:00:00+00|"text"|{"a,b",NULL}`, db.Run("SELECT * FROM visits"))

	once := db.Sink("insert.mode=upsert", "primary.key.mode=kafka", "auto.create=true")
	for range 2 {
		once.Accept(Event{Topic: "log", Value: `{"line":"a"}`}, Event{Topic: "log", Value: `{"line":"a"}`})
	}
	require.Equal(t, "log|0|0|a\nlog|0|1|a", db.Run("SELECT * FROM log ORDER BY 3"))

	for settings, reason := range map[string]string{
		"table.name.format=nowhere": `the table "nowhere" does not exist`,
		"insert.mode=upsert primary.key.mode=record_value primary.key.fields=userid": "needs a primary key or a unique index",
	} {
		_, err := db.Sink(strings.Fields(settings)...).Put(Event{Topic: "visits", Value: `{"userid":1}`})
		require.ErrorContains(t, err, reason)
		require.False(t, plugin.IsRetry(err))
	}
}

func tombstonesWithoutSchemas(t *testing.T, _ *Server, db Database) {
	db.Run(`CREATE TABLE n (day date, price numeric(9, 2), PRIMARY KEY (day, price)); INSERT INTO n SELECT '1970-01-02', unnest('{1.28, 2, 1234, 5}'::numeric[])`)
	tombstone := func(day, price string) Event {
		return Event{Topic: "n", Key: `{"day":` + day + `,"price":"` + price + `"}`}
	}
	rejected, err := db.Sink(byKey...).Put(
		tombstone("1", "AIA="), tombstone(`"1970-01-02"`, "2.00"), tombstone("1", "1234"),
		Event{Topic: "n", Key: `{"day":"1970-01-02","price":6}`, Value: `{}`}, tombstone(`"1970-01-02"`, "1234"))
	require.NoError(t, err)
	require.Len(t, rejected, 1)
	require.Contains(t, rejected[2], "could be a number or Base64")
	require.Equal(t, "5.00\n6.00", db.Run("SELECT price FROM n ORDER BY 1"))
}

func badRecordsAreNamed(t *testing.T, _ *Server, db Database) {
	db.Run(`CREATE TABLE n (id int PRIMARY KEY CHECK (id < 1000), note text, parent int REFERENCES n DEFERRABLE INITIALLY DEFERRED)`)
	bad := map[int][2]string{
		0: {`{"id":"many"}`, "invalid input syntax"}, 1: {`{"id":1000}`, "check constraint"}, 7: {`{"id":2}`, "duplicate key"},
		8: {`{"id":8,"parent":999}`, "foreign key"}, 20: {`{"id":20,"note":"\u0000"}`, "0x00"}, 21: {`{"id":21,"colour":1}`, `no column "colour"`},
		22: {`[1]`, "not an object"}, 23: {``, "delete.enabled"}, 24: {`{"op":"t","source":{"connector":"postgresql"}}`, "truncate.enabled"},
		25: {`{"id":25,"ID":26}`, "two of its fields"}, 26: {`{}`, "no field"}, 49: {`{"note":"keyless"}`, "not-null"},
	}
	var events []Event
	var good []string
	for i := range 50 {
		value, isBad := bad[i]
		if !isBad {
			value[0], good = fmt.Sprintf(`{"id":%d}`, i), append(good, fmt.Sprint(i))
		}
		events = append(events, Event{Topic: "n", Value: value[0]})
	}
	rejected, err := db.Sink().Put(events...)
	require.NoError(t, err)
	require.Len(t, rejected, len(bad))
	for i, value := range bad {
		require.Contains(t, rejected[i], value[1])
	}
	require.Equal(t, strings.Join(good, "\n"), db.Run("SELECT id FROM n ORDER BY id"))
}

func namesStayNames(t *testing.T, _ *Server, db Database) {
	event := func(table, field string) Event {
		return Event{Topic: "n", Value: fmt.Sprintf(`{"op":"c","source":{"connector":"postgresql","table":%q},"after":{%q:"'); --$1"}}`, table, field)}
	}
	rejected, err := db.Sink("table.name.format=${source.table}", "schema.evolution=basic").Put(
		event(`a.b"; --`, `c" text); --`), event("pg_class", "relname"), event("n", strings.Repeat("x", 64)), event("n", "ctid"), event("", "a"))
	require.NoError(t, err)
	require.Len(t, rejected, 4)
	require.Contains(t, rejected[1], "one of the system's tables")
	require.Equal(t, `'); --$1`, db.Run(`SELECT "c"" text); --" FROM public."a.b""; --"`))
}

func aNewTaskFencesTheOld(t *testing.T, _ *Server, db Database) {
	settings := append(byKey, "auto.create=true")
	state := func(text string) Event { return Event{Topic: "n", Key: `{"id":1}`, Value: `{"state":"` + text + `"}`} }
	stalled := db.Sink(settings...)
	stalled.Accept(state("old"))
	db.Sink(settings...).Accept(state("new"))
	_, err := stalled.Put(state("old"))
	require.True(t, plugin.IsRetry(err), err)
	_, err = stalled.Put(state("old"))
	require.ErrorContains(t, err, "another task")
	require.Equal(t, "1|new", db.Run("SELECT * FROM n"))
}
