package tables

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
)

// fence is an advisory lock that a task's session holds. Without it, a task whose node had
// stalled could wake and write old rows over those of the task that has taken its place.
type fence struct {
	key int64
	// holder is the process of this task's last session, or 0 before its first.
	holder uint32
}

func newFence(env plugin.Env) fence {
	hash := fnv.New64a()
	fmt.Fprintf(hash, "caudal %q %q %d", env.Namespace, env.Connector, env.Task)
	return fence{key: int64(hash.Sum64() & math.MaxInt64)}
}

// take ends the session that has the lock: any, for a new task, and only its own after that.
func (f *fence) take(ctx context.Context, conn *database.Conn) error {
	_, err := database.Select[struct{}](ctx, conn, `
		SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND granted AND (classid::int8 << 32 | objid::int8) = $1 AND objsubid = 1 AND $2 IN (0, pid)
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, f.key, f.holder)
	if err == nil {
		err = conn.Run(ctx, fmt.Sprintf("SET lock_timeout = '2s'; SELECT pg_advisory_lock(%d); RESET lock_timeout", f.key))
	}
	if code := database.Code(err); code == "55P03" || code == "42501" {
		return plugin.Retry(errors.New("another task with this connector's name is still connected to the database"))
	} else if err == nil {
		f.holder = conn.PID()
	}
	return err
}
