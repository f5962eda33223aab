package changes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
)

// stream follows the log, and decides when to commit.
type stream struct {
	*source
	// relations has nil for a table that is not captured.
	relations map[uint32]*table

	// read is the position after what has been emitted, and committed is the one that Caudal has stored.
	read, committed position
	// pending counts the changes that have been emitted since then.
	pending int
	// commitAt is when they have waited long enough, and reportAt when the database is next told of the position.
	commitAt, reportAt time.Time

	// transaction is the open one's commit LSN, or 0, and changes counts those that it has had.
	transaction pglogrepl.LSN
	changes     int
	origin      origin
}

func newStream(s *source, at position) *stream {
	return &stream{source: s, relations: map[uint32]*table{}, read: at, committed: at}
}

func (s *stream) run(ctx context.Context) error {
	// The socket is watched once, since a context for each message would cost more than its decoding.
	socket := s.log.Conn()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	var deadline time.Time
	for ctx.Err() == nil {
		if err := s.doWhatIsDue(ctx, time.Now()); err != nil {
			return err
		}
		if next := s.nextDue(); !next.Equal(deadline) {
			if err := socket.SetReadDeadline(next); err != nil {
				return plugin.Retry(err)
			}
			deadline = next
		}
		message, err := s.log.ReceiveMessage(context.Background())
		if err == nil {
			err = s.receive(ctx, message)
		} else if pgconn.Timeout(err) {
			continue
		} else {
			err = fmt.Errorf("read the database's log: %w", database.Classify(err))
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *stream) nextDue() time.Time {
	if s.pending > 0 && s.transaction == 0 && s.commitAt.Before(s.reportAt) {
		return s.commitAt
	}
	return s.reportAt
}

// doWhatIsDue commits between transactions, and inside one only if it is larger than a batch.
func (s *stream) doWhatIsDue(ctx context.Context, now time.Time) error {
	due := !now.Before(s.nextDue())
	commits := s.pending >= s.batch && s.changes > s.batch
	if s.transaction == 0 {
		commits = s.read != s.committed && (due || s.pending >= s.batch)
	}
	if commits {
		if err := s.commit(ctx, s.read); err != nil {
			return err
		}
		s.committed, s.pending = s.read, 0
	}
	if !commits && !due {
		return nil
	}
	// The database may discard its log up to what it is told here.
	s.reportAt = now.Add(s.statusInterval)
	return database.Classify(pglogrepl.SendStandbyStatusUpdate(ctx, s.log.PgConn, pglogrepl.StandbyStatusUpdate{WALWritePosition: s.committed.LSN}))
}

func (s *stream) receive(ctx context.Context, message pgproto3.BackendMessage) error {
	switch m := message.(type) {
	case *pgproto3.ErrorResponse:
		return fmt.Errorf("read the database's log: %w", database.Classify(pgconn.ErrorResponseToPgError(m)))
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return plugin.Retry(errors.New("the database has ended the stream of its log"))
	case *pgproto3.CopyData:
		return s.receiveData(ctx, m.Data)
	}
	return nil
}

func (s *stream) receiveData(ctx context.Context, data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		// Every transaction that committed before this point has been sent. A shutdown waits to hear that it has arrived.
		if s.transaction == 0 {
			s.read.LSN = max(s.read.LSN, keepalive.ServerWALEnd)
		}
		if keepalive.ReplyRequested {
			s.reportAt = time.Time{}
		}
		return err
	}
	lsn, message, err := parseLogData(data)
	if err != nil {
		return fmt.Errorf("decode the database's log after %s: %w", s.read.LSN, err)
	}
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		s.transaction, s.changes = m.FinalLSN, 0
		s.origin = origin{time: m.CommitTime, snapshot: "false", xid: m.Xid, previous: s.read.LSN}
	case *pglogrepl.OriginMessage:
		s.origin.relay = m
	case *pglogrepl.CommitMessage:
		s.transaction, s.read.LSN = 0, max(s.read.LSN, m.TransactionEndLSN)
		if s.read.LSN > s.read.Partial {
			s.read.Partial, s.read.Changes = 0, 0
		}
	case *pglogrepl.TypeMessage:
		s.catalog.ForgetTypes()
	case *pglogrepl.RelationMessage:
		return s.redefine(ctx, m)
	default:
		if s.changes++; s.transaction == s.read.Partial && s.changes <= s.read.Changes {
			return nil // An earlier run has committed it.
		}
		s.read.Partial, s.read.Changes, s.origin.lsn = s.transaction, s.changes, lsn
		return s.change(ctx, message)
	}
	return nil
}

func (s *stream) redefine(ctx context.Context, relation *pglogrepl.RelationMessage) (err error) {
	var t *table
	if s.captures(relation.Namespace, relation.RelationName) {
		t, err = s.describe(ctx, relation, s.relations[relation.RelationID])
	}
	s.relations[relation.RelationID] = t
	return err
}
