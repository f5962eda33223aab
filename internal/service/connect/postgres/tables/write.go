package tables

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
)

// write commits the statements in one transaction, without those whose records the database refuses.
func (s *sink) write(ctx context.Context, statements []statement, reject plugin.Reject) error {
	if len(statements) == 0 {
		return nil
	}
	// A deferred check would fail the commit and name no record.
	if err := s.conn.Run(ctx, "BEGIN; SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
		return err
	}
	// The window shrinks at a refusal and doubles after that, so many refusals do not send the rest many times.
	for window := len(statements); len(statements) > 0; {
		part := statements[:min(window, len(statements))]
		done, err := s.attempt(ctx, part)
		if err == nil {
			statements, window = statements[len(part):], 2*len(part)
			continue
		}
		failed := part[min(max(done, 0), len(part)-1)]
		if done < 0 || done >= len(part) || !concernsRecord(err) {
			return failed.failure(err)
		}
		if err := reject(failed.record, fmt.Errorf("%s refuses it: %w", failed.table, err)); err != nil {
			return err
		}
		if err := s.conn.Run(ctx, "ROLLBACK TO part; RELEASE part"); err != nil {
			return err
		}
		copy(statements[1:], part[:done])
		statements, window = statements[1:], max(done, 1)
	}
	return s.conn.Run(ctx, "COMMIT")
}

// attempt sends statements in one round trip, and counts those that succeeded.
func (s *sink) attempt(ctx context.Context, statements []statement) (done int, err error) {
	var batch pgconn.Batch
	batch.ExecParams("SAVEPOINT part", nil, nil, nil, nil)
	for _, st := range statements {
		batch.ExecPrepared(st.prepared, st.parameters, nil, nil)
	}
	batch.ExecParams("RELEASE part", nil, nil, nil, nil)
	results := s.conn.ExecBatch(ctx, &batch)
	for done = -1; results.NextResult(); done++ {
		if _, err := results.ResultReader().Close(); err != nil {
			break
		}
	}
	return done, results.Close()
}

// concernsRecord reports whether an error of a prepared statement is about its values.
func concernsRecord(err error) bool {
	code := database.Code(err)
	// Bad data, constraints, a view's check and a trigger's exception; too large for an index, and a value's own syntax.
	return len(code) == 5 && slices.Contains([]string{"22", "23", "44", "P0"}, code[:2]) || code == "54000" || code == "54001" || code == "42601"
}

// failure explains an error that another record would meet too.
func (st *statement) failure(err error) error {
	switch database.Code(err) {
	case "42P10":
		return fmt.Errorf("insert.mode=upsert needs a primary key or a unique index of %s on just the key's columns: %w", st.table, err)
	case "42P01", "42703": // It has changed since this batch read the catalog.
		err = plugin.Retry(err)
	default:
		err = database.Classify(err)
	}
	return fmt.Errorf("write to %s: %w", st.table, err)
}
