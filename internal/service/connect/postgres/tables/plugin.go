// Package tables is the sink connector that writes events to PostgreSQL's tables.
//
// A batch is one transaction, less the records that are rejected. It may be written again after a failure,
// which upserts and deletes make harmless. Names reach a query only quoted, and values only as parameters.
package tables

import (
	"context"
	"errors"
	"slices"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
	"caudal/internal/service/connect/postgres/datum"
)

// Plugin describes the connector.
func Plugin() *plugin.Plugin {
	return &plugin.Plugin{
		Class:    "PostgresSink",
		Aliases:  []string{"io.debezium.connector.jdbc.JdbcSinkConnector"},
		Parallel: true,
		Settings: slices.Concat(connectionSettings(), database.TLSSettings("connection."), tableSettings(),
			datum.ModeSettings(" Give the source's, if its events have no schemas.")),
		Check: func(env plugin.Env) error {
			_, err := readOptions(env)
			return err
		},
		NewSink: func(ctx context.Context, env plugin.Env) (plugin.Sink, error) {
			o, err := readOptions(env)
			if err != nil {
				return nil, err
			}
			s := &sink{options: o, logger: env.Logger, fence: newFence(env), styles: map[string]style{}}
			if err := s.connect(ctx); err != nil {
				return nil, errors.Join(err, s.Close())
			}
			return s, nil
		},
	}
}

func connectionSettings() []plugin.Setting {
	return []plugin.Setting{
		{Name: "connection.url", Required: true, Destination: true, Doc: "postgresql://HOST:PORT/DATABASE?sslmode=MODE, with or without jdbc: before it.",
			Check: func(text string) error { return readURL(text, &database.Server{}) }},
		{Name: "connection.username", Required: true, Destination: true, Check: database.CheckName, Doc: "The role that writes."},
		{Name: "connection.password", Type: plugin.Password, Doc: "That role's password."},
	}
}

func tableSettings() []plugin.Setting {
	return []plugin.Setting{
		{Name: "table.name.format", Doc: "TABLE or SCHEMA.TABLE, with ${topic}, ${source.schema} and ${source.table}. The default is ${topic}, with underscores for its dots."},
		{Name: "collection.name.format", Doc: "Another name for table.name.format."},
		{Name: "insert.mode", Default: "insert", Choices: []string{"insert", "upsert"}, Doc: "upsert updates the row that has the key, if there is one."},
		{Name: "primary.key.mode", Default: "none", Choices: []string{"none", "record_key", "record_value", "kafka"},
			Doc: "Where a row's key comes from: nowhere, the event's key, its value, or its topic, partition and offset."},
		{Name: "primary.key.fields", Type: plugin.List, Doc: "The key's fields. The default is all of the event's key. A key that is one value needs its column's name here."},
		{Name: "delete.enabled", Type: plugin.Boolean, Doc: "true applies deletes and tombstones, and false passes over them. Until it is set, they are rejected."},
		{Name: "truncate.enabled", Type: plugin.Boolean, Doc: "true applies truncates, and false passes over them. Until it is set, they are rejected."},
		{Name: "auto.create", Type: plugin.Boolean, Default: "false", Doc: "Creates a missing table."},
		{Name: "auto.evolve", Type: plugin.Boolean, Default: "false", Doc: "Adds missing columns."},
		{Name: "schema.evolution", Default: "none", Choices: []string{"none", "basic"}, Doc: "basic means both auto.create and auto.evolve."},
		{Name: "field.include.list", Type: plugin.List, Doc: "The only fields to write, besides the key."},
		{Name: "field.exclude.list", Type: plugin.List, Doc: "Fields not to write."},
	}
}
