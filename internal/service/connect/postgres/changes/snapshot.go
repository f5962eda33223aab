package changes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
)

// snapshotter emits each row when the next has come, since an event says whether it is the last.
type snapshotter struct {
	*source
	origin origin
	rows   int

	heldTable *table
	heldRow   row
	heldPlace string
}

// snapshot emits the captured tables as the catalog session's transaction sees them, and commits nothing.
func (s *source) snapshot(ctx context.Context, at pglogrepl.LSN) error {
	tables, err := s.published(ctx)
	if err != nil {
		return err
	}
	tables = slices.DeleteFunc(tables, func(t listedTable) bool { return !s.captures(t.Schema, t.Name) })
	s.logger.Info("taking a snapshot", "tables", len(tables), "lsn", at.String())
	reader := snapshotter{source: s, origin: origin{time: time.Now(), lsn: at}}
	err = s.lock(ctx, tables)
	for i := 0; i < len(tables) && err == nil; i++ {
		if err = reader.read(ctx, tables[i]); database.Code(err) != "" {
			err = fmt.Errorf("read %s.%s: %w", tables[i].Schema, tables[i].Name, err)
		}
	}
	if code := database.Code(err); code == "42P01" || code == "42703" {
		return plugin.Retry(err) // A table or a column lost its name between the snapshot and the lock.
	}
	if err != nil {
		return err
	}
	s.logger.Info("the snapshot is read", "rows", reader.rows)
	return reader.release(ctx, "last")
}

// lock keeps the tables from being rewritten or truncated, after which an older snapshot would find them empty.
func (s *source) lock(ctx context.Context, tables []listedTable) error {
	for _, t := range tables {
		// Unlike LOCK, this needs no more than the right to read some column.
		if err := s.catalog.Run(ctx, "SELECT FROM "+t.quoted()+" LIMIT 0"); err != nil {
			return fmt.Errorf("read %s.%s: %w", t.Schema, t.Name, err)
		}
	}
	rewritten, err := database.Select[struct{ Name string }](ctx, s.catalog, `
		SELECT relname AS name FROM pg_locks JOIN pg_class c ON c.oid = relation
		WHERE pid = pg_backend_pid() AND relfilenode <> 0 AND relfilenode <> pg_relation_filenode(c.oid)`)
	if len(rewritten) > 0 {
		return plugin.Retry(fmt.Errorf("the table %q was rewritten as the snapshot began", rewritten[0].Name))
	}
	return err
}

// relationOf describes a table as pgoutput would, so that its rows and its changes have one schema.
func (s *source) relationOf(ctx context.Context, listed listedTable) (*pglogrepl.RelationMessage, error) {
	columns, err := s.catalog.Columns(ctx, listed.ID)
	if err != nil {
		return nil, err
	} else if listed.Identity == "" {
		return nil, errors.New("the catalog does not describe the table")
	}
	relation := &pglogrepl.RelationMessage{RelationID: listed.ID, Namespace: listed.Schema, RelationName: listed.Name, ReplicaIdentity: listed.Identity[0]}
	for _, c := range columns {
		if c.Generated || listed.Columns != nil && !slices.Contains(listed.Columns, c.Name) {
			continue
		}
		column := &pglogrepl.RelationMessageColumn{Name: c.Name, DataType: c.TypeID, TypeModifier: c.Modifier}
		if identity := relation.ReplicaIdentity; identity == identityFull || identity == identityIndex && c.Identity > 0 || identity == identityDefault && c.Primary > 0 {
			column.Flags = identifiesRow
		}
		relation.Columns = append(relation.Columns, column)
	}
	return relation, nil
}

func (r *snapshotter) read(ctx context.Context, listed listedTable) error {
	relation, err := r.relationOf(ctx, listed)
	if err != nil {
		return err
	}
	t, err := r.describe(ctx, relation, nil)
	if err != nil {
		return err
	}
	var wanted []int
	for i, c := range t.columns {
		if c.captured || slices.Contains(t.key, i) {
			wanted = append(wanted, i)
		}
	}
	query := "SELECT " + database.QuoteAll(t.names(wanted)) + " FROM " + listed.quoted()
	if listed.Condition != "" {
		query += " WHERE " + listed.Condition // The database's own rendering of the publication's expression.
	}
	// Rows are read from the socket one by one. After an error the session is closed, rather than drained.
	result := r.catalog.ExecParams(ctx, query, nil, nil, nil, nil)
	for result.NextRow() {
		if len(result.Values()) != len(wanted) {
			return errors.New("the database sent other columns than it was asked for")
		}
		next := make(row, len(t.columns))
		for i, value := range result.Values() {
			next[wanted[i]] = cellOf(value)
		}
		if err := r.hold(ctx, t, next); err != nil {
			return err
		}
	}
	_, err = result.Close()
	return database.Classify(err)
}

func (r *snapshotter) hold(ctx context.Context, t *table, next row) error {
	heldPlace, place := r.heldPlace, "true"
	if r.rows == 0 {
		place = "first"
	} else if t != r.heldTable {
		heldPlace, place = "last_in_data_collection", "first_in_data_collection"
	}
	err := r.release(ctx, heldPlace)
	r.heldTable, r.heldRow, r.heldPlace = t, next, place
	r.rows++
	return err
}

func (r *snapshotter) release(ctx context.Context, place string) error {
	if r.heldTable == nil {
		return nil
	}
	r.origin.snapshot = place
	return r.emit(ctx, event{table: r.heldTable, op: "r", after: r.heldRow, origin: &r.origin})
}
