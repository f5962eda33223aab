package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
)

type createdTopic struct {
	topicSummary
	Created bool `json:"created"`
}

func newTopicCreateCommand(r *remote) *cobra.Command {
	var settings topicSettings
	var ifNotExists bool
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a topic",
		Example: "  caudal topic create orders --partitions 32 --retention 30d",
		Args:    takes("NAME"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			name := args[0]
			// The protocol's -1 asks for the server's default.
			created, err := c.admin.CreateTopic(ctx, cmp.Or(settings.partitions, -1), int16(cmp.Or(settings.replicationFactor, defaultFactor)), settings.configs, name)
			if ifNotExists && errors.Is(err, kerr.TopicAlreadyExists) {
				topic, err := c.topic(ctx, name)
				if err != nil {
					return err
				}
				return r.show(cmd.OutOrStdout(), createdTopic{summarize(topic), false}, fmt.Sprintf("Topic %q exists already.\n", name))
			}
			if err != nil {
				return refusal(fmt.Sprintf("create topic %q", name), err, created.ErrMessage)
			}
			summary := topicSummary{name, int(created.NumPartitions), int(created.ReplicationFactor)}
			return r.show(cmd.OutOrStdout(), createdTopic{summary, true},
				fmt.Sprintf("Created topic %q with %s.\n", name, count(summary.Partitions, "partition")))
		}),
	}
	settings.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&ifNotExists, "if-not-exists", false, "succeed, changing nothing, if the topic exists")
	return cmd
}
