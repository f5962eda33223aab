package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

type resetGroup struct {
	Name       string           `json:"name"`
	Partitions []resetPartition `json:"partition_details"`
	DryRun     bool             `json:"dry_run"`
}

type resetPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      *int64 `json:"from"` // nil if nothing was committed
	To        int64  `json:"to"`
}

func newGroupResetCommand(r *remote) *cobra.Command {
	var to position
	var topics []string
	var toLatest, dryRun bool
	cmd := &cobra.Command{
		Use:   "reset NAME",
		Short: "Move an idle group's committed offsets",
		Example: `  caudal group reset billing --to-earliest --dry-run
  caudal group reset billing --topic orders --to-time 2h`,
		Args: takes("NAME"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			if !to.start && !toLatest && to.offset == nil && to.time.IsZero() {
				return usageError(cmd, errors.New("say where to with --to-earliest, --to-latest, --to-offset or --to-time"))
			}
			moves, err := c.planReset(ctx, args[0], topics, to)
			if err != nil {
				return err
			}
			rows := table{{"TOPIC", "PARTITION", "FROM", "TO"}}
			var offsets kadm.Offsets
			for _, move := range moves {
				rows.add(move.Topic, move.Partition, orDash(move.From), move.To)
				offsets.AddOffset(move.Topic, move.Partition, move.To, -1)
			}
			if !dryRun {
				if err := c.admin.CommitAllOffsets(ctx, args[0], offsets); err != nil {
					return fmt.Errorf("reset group %q: %w", args[0], err)
				}
			}
			return r.show(cmd.OutOrStdout(), resetGroup{args[0], moves, dryRun},
				fmt.Sprintf("%s group %q.\n\n%s", tense(dryRun, "Reset", "reset"), args[0], &rows))
		}),
	}
	cmd.Flags().StringSliceVar(&topics, "topic", nil, "only this `topic`, which the group need not have read yet; repeatable")
	cmd.Flags().BoolVar(&to.start, "to-earliest", false, "move to the oldest event that is kept")
	cmd.Flags().BoolVar(&toLatest, "to-latest", false, "move past the newest event")
	to.addFlags(cmd, "move to", "to-offset", "to-time", "to-earliest", "to-latest")
	addDryRun(cmd, &dryRun)
	return cmd
}

func (c *client) planReset(ctx context.Context, name string, topics []string, to position) ([]resetPartition, error) {
	group, err := c.group(ctx, name)
	// Naming a topic may found a group, to set where its first consumer starts.
	if _, missing := errors.AsType[missingError](err); err != nil && (!missing || len(topics) == 0) {
		return nil, err
	}
	if err := group.requireIdle(); err != nil {
		return nil, err
	}
	type key struct {
		topic     string
		partition int32
	}
	committed, everyTopic := make(map[key]*int64), len(topics) == 0
	for _, p := range group.PartitionDetails {
		committed[key{p.Topic, p.Partition}] = p.Committed
		if everyTopic {
			topics = append(topics, p.Topic)
		}
	}
	slices.Sort(topics)
	topics = slices.Compact(topics)
	switch {
	case len(topics) == 0:
		return nil, fmt.Errorf("group %q has committed nothing: add --topic", name)
	case len(topics) > 1 && to.offset != nil:
		return nil, errors.New("each topic has its own offsets: name one with --topic")
	}

	var moves []resetPartition
	for _, topic := range topics {
		places, err := c.resolveWithin(ctx, topic, to)
		if err != nil {
			return nil, err
		}
		for _, at := range places {
			moves = append(moves, resetPartition{topic, at.partition, committed[key{topic, at.partition}], at.offset})
		}
	}
	return moves, nil
}
