package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

type deletedTopic struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	Events     int64  `json:"events"`
	DryRun     bool   `json:"dry_run"`
}

func newTopicDeleteCommand(r *remote) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a topic and all its events",
		Args:  takes("NAME"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			name := args[0]
			topic, err := c.topic(ctx, name)
			if err != nil {
				return err
			}
			places, err := c.extents(ctx, topic)
			if err != nil {
				return err
			}
			result := deletedTopic{Name: name, Partitions: len(places), DryRun: dryRun}
			for _, at := range places {
				if result.Events += at.end - at.start; at.end == unknownOffset {
					warn(cmd, "partition %d has no leader, so its events are not counted", at.partition)
				}
			}
			if !dryRun {
				if deleted, err := c.admin.DeleteTopic(ctx, name); err != nil {
					return refusal(fmt.Sprintf("delete topic %q", name), err, deleted.ErrMessage)
				}
			}
			return r.show(cmd.OutOrStdout(), result, fmt.Sprintf("%s topic %q with %s in %s.\n",
				tense(dryRun, "Deleted", "delete"), name, count(result.Events, "event"), count(result.Partitions, "partition")))
		}),
	}
	addDryRun(cmd, &dryRun)
	return cmd
}
