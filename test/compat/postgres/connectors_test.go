package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const noSchemas = "value.converter.schemas.enable=false"

// The cases share a server, and each has a database of its own.
func TestConnectors(t *testing.T) {
	server := Start(t)
	cases := []struct {
		name string
		run  func(*testing.T, *Server, Database)
	}{
		{"crashes repeat and lose nothing", crashesRepeatAndLoseNothing},
		{"the slot follows commits", theSlotFollowsCommits},
		{"a gap in the log fails the task", aGapFailsTheTask},
		{"filters and odd names", filtersAndOddNames},
		{"keys and replica identities", keysAndIdentities},
		{"a row without a form is rejected", aRowWithoutAFormIsRejected},
		{"random values survive the round trip", randomValuesSurvive},
		{"plain JSON", plainJSON},
		{"tombstones without schemas", tombstonesWithoutSchemas},
		{"bad records are named and the rest pass", badRecordsAreNamed},
		{"names stay names", namesStayNames},
		{"a new task fences the old", aNewTaskFencesTheOld},
		{"connections take only their settings", connectionsTakeOnlyTheirSettings},
		{"the database restarts", theDatabaseRestarts},
	}
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.run(t, server, server.Create(t, fmt.Sprint("case", i))) })
	}
}

// change is a change event without a schema.
type change struct {
	Op            string
	Before, After json.RawMessage
	Source        struct{ LSN uint64 }
}

func changeOf(t *testing.T, e Event) (c change) {
	require.NoError(t, json.Unmarshal([]byte(e.Value), &c), e.Value)
	return c
}

// summaries has a line for each event: its table, key, operation, and rows.
func summaries(t *testing.T, events []Event) (lines []string) {
	for _, e := range events {
		line := e.Topic[strings.LastIndex(e.Topic, ".")+1:] + " " + e.Key
		if e.Value != "" {
			c := changeOf(t, e)
			line += fmt.Sprintf(" %s %s %s", c.Op, c.Before, c.After)
		}
		lines = append(lines, line)
	}
	return lines
}

// failure runs the source until it fails for good.
func (c *Capture) failure() error {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	return c.run(ctx)
}

// awaitIdle waits until the database has noticed that the slot's reader is gone.
func (d Database) awaitIdle() {
	d.Await("SELECT count(*) FROM pg_replication_slots WHERE database = current_database() AND (active OR temporary)", "0")
}
