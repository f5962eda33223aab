package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

type groupSummary struct {
	Name    string `json:"name"`
	Type    string `json:"type"` // "classic" or "consumer", as Kafka names the protocols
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
			listed, err := c.admin.ListGroups(ctx)
			if err != nil {
				return fmt.Errorf("list groups: %w", err)
			}
			groups, err := c.groups(ctx, listed.Groups()...)
			if err != nil {
				return err
			}
			summaries := []groupSummary{}
			rows := table{{"NAME", "STATE", "MEMBERS", "LAG"}}
			for _, group := range groups {
				summaries = append(summaries, group.groupSummary)
				rows.add(group.Name, group.State, group.Members, group.Lag)
			}
			return r.show(cmd.OutOrStdout(), summaries, rows.String())
		}),
	}
}
