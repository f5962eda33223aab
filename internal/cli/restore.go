package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"caudal/internal/node"
	"caudal/internal/service/backup"
)

type restored struct {
	archived
	DataDir string `json:"data_dir"`
	DryRun  bool   `json:"dry_run"`
}

func newRestoreCommand(g *globals) *cobra.Command {
	var result restored
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a new data folder from a backup",
		Long: `Make a new data folder from the FILE of 'caudal backup', or with - from standard input.
The folder is named by --data-dir, and must be missing or empty.

A node that starts on it is the first of a new cluster. For more nodes, restore once and
let them join with empty folders: the cluster copies the partitions to them.`,
		Example: "  caudal restore monday.caudal --data-dir /var/lib/caudal\n  caudal restore monday.caudal --dry-run",
		Args:    takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			result.File, result.DataDir = args[0], g.dataDir
			if err := g.restore(cmd, &result); err != nil {
				return fmt.Errorf("restore %s: %w", result.File, err)
			}
			return g.show(cmd.OutOrStdout(), result, result.String())
		},
	}
	cmd.Flags().BoolVar(&result.DryRun, "dry-run", false, "only verify the backup")
	return cmd
}

func (g *globals) restore(cmd *cobra.Command, result *restored) error {
	in := cmd.InOrStdin()
	if result.File != standardStream {
		file, err := os.Open(result.File)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		in = file
	}
	if result.DryRun {
		return g.readArchive(cmd, "Verifying", in, &result.archived, (*backup.Archive).Verify)
	}
	return g.readArchive(cmd, "Restoring", in, &result.archived, func(a *backup.Archive) error {
		return node.Restore(node.Config{DataDir: g.dataDir}, a)
	})
}

func (r restored) String() string {
	if r.DryRun {
		return fmt.Sprintf("The backup is whole: %s.\n", r.archived)
	}
	text := fmt.Sprintf("Restored %s to %s.\n", r.archived, printable(r.DataDir))
	if r.Factor > 1 {
		text += fmt.Sprintf("Some topics ask for %d copies, and have fewer until the cluster has that many nodes.\n", r.Factor)
	}
	return text
}
