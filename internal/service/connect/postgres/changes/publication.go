package changes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
)

// listedTable is a table in the catalog.
type listedTable struct {
	ID           uint32
	Schema, Name string
	Partitioned  bool
	// Identity is relreplident, and Anonymous says that it identifies no row.
	Identity  string
	Anonymous bool
	// Columns and Condition are a publication's limits, if it has any.
	Columns   []string
	Condition string
}

func (t listedTable) quoted() string {
	if t.Partitioned {
		return database.Quote(t.Schema, t.Name)
	}
	return "ONLY " + database.Quote(t.Schema, t.Name)
}

// published lists the publication's tables, captured or not.
func (s *source) published(ctx context.Context) ([]listedTable, error) {
	// The limits are read through JSON, since the view has had them only since version 15.
	return database.Select[listedTable](ctx, s.catalog, `
		SELECT c.oid::int8 AS id, nspname AS schema, relname AS name, relkind = 'p' AS partitioned, relreplident AS identity,
			relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indisreplident OR indisprimary AND relreplident = 'd')) AS anonymous,
			to_jsonb(p) -> 'attnames' AS columns, to_jsonb(p) ->> 'rowfilter' AS condition
		FROM pg_publication_tables p JOIN pg_namespace n ON nspname = schemaname JOIN pg_class c ON relnamespace = n.oid AND relname = tablename
		WHERE pubname = $1 ORDER BY nspname, relname`, s.publication)
}

// publish sees to the publication. It must be older than the slot, since the log is decoded with the catalog of its time.
func (s *source) publish(ctx context.Context, first bool) error {
	found, err := database.Select[struct{ Everything bool }](ctx, s.catalog, `SELECT puballtables AS everything FROM pg_publication WHERE pubname = $1`, s.publication)
	name := database.Quote(s.publication)
	with := fmt.Sprintf(" WITH (publish_via_partition_root = %t)", s.viaRoot)
	switch {
	case err != nil:
		return err
	case len(found) == 0 && !first:
		return gap("the publication %s is gone", name)
	case len(found) == 0 && s.autocreate == "disabled":
		return fmt.Errorf("the publication %s does not exist, and publication.autocreate.mode is disabled", name)
	case len(found) == 0 && s.autocreate == "all_tables":
		err = s.catalog.Run(ctx, "CREATE PUBLICATION "+name+" FOR ALL TABLES"+with)
	case len(found) == 0:
		if err = s.catalog.Run(ctx, "CREATE PUBLICATION "+name+with); err == nil {
			err = s.addTables(ctx)
		}
	case s.autocreate == "filtered" && !found[0].Everything:
		err = s.addTables(ctx)
	}
	if code := database.Code(err); code == "42710" || code == "23505" {
		err = plugin.Retry(err) // Another connector was quicker.
	} else if code == "42501" {
		err = fmt.Errorf("%w; have it made by a role that may, or set publication.autocreate.mode=filtered for tables that this role owns", err)
	}
	if err != nil {
		return fmt.Errorf("prepare the publication %s: %w", name, err)
	}
	return s.warnOfTables(ctx)
}

// addTables removes none, since other connectors may share the publication.
func (s *source) addTables(ctx context.Context) error {
	missing, err := database.Select[listedTable](ctx, s.catalog, `
		SELECT nspname AS schema, relname AS name, relkind = 'p' AS partitioned
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_publication p ON pubname = $1
		WHERE relpersistence = 'p' AND nspname NOT IN ('pg_catalog', 'information_schema')
			AND CASE WHEN pubviaroot THEN relkind IN ('r', 'p') AND NOT relispartition ELSE relkind = 'r' END
			AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = c.oid)`, s.publication)
	var names []string
	for _, table := range missing {
		if s.captures(table.Schema, table.Name) {
			names = append(names, table.quoted())
		}
	}
	if err != nil || len(names) == 0 {
		return err
	}
	return s.catalog.Run(ctx, "ALTER PUBLICATION "+database.Quote(s.publication)+" ADD TABLE "+strings.Join(names, ", "))
}

func (s *source) warnOfTables(ctx context.Context) error {
	tables, err := s.published(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(tables, func(t listedTable) bool { return s.captures(t.Schema, t.Name) }) {
		s.logger.Warn("no table of the publication passes the connector's filters", "publication", s.publication)
	}
	for _, table := range tables {
		if table.Anonymous {
			s.logger.Warn("the database refuses updates and deletes of a published table until it has a primary key or a replica identity",
				"table", table.Schema+"."+table.Name)
		}
	}
	return nil
}
