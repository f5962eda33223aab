package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

type groupSummary struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Members int    `json:"members"`
	Lag     int64  `json:"lag"`
}

func newGroupListCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List consumer groups with their lag",
		Args:  takes(),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, _ []string) error {
			lags, err := c.admin.Lag(ctx) // of every group
			if err != nil {
				return fmt.Errorf("list groups: %w", err)
			}
			summaries := []groupSummary{}
			rows := table{{"NAME", "STATE", "MEMBERS", "LAG"}}
			for _, lag := range lags.Sorted() {
				group, err := describeGroup(lag)
				if _, gone := errors.AsType[missingError](err); gone {
					continue // deleted since it was listed
				}
				if err != nil {
					return err
				}
				summaries = append(summaries, group.groupSummary)
				rows.add(group.Name, group.State, group.Members, group.Lag)
			}
			return r.show(cmd.OutOrStdout(), summaries, rows.String())
		}),
	}
}
