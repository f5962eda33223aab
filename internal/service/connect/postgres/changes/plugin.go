// Package changes is the source connector that captures PostgreSQL's tables as Debezium's events.
//
// It reads a snapshot that belongs to a point in the log, and commits it whole. From that point on it follows the
// log through a replication slot and pgoutput. Every change is committed with the position after it, and the slot
// is told only of committed positions. So each change is seen once, in the order of its table, or the task fails
// and says why the log no longer has it. The connector never drops its slot or its publication.
package changes

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
	"caudal/internal/service/connect/postgres/datum"
)

// Plugin describes the connector.
func Plugin() *plugin.Plugin {
	return &plugin.Plugin{
		Class:    "PostgresSource",
		Aliases:  []string{"io.debezium.connector.postgresql.PostgresConnector"},
		Settings: slices.Concat(connectionSettings(), database.TLSSettings("database."), captureSettings(), datum.ModeSettings("")),
		Check: func(env plugin.Env) error {
			_, err := readOptions(env)
			return err
		},
		NewSource: func(_ context.Context, env plugin.Env) (plugin.Source, error) {
			o, err := readOptions(env)
			return &source{options: o, logger: env.Logger}, err
		},
	}
}

func connectionSettings() []plugin.Setting {
	return []plugin.Setting{
		{Name: "database.hostname", Required: true, Destination: true, Doc: "The database's host, which the operator must have allowed."},
		{Name: "database.port", Type: plugin.Int, Default: "5432", Min: 1, Max: 65535, Destination: true, Doc: "The database's port."},
		{Name: "database.dbname", Required: true, Destination: true, Check: database.CheckName, Doc: "The database to capture."},
		{Name: "database.user", Required: true, Destination: true, Check: database.CheckName, Doc: "A role with REPLICATION, which may read the tables."},
		{Name: "database.password", Type: plugin.Password, Doc: "That role's password."},
		{Name: "database.sslmode", Default: "prefer", Choices: database.TLSModes, Destination: true, Doc: "Whether TLS is used and what is verified, as in libpq."},
	}
}

func captureSettings() []plugin.Setting {
	patterns := func(name, doc string) plugin.Setting {
		return plugin.Setting{Name: name, Type: plugin.List, Doc: "Regular expressions for " + doc}
	}
	return []plugin.Setting{
		{Name: "topic.prefix", Required: true, Check: matching(`^[\w.-]{1,120}$`, "use at most 120 letters, digits, dots, hyphens and underscores"),
			Doc: "A table's changes go to the topic PREFIX.SCHEMA.TABLE."},
		{Name: "plugin.name", Default: "pgoutput", Choices: []string{"pgoutput"}, Doc: "The decoding plugin, which is built into PostgreSQL."},
		{Name: "slot.name", Default: "debezium", Check: matching(`^[a-z0-9_]{1,63}$`, "use at most 63 small letters, digits and underscores"),
			Doc: "The replication slot, which is created if it is missing. Each connector needs its own."},
		{Name: "publication.name", Default: "dbz_publication", Check: database.CheckName, Doc: "The publication whose tables can be captured."},
		{Name: "publication.autocreate.mode", Default: "all_tables", Choices: []string{"all_tables", "filtered", "disabled"},
			Doc: "Creates a missing publication for all tables, or for the captured ones, or not at all."},
		{Name: "publish.via.partition.root", Type: plugin.Boolean, Default: "false", Doc: "A new publication gives a partition's changes as those of its partitioned table."},
		{Name: "snapshot.mode", Default: "initial", Choices: []string{"initial", "no_data", "never"}, Doc: "Whether the rows that exist at the first start are read. never means no_data."},
		patterns("schema.include.list", "the schemas to capture."),
		patterns("schema.exclude.list", "the schemas to leave out."),
		patterns("table.include.list", "the tables to capture, as SCHEMA.TABLE."),
		patterns("table.exclude.list", "the tables to leave out, as SCHEMA.TABLE."),
		patterns("column.include.list", "the columns to capture, as SCHEMA.TABLE.COLUMN."),
		patterns("column.exclude.list", "the columns to leave out of values, as SCHEMA.TABLE.COLUMN."),
		{Name: "message.key.columns", Doc: "Keys other than the primary key, as SCHEMA.TABLE:COLUMN,COLUMN with semicolons between tables."},
		{Name: "tombstones.on.delete", Type: plugin.Boolean, Default: "true", Doc: "Follows a delete with a null value, so that compaction forgets the key."},
		{Name: "skipped.operations", Type: plugin.List, Default: "t", Doc: "Operations to leave out: c, u, d and t (truncate), or none."},
		{Name: "max.batch.size", Type: plugin.Int, Default: "2048", Min: 1, Doc: "A transaction with more changes than this becomes visible in parts."},
		{Name: "poll.interval.ms", Type: plugin.Int, Default: "5", Min: 1, Max: 10_000, Doc: "How long a change waits for others to share its commit."},
		{Name: "status.update.interval.ms", Type: plugin.Int, Default: "10000", Min: 10, Max: 3_600_000, Doc: "How often the slot moves on while the captured tables are idle."},
		{Name: "exactly.once.support", Choices: []string{"requested", "required"}, Doc: "Either holds, since changes are always committed with their position."},
		{Name: "key.converter", Default: "JsonConverter"},
		{Name: "key.converter.schemas.enable", Default: "true"},
		{Name: "value.converter.schemas.enable", Default: "true"},
	}
}

func matching(pattern, advice string) func(string) error {
	return func(value string) error {
		if !regexp.MustCompile(pattern).MatchString(value) {
			return errors.New(advice)
		}
		return nil
	}
}
