package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

const consumerGroupsPath = "/consumer-groups"

func newConsumerGroupCommand(r *remote) *cobra.Command {
	return newParentCommand("consumer-group", "Manage a topic's Event Hubs consumer groups",
		newConsumerGroupCreateCommand(r), newConsumerGroupListCommand(r), newConsumerGroupDeleteCommand(r))
}

func newConsumerGroupCreateCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "create TOPIC NAME", Short: "Create a consumer group, unless it exists", Args: takes("TOPIC", "NAME"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			topic, name := args[0], args[1]
			var group admin.ConsumerGroup
			if err := c.callOnGroup(ctx, http.MethodPut, topic, name, &group); err != nil {
				return fmt.Errorf("create consumer group %q: %w", name, err)
			}
			return r.show(cmd.OutOrStdout(), group, fmt.Sprintf("Topic %q has the consumer group %q.\n", topic, group.Name))
		}),
	}
}

func newConsumerGroupListCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "list TOPIC", Short: "List consumer groups", Args: takes("TOPIC"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			groups, err := c.consumerGroups(ctx, args[0])
			if err != nil {
				return fmt.Errorf("list consumer groups: %w", err)
			}
			rows := table{{"NAME", "CREATED"}}
			for _, group := range groups {
				rows.add(group.Name, group.Created.Local().Format(time.DateTime))
			}
			return r.show(cmd.OutOrStdout(), groups, rows.String())
		}),
	}
}

func newConsumerGroupDeleteCommand(r *remote) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use: "delete TOPIC NAME", Short: "Delete a consumer group, which ends its readers", Args: takes("TOPIC", "NAME"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			topic, name := args[0], args[1]
			groups, err := c.consumerGroups(ctx, topic)
			switch at := slices.IndexFunc(groups, func(g admin.ConsumerGroup) bool { return strings.EqualFold(g.Name, name) }); {
			case err != nil:
			case at < 0:
				err = cluster.ErrUnknownConsumerGroup
			case groups[at].Name == cluster.DefaultConsumerGroup:
				err = errors.New("every topic has it")
			case !dryRun:
				err = c.callOnGroup(ctx, http.MethodDelete, topic, name, nil)
			}
			if err != nil {
				return fmt.Errorf("delete consumer group %q: %w", name, err)
			}
			return r.show(cmd.OutOrStdout(), deletedName{name, topic, dryRun},
				fmt.Sprintf("%s consumer group %q of topic %q.\n", tense(dryRun, "Deleted", "delete"), name, topic))
		}),
	}
	addDryRun(cmd, &dryRun)
	return cmd
}

func (c *client) consumerGroups(ctx context.Context, topic string) ([]admin.ConsumerGroup, error) {
	var answer admin.ConsumerGroups
	err := c.callIn(ctx, topic, http.MethodGet, consumerGroupsPath, nil, &answer)
	return answer.Groups, err
}

func (c *client) callOnGroup(ctx context.Context, method, topic, name string, into any) error {
	if err := errors.Join(cluster.CheckTopicName(topic), cluster.CheckConsumerGroupName(name)); err != nil {
		return err
	}
	return c.callIn(ctx, topic, method, consumerGroupsPath+"/"+url.PathEscape(name), nil, into)
}
