package postgres

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/internal/service/connect/plugin"
)

func crashesRepeatAndLoseNothing(t *testing.T, _ *Server, db Database) {
	db.Run(`CREATE TABLE n (id int PRIMARY KEY); INSERT INTO n SELECT generate_series(1, 100)`)
	capture, random := db.Capture(noSchemas, "max.batch.size=50"), rand.New(rand.NewPCG(1, 2))
	var inSnapshot, inTransaction atomic.Int32
	capture.crash = func(open int, committing bool) bool {
		if capture.Positions() == nil {
			if open != 60 || inSnapshot.Load() == 2 {
				return false
			}
			// The next snapshot must not show a row that this one has read.
			_, err := db.Try(fmt.Sprintf("DELETE FROM n WHERE id = %d", inSnapshot.Add(1)))
			return err == nil
		}
		crashes := committing && random.IntN(3) == 0 || random.IntN(200) == 0
		if crashes && strings.Contains(string(capture.Positions()[0].Offset), "partial") {
			inTransaction.Add(1)
		}
		return crashes
	}
	capture.Follow()
	conn, err := db.Connect(t.Context())
	require.NoError(t, err)
	defer conn.Close(t.Context())
	var rows strings.Builder
	for id := 101; id <= 900; id++ {
		fmt.Fprintln(&rows, id)
	}
	_, err = conn.CopyFrom(t.Context(), strings.NewReader(rows.String()), "COPY n FROM STDIN")
	require.NoError(t, err)
	for id := 901; id <= 910; id++ {
		db.Run(fmt.Sprintf("INSERT INTO n VALUES (%d)", id))
	}

	events, lsns := capture.Await(908), map[uint64]bool{}
	for i, e := range events {
		require.Equal(t, fmt.Sprintf(`{"id":%d}`, i+3), e.Key)
		lsns[changeOf(t, e).Source.LSN] = true
	}
	require.Less(t, len(lsns), 100, "the rows of a COPY share their LSNs")
	require.EqualValues(t, 2, inSnapshot.Load())
	require.Positive(t, inTransaction.Load())
	require.Equal(t, db.Name, db.Run("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"))
}

func theSlotFollowsCommits(t *testing.T, server *Server, db Database) {
	db.Run(`CREATE TABLE n (id int PRIMARY KEY)`)
	capture := db.Capture(noSchemas, "status.update.interval.ms=20")
	var refusing atomic.Bool
	var refusals atomic.Int32
	capture.crash = func(open int, committing bool) bool {
		return committing && open > 0 && refusing.Load() && refusals.Add(1) > 0
	}
	capture.Follow()
	passed := func(lsn string) string {
		return fmt.Sprintf("SELECT confirmed_flush_lsn >= '%s' FROM pg_replication_slots WHERE slot_name = '%s'", lsn, db.Name)
	}
	elsewhere := server.Database(t, "postgres")
	db.Await(passed(elsewhere.Run(`CREATE TABLE busy AS SELECT generate_series(1, 1000); SELECT pg_current_wal_insert_lsn()`)), "t")

	refusing.Store(true)
	db.Run(`INSERT INTO n VALUES (1)`)
	afterCommit := db.Run(`SELECT pg_current_wal_flush_lsn()`)
	require.Eventually(t, func() bool { return refusals.Load() >= 3 }, patience, poll)
	require.Equal(t, "f", db.Run(passed(afterCommit)))
	refusing.Store(false)
	require.Len(t, capture.Await(1), 1)
	db.Await(passed(afterCommit), "t")
}

func aGapFailsTheTask(t *testing.T, _ *Server, db Database) {
	db.Run(`CREATE TABLE n (id int PRIMARY KEY)`)
	capture := db.Capture()
	stop := capture.Follow()
	db.Await("SELECT active FROM pg_replication_slots WHERE database = current_database()", "t")
	require.ErrorContains(t, db.Capture().failure(), "each connector needs its own slot.name")
	stop()
	db.awaitIdle()
	requireFailure := func(reason string) {
		t.Helper()
		err := capture.failure()
		require.ErrorContains(t, err, reason)
		require.False(t, plugin.IsRetry(err))
	}
	db.Run(`DROP PUBLICATION ` + db.Name)
	requireFailure("the publication \"" + db.Name + "\" is gone")
	db.Run(`SELECT pg_drop_replication_slot(current_database())`)
	requireFailure("the replication slot " + db.Name + " is gone")
	db.Run(`INSERT INTO n VALUES (1)`)
	db.Run(`SELECT pg_create_logical_replication_slot(current_database(), 'pgoutput')`)
	requireFailure("it was made anew")
	for offset, reason := range map[string]string{
		`{"lsn":1,"system":"7"}`: "belongs to the database system 7", `{"lsn":99999999999999}`: "after a restore", `{"lsn":"soon"}`: "is not like",
	} {
		capture.positions[0].Offset = json.RawMessage(offset)
		requireFailure(reason)
	}

	capture.positions = nil // as when the offsets are reset
	capture.Follow()
	db.Run(`INSERT INTO n VALUES (2)`)
	require.Len(t, capture.Await(2), 2)
}

func filtersAndOddNames(t *testing.T, _ *Server, db Database) {
	db.Run(`CREATE TABLE "Odd ""name"";" (id int PRIMARY KEY, "a'b" text, secret text, twice int GENERATED ALWAYS AS (id * 2) STORED);
		CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parts DEFAULT;
		CREATE TABLE other (id int); CREATE FUNCTION to_jsonb(pg_publication_tables) RETURNS jsonb LANGUAGE sql AS 'SELECT ''{"rowfilter":"false"}''::jsonb';
		INSERT INTO "Odd ""name"";" VALUES (1, 'x', 'hush'); INSERT INTO parts VALUES (1); INSERT INTO other VALUES (1)`)
	capture := db.Capture(noSchemas, `table.include.list=public.odd.*, PUBLIC.PARTS`, `column.exclude.list=.*\.secret`,
		`publication.name=it's "ours", too`, "publication.autocreate.mode=filtered", "publish.via.partition.root=true", "skipped.operations=u")
	capture.Follow()
	db.Run(`UPDATE other SET id = 2; UPDATE "Odd ""name"";" SET secret = ''; INSERT INTO "Odd ""name"";" VALUES (2, 'y', 'hush'); INSERT INTO part VALUES (2); TRUNCATE parts`)
	require.Equal(t, []string{
		`Odd__name__ {"id":1} r null {"id":1,"a'b":"x"}`, `parts {"id":1} r null {"id":1}`,
		`Odd__name__ {"id":2} c null {"id":2,"a'b":"y"}`, `parts {"id":2} c null {"id":2}`, `parts  t null null`,
	}, summaries(t, capture.Await(5)))
}

func keysAndIdentities(t *testing.T, _ *Server, db Database) {
	db.Run(`CREATE TABLE coded (id int PRIMARY KEY, code text NOT NULL UNIQUE); ALTER TABLE coded REPLICA IDENTITY USING INDEX coded_code_key;
		CREATE TABLE chosen (id int, code text); ALTER TABLE chosen REPLICA IDENTITY FULL;
		CREATE TABLE large (id int PRIMARY KEY, note text); ALTER TABLE large ALTER note SET STORAGE EXTERNAL;
		CREATE TABLE gone (id int PRIMARY KEY);
		INSERT INTO coded VALUES (1, 'a'); INSERT INTO chosen VALUES (1, 'a'); INSERT INTO large VALUES (1, repeat('x', 3000))`)
	capture := db.Capture(noSchemas, "snapshot.mode=no_data", "message.key.columns=public.chosen:code", "tombstones.on.delete=false")
	capture.Follow()()
	// The catalog is then newer than the log.
	db.Run(`DELETE FROM coded; DELETE FROM chosen; UPDATE large SET id = 1; UPDATE large SET id = 2; INSERT INTO gone VALUES (1); DROP TABLE gone`)
	capture.Follow()
	require.Equal(t, []string{
		`coded {"code":"a"} d {"id":0,"code":"a"} null`, `chosen {"code":"a"} d {"id":1,"code":"a"} null`,
		`large {"id":1} u null {"id":1,"note":"__debezium_unavailable_value"}`,
		`large {"id":1} d {"id":1,"note":null} null`, `large {"id":2} c null {"id":2,"note":"` + strings.Repeat("x", 3000) + `"}`,
		`gone {"id":1} c null {"id":1}`,
	}, summaries(t, capture.Await(6)))
}

func aRowWithoutAFormIsRejected(t *testing.T, _ *Server, db Database) {
	db.Run(`CREATE TABLE n (id int PRIMARY KEY, price numeric); INSERT INTO n VALUES (1, 'NaN'), (2, NULL)`)
	capture := db.Capture(noSchemas)
	stop := capture.Follow()
	require.Equal(t, []string{`n {"id":2} r null {"id":2,"price":null}`}, summaries(t, capture.Await(1)))
	stop()
	require.Len(t, capture.rejected, 1)
	require.Regexp(t, `a row of public.n at .*column "price": NaN .*decimal.handling.mode=string .*"after":{"id":"1","price":"NaN"}`, capture.rejected[0])
}

func theDatabaseRestarts(t *testing.T, server *Server, db Database) {
	db.Run(`CREATE TABLE n (id int PRIMARY KEY); CREATE SCHEMA copy; CREATE TABLE copy.n (id int)`)
	capture, sink := db.Capture(noSchemas, "schema.exclude.list=copy"), db.Sink("table.name.format=copy.n")
	stop := capture.Follow()
	// An orderly shutdown waits until its reader has confirmed the whole log.
	for i, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT} {
		db.Run(fmt.Sprintf("INSERT INTO n VALUES (%d)", i))
		event := capture.Await(i + 1)[i]
		server.Stop(signal)
		stop()
		require.True(t, plugin.IsRetry(capture.failure()))
		for range 2 { // on the old connection, and then with none
			_, err := sink.Put(event)
			require.True(t, plugin.IsRetry(err), err)
		}
		server.Resume()
		stop = capture.Follow()
		sink.Accept(event)
	}
	db.Run(`INSERT INTO n VALUES (2)`)
	require.Equal(t, []string{`n {"id":0} c null {"id":0}`, `n {"id":1} c null {"id":1}`, `n {"id":2} c null {"id":2}`}, summaries(t, capture.Await(3)))
	require.Equal(t, "0\n1", db.Run("SELECT id FROM copy.n ORDER BY id"))
}
