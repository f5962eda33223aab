package tables

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
)

// maxPrepared bounds what a session keeps between batches, as events may have ever new sets of fields.
const maxPrepared = 200

type sink struct {
	options
	logger  *slog.Logger
	fence   fence
	schemas schemaCache
	// styles has that of each topic's last row, for a tombstone that follows.
	styles map[string]style

	// conn is nil after a failure.
	conn *database.Conn
	// prepared has the session's statements by their SQL.
	prepared map[string]preparedStatement
	names    int
}

type preparedStatement struct {
	name  string
	types []uint32
}

// rejection is an error that concerns one record.
type rejection struct{ error }

func (s *sink) connect(ctx context.Context) error {
	conn, err := s.server.Connect(ctx, nil)
	if err != nil {
		return err
	}
	if err := s.fence.take(ctx, conn); err != nil {
		conn.End()
		return err
	}
	s.conn, s.prepared, s.names = conn, map[string]preparedStatement{}, 0
	// Money is read by the locale, and one sign before hours and minutes by the style.
	return conn.Run(ctx, "SET lc_monetary = 'C'; SET IntervalStyle = postgres")
}

func (s *sink) Close() error {
	if s.conn != nil {
		s.conn.End()
		s.conn = nil
	}
	return nil
}

// Flush has nothing to wait for, since Put commits.
func (s *sink) Flush(context.Context) error { return nil }

func (s *sink) Put(ctx context.Context, records []plugin.Record, reject plugin.Reject) (err error) {
	defer func() {
		if err != nil {
			_ = s.Close() // which rolls back, and cannot fail
		}
	}()
	if s.conn == nil {
		err = s.connect(ctx)
	} else if s.names > maxPrepared {
		s.prepared, s.names, err = map[string]preparedStatement{}, 0, s.conn.Run(ctx, "DEALLOCATE ALL")
	}
	if err != nil {
		return err
	}
	tables, statements := map[origin]*table{}, make([]statement, 0, len(records))
	for i := range records {
		st, err := s.plan(ctx, &records[i], tables)
		if rejected, ok := errors.AsType[rejection](err); ok {
			err = reject(i, rejected.error)
		} else if err == nil && st.sql != "" {
			st.record = i
			statements = append(statements, st)
		}
		if err != nil {
			return err
		}
	}
	return s.write(ctx, statements, reject)
}

// plan gives a record's statement, which is empty if there is nothing to do. It alters the table if it must and may.
func (s *sink) plan(ctx context.Context, r *plugin.Record, tables map[origin]*table) (st statement, err error) {
	c, err := s.changeOf(r)
	if err != nil {
		return st, rejection{err}
	} else if c.op == passOver {
		return st, nil
	}
	t, err := s.tableOf(ctx, c.from, tables)
	switch {
	case err != nil:
		return st, err
	case t.columns == nil && !s.creates:
		return st, fmt.Errorf("the table %s does not exist; create it, or set auto.create=true or table.name.format", t.name)
	case c.op == writeRow:
		if err := s.accommodate(ctx, t, &c); err != nil {
			return st, err
		}
	case t.columns == nil:
		return st, nil
	}
	if st, err = s.statementOf(t, &c); err != nil {
		return st, rejection{err}
	}
	st.prepared, err = s.prepare(ctx, &st)
	return st, err
}

func (s *sink) tableOf(ctx context.Context, from origin, tables map[origin]*table) (*table, error) {
	t := tables[from]
	if t == nil {
		name, err := s.format.fill(from)
		if err != nil {
			return nil, rejection{err}
		}
		t = &table{name: name}
	}
	// A record from another origin may have created it meanwhile.
	if t.columns == nil {
		if err := s.load(ctx, t); err != nil {
			return nil, err
		}
	}
	tables[from] = t
	return t, nil
}

func (s *sink) prepare(ctx context.Context, st *statement) (string, error) {
	known, found := s.prepared[st.sql]
	if found && slices.Equal(known.types, st.types) {
		return known.name, nil
	}
	s.names++
	known = preparedStatement{"caudal_" + strconv.Itoa(s.names), st.types}
	if _, err := s.conn.Prepare(ctx, known.name, st.sql, st.types); err != nil {
		return "", st.failure(err)
	}
	s.prepared[st.sql] = known
	return known.name, nil
}
