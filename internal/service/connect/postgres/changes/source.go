package changes

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"

	"github.com/jackc/pglogrepl"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
)

type source struct {
	options
	logger *slog.Logger
	out    plugin.Output
	// catalog runs queries, and log speaks the replication protocol.
	catalog, log *database.Conn
}

// session makes values print as package datum reads them, and keeps a role's limits from cutting a snapshot short.
// Without row security, a policy that would hide rows is an error. With another search path, whoever
// may create a function in it could have that run in place of the catalog's, as the connector's role.
var session = map[string]string{
	"IntervalStyle": "postgres", "bytea_output": "hex", "lc_monetary": "C", "extra_float_digits": "3",
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "row_security": "off", "search_path": "pg_catalog",
}

func (s *source) Run(ctx context.Context, out plugin.Output) (err error) {
	s.out = out
	at, err := s.storedPosition()
	if err != nil {
		return err
	}
	if s.catalog, err = s.server.Connect(ctx, session); err != nil {
		return err
	}
	defer s.catalog.End()
	replication := maps.Clone(session)
	replication["replication"] = "database"
	if s.log, err = s.server.Connect(ctx, replication); err != nil {
		return err
	}
	defer s.log.End()

	system, err := pglogrepl.IdentifySystem(ctx, s.log.PgConn)
	if err != nil {
		return database.Classify(err)
	}
	if err := s.checkLog(ctx, at, system); err != nil {
		return err
	}
	if err := s.publish(ctx, at.LSN == 0); err != nil {
		return err
	}
	if at.System = system.SystemID; at.LSN == 0 {
		if at.LSN, err = s.begin(ctx); err != nil {
			return err
		}
		if err := s.commit(ctx, at); err != nil {
			return err
		}
	}
	return s.follow(ctx, at)
}

func (s *source) follow(ctx context.Context, at position) error {
	publication := strings.ReplaceAll(database.Quote(s.publication), "'", "''")
	err := pglogrepl.StartReplication(ctx, s.log.PgConn, database.Quote(s.slot), at.LSN, pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + publication + "'"},
	})
	if err != nil {
		return fmt.Errorf("read the replication slot %s: %w", s.slot, database.Classify(err))
	}
	// The database starts later than it was asked to without a word. Only now can nobody else move the slot.
	if err := s.checkSlot(ctx, at); err != nil {
		return err
	}
	s.logger.Info("following the database's log", "slot", s.slot, "lsn", at.LSN.String())
	return newStream(s, at).run(ctx)
}
