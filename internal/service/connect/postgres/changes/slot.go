package changes

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
)

type slot struct {
	Plugin, Database string
	Active, Lost     bool
	Confirmed        pglogrepl.LSN
}

// findSlot returns nil if the slot is missing.
func (s *source) findSlot(ctx context.Context) (*slot, error) {
	slots, err := database.Select[slot](ctx, s.catalog, `
		SELECT plugin, database, active, (confirmed_flush_lsn - '0/0')::int8 AS confirmed, wal_status = 'lost' AS lost
		FROM pg_replication_slots WHERE slot_name = $1`, s.slot)
	if err != nil || len(slots) == 0 {
		return nil, err
	}
	if found := slots[0]; found.Plugin != "pgoutput" || found.Database != s.server.Database {
		return nil, fmt.Errorf("the replication slot %s is not one of pgoutput in the database %q; choose another slot.name", s.slot, s.server.Database)
	}
	return &slots[0], nil
}

// gap reports changes that can no longer be read.
func gap(format string, args ...any) error {
	return fmt.Errorf(format+", so changes may be missing; for a new snapshot, stop the connector and reset its offsets", args...)
}

// checkLog refuses a database whose log does not go on from the position.
func (s *source) checkLog(ctx context.Context, at position, system pglogrepl.IdentifySystemResult) error {
	switch {
	case at.LSN == 0:
		return s.checkLevel(ctx)
	case at.System != "" && at.System != system.SystemID:
		return gap("the position belongs to the database system %s, and this is %s", at.System, system.SystemID)
	case at.LSN > system.XLogPos:
		return gap("the database's log ends at %s, before the position %s, as it does after a restore", system.XLogPos, at.LSN)
	}
	return s.checkSlot(ctx, at)
}

// checkLevel comes before a publication is made, which would do harm and no good.
func (s *source) checkLevel(ctx context.Context) error {
	levels, err := database.Select[struct{ Level string }](ctx, s.catalog, `SELECT current_setting('wal_level') AS level WHERE current_setting('wal_level') <> 'logical'`)
	if len(levels) > 0 {
		return fmt.Errorf("the database has wal_level=%s; set it to logical and restart the database", levels[0].Level)
	}
	return err
}

func (s *source) checkSlot(ctx context.Context, at position) error {
	found, err := s.findSlot(ctx)
	switch {
	case err != nil:
		return err
	case found == nil:
		return gap("the replication slot %s is gone", s.slot)
	case found.Lost:
		return gap("the database has removed log that the replication slot %s needed (see max_slot_wal_keep_size), and the slot must be dropped", s.slot)
	case found.Confirmed > at.LSN:
		return gap("the replication slot %s is at %s, past the position %s: it was made anew, or another reader uses it", s.slot, found.Confirmed, at.LSN)
	}
	return nil
}

// begin prepares the first run, and returns the point from which the log is to be followed.
func (s *source) begin(ctx context.Context) (pglogrepl.LSN, error) {
	found, err := s.findSlot(ctx)
	name := s.slot
	switch {
	case err != nil:
		return 0, err
	case found == nil:
	case found.Active:
		return 0, plugin.Retry(fmt.Errorf("the replication slot %s is in use; each connector needs its own slot.name", s.slot))
	case found.Lost:
		return 0, fmt.Errorf("the database has removed log that the replication slot %s needed; drop the slot, or choose another slot.name", s.slot)
	case !s.snapshots:
		return found.Confirmed, nil
	default:
		// Only a new slot has a snapshot. The old one is not dropped for that, as it may not be ours: it can start at any later point.
		name = "caudal_snapshot_" + strings.ToLower(rand.Text())
	}
	created, err := pglogrepl.CreateReplicationSlot(ctx, s.log.PgConn, database.Quote(name), "pgoutput", pglogrepl.CreateReplicationSlotOptions{
		Mode: pglogrepl.LogicalReplication, Temporary: name != s.slot, SnapshotAction: "EXPORT_SNAPSHOT",
	})
	if err != nil {
		return 0, fmt.Errorf("create the replication slot %s: %w", name, database.Classify(err))
	}
	start, err := pglogrepl.ParseLSN(created.ConsistentPoint)
	if err != nil || !s.snapshots {
		return start, err
	}
	// The snapshot can be imported only until the next command on the connection that exported it.
	imported := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '" + strings.ReplaceAll(created.SnapshotName, "'", "''") + "'"
	if err := s.catalog.Run(ctx, imported); err != nil {
		return 0, fmt.Errorf("open the snapshot: %w", err)
	}
	if name != s.slot {
		if err := s.log.Run(ctx, "DROP_REPLICATION_SLOT "+name); err != nil {
			return 0, err
		}
	}
	if err := s.snapshot(ctx, start); err != nil {
		return 0, err
	}
	return start, s.catalog.Run(ctx, "COMMIT")
}
