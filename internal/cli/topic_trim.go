package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

type trimmedTopic struct {
	Name       string             `json:"name"`
	Events     int64              `json:"events"`
	Partitions []trimmedPartition `json:"partition_details"`
	DryRun     bool               `json:"dry_run"`
}

type trimmedPartition struct {
	Partition   int32 `json:"partition"`
	Events      int64 `json:"events"`
	StartOffset int64 `json:"start_offset"`
}

func newTopicTrimCommand(r *remote) *cobra.Command {
	var before position
	var all, dryRun bool
	cmd := &cobra.Command{
		Use:   "trim NAME",
		Short: "Delete a topic's oldest events",
		Example: `  caudal topic trim orders --partition 3 --before-offset 1000
  caudal topic trim orders --before-time 30d --dry-run`,
		Args: takes("NAME"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			name := args[0]
			if !all && before.offset == nil && before.time.IsZero() {
				return usageError(cmd, errors.New("say what to delete with --before-offset, --before-time or --all"))
			}
			places, err := c.resolve(ctx, name, before)
			if err != nil {
				return err
			}
			result := trimmedTopic{Name: name, DryRun: dryRun}
			rows := table{{"PARTITION", "EVENTS", "NEW START"}}
			var starts kadm.Offsets
			for _, at := range places {
				if before.offset != nil && at.offset > at.end {
					return at.outside(name)
				}
				start := max(at.offset, at.start)
				starts.AddOffset(name, at.partition, start, -1)
				result.Events += start - at.start
				result.Partitions = append(result.Partitions, trimmedPartition{at.partition, start - at.start, start})
				rows.add(at.partition, start-at.start, start)
			}
			if !dryRun {
				deleted, err := c.admin.DeleteRecords(ctx, starts)
				if err := cmp.Or(err, deleted.Error()); err != nil {
					return topicError(name, err)
				}
			}
			return r.show(cmd.OutOrStdout(), result, fmt.Sprintf("%s %s from topic %q.\n\n%s",
				tense(dryRun, "Deleted", "delete"), count(result.Events, "event"), name, &rows))
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "delete every event, and keep the topic")
	before.addFlags(cmd, "delete the events before", "before-offset", "before-time", "all")
	addDryRun(cmd, &dryRun)
	return cmd
}
