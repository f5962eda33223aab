package tables

import (
	"context"
	"fmt"
	"strings"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
	"caudal/internal/service/connect/postgres/datum"
)

// table is read from the catalog anew for each batch, so that a change by hand takes effect at once.
type table struct {
	name tableName
	// columns is nil if the table does not exist.
	columns map[string]*column
}

type column struct {
	database.Column
	kind datum.Type
	// captured is the schema of a change event's value, if the source's column has this one's type.
	captured datum.Schema
}

// column finds a field's column by its name, or else as SQL would without quotes.
func (t *table) column(name string) *column {
	if c := t.columns[name]; c != nil {
		return c
	}
	return t.columns[strings.ToLower(name)]
}

// load finds the table by its name, or else as SQL would without quotes.
func (s *sink) load(ctx context.Context, t *table) error {
	type relation struct {
		ID           uint32
		Schema, Name string
	}
	found, err := database.Select[relation](ctx, s.conn, `
		SELECT c.oid::int8 AS id, nspname AS schema, relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = coalesce(to_regclass($1), to_regclass($2))`, t.name, strings.ToLower(t.name.String()))
	if err != nil || len(found) == 0 {
		return err
	}
	// A search path begins with the catalog, and an event must not be able to name that.
	if schema := found[0].Schema; strings.HasPrefix(schema, "pg_") || schema == "information_schema" {
		return rejection{fmt.Errorf("%s is one of the system's tables", t.name)}
	}
	columns, err := s.conn.Columns(ctx, found[0].ID)
	if err != nil {
		return err
	}
	t.name, t.columns = tableName{found[0].Schema, found[0].Name}, map[string]*column{}
	for _, c := range columns {
		kind, err := s.conn.Type(ctx, c.TypeID, c.Modifier)
		if err != nil {
			return err
		}
		t.columns[c.Name] = &column{c, kind, s.modes.Codec(kind).Schema}
	}
	return nil
}

// accommodate sees that the table has the columns for a row.
func (s *sink) accommodate(ctx context.Context, t *table, c *change) error {
	var missing, declarations []string
	for _, f := range c.fields {
		// A null has nothing to lose in a column that is not there.
		if t.column(f.name) != nil || f.value == nil && (f.schema == nil || t.columns != nil && !s.evolves) {
			continue
		}
		if err := database.CheckName(f.name); err != nil {
			return rejection{err}
		}
		missing = append(missing, f.name)
		declarations = append(declarations, database.Quote(f.name)+" "+datum.Declare(f.value, f.schema))
	}
	var sql string
	switch {
	case t.columns == nil && missing == nil:
		return rejection{fmt.Errorf("it has no value from which to create %s", t.name)}
	case t.columns == nil:
		if c.keys > 0 {
			declarations = append(declarations, "PRIMARY KEY ("+database.QuoteAll(missing[:c.keys])+")")
		}
		sql = fmt.Sprintf("CREATE TABLE %s (%s)", t.name, strings.Join(declarations, ", "))
	case missing == nil:
		return nil
	case !s.evolves:
		return rejection{fmt.Errorf("%s has no column %q; add it, or set auto.evolve=true or field.exclude.list", t.name, missing[0])}
	default:
		sql = fmt.Sprintf("ALTER TABLE %s ADD IF NOT EXISTS %s", t.name, strings.Join(declarations, ", ADD IF NOT EXISTS "))
	}
	switch err := s.conn.Run(ctx, sql); database.Code(err) {
	case "42P07", "23505": // Another task was quicker.
		return plugin.Retry(err)
	case "42701", "54011": // the name of a system column; too many columns
		return rejection{err}
	default:
		if err != nil {
			return fmt.Errorf("make room in %s: %w", t.name, err)
		}
	}
	s.logger.Info("added columns", "table", t.name.String(), "columns", missing)
	return s.load(ctx, t)
}
