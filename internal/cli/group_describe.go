package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

type groupDescription struct {
	groupSummary
	MemberDetails    []groupMember    `json:"member_details"`
	PartitionDetails []groupPartition `json:"partition_details"`
}

type groupMember struct {
	ID       string `json:"id"`
	ClientID string `json:"client_id"`
	Host     string `json:"host"`
}

// groupPartition has nil for what is absent or unknown.
type groupPartition struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Committed *int64  `json:"committed_offset"`
	End       *int64  `json:"end_offset"`
	Lag       *int64  `json:"lag"`
	Member    *string `json:"member"`
}

func newGroupDescribeCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "describe NAME",
		Short: "Show a group's members, and its offset and lag in each partition",
		Args:  takes("NAME"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			group, err := c.group(ctx, args[0])
			if err != nil {
				return err
			}
			return r.show(cmd.OutOrStdout(), group, group.String())
		}),
	}
}

func (c *client) group(ctx context.Context, name string) (groupDescription, error) {
	groups, err := c.groups(ctx, name)
	switch {
	case err != nil:
		return groupDescription{}, err
	case len(groups) == 0:
		return groupDescription{}, missingError{"group", name}
	}
	return groups[0], nil
}

func (d groupDescription) String() string {
	partitions := table{{"TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"}}
	for _, p := range d.PartitionDetails {
		partitions.add(p.Topic, p.Partition, orDash(p.Committed), orDash(p.End), orDash(p.Lag), orDash(p.Member))
	}
	text := fmt.Sprintf("Group %q is %s, with %s and a lag of %d.\n\n%s", d.Name, printable(d.State), count(d.Members, "member"), d.Lag, &partitions)
	if d.Members == 0 {
		return text
	}
	members := table{{"MEMBER", "CLIENT", "HOST"}}
	for _, member := range d.MemberDetails {
		members.add(member.ID, member.ClientID, member.Host)
	}
	return text + "\n" + members.String()
}

// requireIdle refuses a change that the group's members would undo or suffer from.
func (d groupDescription) requireIdle() error {
	if d.Members > 0 {
		return fmt.Errorf("group %q has %s; stop its consumers first", d.Name, count(d.Members, "active member"))
	}
	return nil
}
