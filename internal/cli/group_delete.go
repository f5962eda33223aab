package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

type deletedGroup struct {
	Name    string `json:"name"`
	Offsets int    `json:"offsets"`
	DryRun  bool   `json:"dry_run"`
}

func newGroupDeleteCommand(r *remote) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete an idle group and its committed offsets",
		Args:  takes("NAME"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			group, err := c.group(ctx, args[0])
			if err != nil {
				return err
			}
			if err := group.requireIdle(); err != nil {
				return err
			}
			result := deletedGroup{Name: group.Name, DryRun: dryRun}
			for _, p := range group.PartitionDetails {
				if p.Committed != nil {
					result.Offsets++
				}
			}
			if !dryRun {
				if _, err := c.admin.DeleteGroup(ctx, group.Name); err != nil {
					return fmt.Errorf("delete group %q: %w", group.Name, err)
				}
			}
			return r.show(cmd.OutOrStdout(), result, fmt.Sprintf("%s group %q with %s.\n",
				tense(dryRun, "Deleted", "delete"), group.Name, count(result.Offsets, "committed offset")))
		}),
	}
	addDryRun(cmd, &dryRun)
	return cmd
}
