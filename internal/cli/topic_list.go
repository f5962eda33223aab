package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

type topicSummary struct {
	Name              string `json:"name"`
	Partitions        int    `json:"partitions"`
	ReplicationFactor int    `json:"replication_factor"`
}

func summarize(topic kadm.TopicDetail) topicSummary {
	return topicSummary{topic.Topic, len(topic.Partitions), topic.Partitions.NumReplicas()}
}

func newTopicListCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List topics",
		Args:  takes(),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, _ []string) error {
			topics, err := c.admin.ListTopics(ctx)
			if err != nil {
				return fmt.Errorf("list topics: %w", err)
			}
			summaries := []topicSummary{}
			rows := table{{"NAME", "PARTITIONS", "REPLICATION FACTOR"}}
			for _, topic := range topics.Sorted() {
				summary := summarize(topic)
				summaries = append(summaries, summary)
				rows.add(summary.Name, summary.Partitions, summary.ReplicationFactor)
			}
			return r.show(cmd.OutOrStdout(), summaries, rows.String())
		}),
	}
}
