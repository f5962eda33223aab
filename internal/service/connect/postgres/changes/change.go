package changes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
)

// change emits the events of one message of the log.
func (s *stream) change(ctx context.Context, message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.InsertMessage:
		return s.apply(ctx, m.RelationID, "c", nil, m.Tuple, false)
	case *pglogrepl.UpdateMessage:
		return s.apply(ctx, m.RelationID, "u", m.OldTuple, m.NewTuple, m.OldTupleType == pglogrepl.UpdateMessageTupleTypeKey)
	case *pglogrepl.DeleteMessage:
		return s.apply(ctx, m.RelationID, "d", m.OldTuple, nil, m.OldTupleType == pglogrepl.DeleteMessageTupleTypeKey)
	case *pglogrepl.TruncateMessage:
		for _, id := range m.RelationIDs {
			if err := s.apply(ctx, id, "t", nil, nil, false); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("the database's log has an unexpected message of type %s", message.Type())
}

func (s *stream) apply(ctx context.Context, relation uint32, op string, before, after *pglogrepl.TupleData, onlyIdentity bool) error {
	t, described := s.relations[relation]
	switch {
	case !described, t != nil && (!t.fits(before) || !t.fits(after)):
		return fmt.Errorf("the change at %s does not fit what the log said of its table", s.origin.lsn)
	case t == nil:
		return nil
	case slices.Contains(s.skipped, op):
		if op == "t" {
			s.logger.Warn("a truncate is left out, as skipped.operations says", "table", t.schema+"."+t.name)
		}
		return nil
	}
	if s.pending++; s.pending == 1 {
		s.commitAt = time.Now().Add(s.linger)
	}
	e := event{table: t, op: op, before: t.rowOf(before, onlyIdentity), after: t.rowOf(after, false), origin: &s.origin}
	if e.before == nil || e.after == nil {
		return s.emit(ctx, e)
	}
	for i, old := range e.before {
		if e.after[i].kind == unchanged && old.kind == present {
			e.after[i] = old
		}
	}
	if slices.ContainsFunc(t.key, func(i int) bool { return e.before[i].kind != absent && e.before[i] != e.after[i] }) {
		return s.moveKey(ctx, e)
	}
	return s.emit(ctx, e)
}

func (t *table) fits(tuple *pglogrepl.TupleData) bool {
	return tuple == nil || len(tuple.Columns) == len(t.columns)
}

func (t *table) rowOf(tuple *pglogrepl.TupleData, onlyIdentity bool) row {
	if tuple == nil {
		return nil
	}
	cells := make(row, len(t.columns))
	for i, value := range tuple.Columns {
		switch {
		case onlyIdentity && !t.columns[i].identifies:
		case value.DataType == pglogrepl.TupleDataTypeToast:
			cells[i].kind = unchanged
		default:
			cells[i] = cellOf(value.Data)
		}
	}
	return cells
}

// moveKey writes an update of the key as a delete and a create, since the keys may have different partitions.
func (s *stream) moveKey(ctx context.Context, update event) error {
	oldKey, oldErr := update.table.keyOf(update.before)
	newKey, newErr := update.table.keyOf(update.after)
	if oldErr != nil {
		return s.reject(ctx, update, oldErr)
	} else if newErr != nil {
		return s.reject(ctx, update, newErr)
	}
	if err := s.fetchUnchanged(ctx, update.table, update.after); err != nil {
		return err
	}
	deleted, created := update, update
	deleted.op, deleted.after, deleted.headers = "d", nil, []plugin.Header{{Key: "__debezium.newkey", Value: newKey}}
	created.op, created.before, created.headers = "c", nil, []plugin.Header{{Key: "__debezium.oldkey", Value: oldKey}}
	if err := s.emit(ctx, deleted); err != nil {
		return err
	}
	return s.emit(ctx, created)
}

// fetchUnchanged reads from the table the large values of a row with a new key, since no reader has them under that key.
// They may be newer than the change. If the row is gone, they stay unavailable, and a later change deletes it.
func (s *stream) fetchUnchanged(ctx context.Context, t *table, cells row) error {
	var missing []int
	for i, c := range cells {
		if c.kind == unchanged && t.columns[i].captured {
			missing = append(missing, i)
		}
	}
	if missing == nil {
		return nil
	}
	if err := s.awaitVisible(ctx); err != nil {
		return err
	}
	conditions, key := make([]string, len(t.key)), make([][]byte, len(t.key))
	for n, i := range t.key {
		conditions[n], key[n] = fmt.Sprintf("%s = $%d", database.Quote(t.columns[i].name), n+1), []byte(cells[i].text)
	}
	query := fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT 1", database.QuoteAll(t.names(missing)), database.Quote(t.schema, t.name), strings.Join(conditions, " AND "))
	result := s.catalog.ExecParams(ctx, query, key, nil, nil, nil).Read()
	switch err := database.Classify(result.Err); {
	case plugin.IsRetry(err):
		return err
	case err != nil:
		s.logger.Warn("the large values of a row with a new key stay unavailable", "table", t.schema+"."+t.name, "error", err)
	case len(result.Rows) == 1 && len(result.Rows[0]) == len(missing):
		for n, i := range missing {
			cells[i] = cellOf(result.Rows[0][n])
		}
	}
	return nil
}

// awaitVisible waits for the moment between a commit's place in the log and its effect on queries.
// The wait is bounded, since a commit can itself be waiting for this reader, as a synchronous standby.
func (s *stream) awaitVisible(ctx context.Context) error {
	for pause := time.Millisecond; pause < 2*time.Second; pause *= 2 {
		running, err := database.Select[struct{}](ctx, s.catalog, `SELECT pid FROM pg_locks WHERE transactionid = $1::xid`, s.origin.xid)
		if len(running) == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
	return nil
}
