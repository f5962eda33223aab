package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"caudal/internal/node"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

type salvaged struct {
	storage.Salvaged
	DryRun bool `json:"dry_run"`
}

func newSalvageCommand(g *globals) *cobra.Command {
	var result salvaged
	cmd := &cobra.Command{
		Use:   "salvage",
		Short: "Give up the end of a single node's damaged journal, so that it starts",
		Long: `Give up the end of a single node's damaged journal, so that it starts.

This loses acknowledged events and changes: all that came after the damage, which is
about the last 30 seconds of writes at most. New events reuse their offsets. Restart the
clients afterwards. A cluster never needs this, since it rebuilds such a node.`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			lock, err := vfs.OS.Lock(filepath.Join(g.dataDir, node.LockFile))
			if err == nil {
				result.Salvaged, err = storage.Salvage(vfs.OS, g.dataDir, time.Now(), result.DryRun)
				err = errors.Join(err, lock.Close())
			}
			if err != nil {
				return fmt.Errorf("salvage %s: %w", g.dataDir, err)
			}
			return g.show(cmd.OutOrStdout(), result, fmt.Sprintf("%s %s, and none from the damage on: %s.\n",
				tense(result.DryRun, "Kept", "keep"), count(result.Rounds, "journal round"), printable(result.Damage)))
		},
	}
	addDryRun(cmd, &result.DryRun)
	return cmd
}
