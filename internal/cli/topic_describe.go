package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/endpoint/admin"
	"caudal/internal/service/capture"
)

type topicDescription struct {
	topicSummary
	// Config has every setting, and Overrides names those set on the topic.
	Config           map[string]string      `json:"config"`
	Overrides        []string               `json:"overrides"`
	PartitionDetails []partitionDescription `json:"partition_details"`
	// Capture is nil unless it is enabled and the admin API is within reach.
	Capture *capture.Report `json:"capture,omitempty"`
}

type partitionDescription struct {
	Partition   int32   `json:"partition"`
	Leader      int32   `json:"leader"`
	Replicas    []int32 `json:"replicas"`
	InSync      []int32 `json:"in_sync"`
	StartOffset int64   `json:"start_offset"`
	EndOffset   int64   `json:"end_offset"`
	Bytes       *int64  `json:"bytes"` // nil if the admin API is out of reach
}

func newTopicDescribeCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "describe NAME",
		Short: "Show a topic's partitions, sizes and settings",
		Args:  takes("NAME"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			d, err := c.describeTopic(ctx, args[0])
			if err != nil {
				return err
			}
			if err := c.addSizes(ctx, &d); err != nil {
				warn(cmd, "sizes are unknown: %v", err)
			}
			if d.Config["capture.enabled"] == "true" {
				if d.Capture, err = c.captureReport(ctx, d.Name); err != nil {
					warn(cmd, "capture's progress is unknown: %v", err)
				}
			}
			return r.show(cmd.OutOrStdout(), d, d.String())
		}),
	}
}

func (c *client) describeTopic(ctx context.Context, name string) (topicDescription, error) {
	topic, err := c.topic(ctx, name)
	if err != nil {
		return topicDescription{}, err
	}
	places, err := c.extents(ctx, topic)
	if err != nil {
		return topicDescription{}, err
	}
	configs, err := c.topicConfigs(ctx, name)
	if err != nil {
		return topicDescription{}, err
	}
	d := topicDescription{topicSummary: summarize(topic), Config: make(map[string]string), Overrides: []string{}}
	for _, at := range places {
		p := topic.Partitions[at.partition]
		d.PartitionDetails = append(d.PartitionDetails, partitionDescription{at.partition, p.Leader, p.Replicas, p.ISR, at.start, at.end, nil})
	}
	for _, config := range configs {
		d.Config[config.Key] = config.MaybeValue()
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			d.Overrides = append(d.Overrides, config.Key)
		}
	}
	slices.Sort(d.Overrides)
	return d, nil
}

func (c *client) topicConfigs(ctx context.Context, name string) ([]kadm.Config, error) {
	resources, err := c.admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return nil, topicError(name, err)
	}
	resource, err := resources.On(name, nil)
	return resource.Configs, topicError(name, cmp.Or(err, resource.Err))
}

func (c *client) addSizes(ctx context.Context, d *topicDescription) error {
	var topic admin.Topic
	if err := c.callIn(ctx, d.Name, http.MethodGet, "", nil, &topic); err != nil {
		return err
	}
	for i := range min(len(topic.Partitions), len(d.PartitionDetails)) {
		d.PartitionDetails[i].Bytes = &topic.Partitions[i].Bytes
	}
	return nil
}

func (d topicDescription) String() string {
	partitions := table{{"PARTITION", "LEADER", "REPLICAS", "IN SYNC", "START", "END", "SIZE"}}
	for _, p := range d.PartitionDetails {
		size := "-"
		if p.Bytes != nil {
			size = humanize.IBytes(uint64(*p.Bytes))
		}
		var start, end any = p.StartOffset, p.EndOffset
		if p.EndOffset == unknownOffset {
			start, end = "-", "-"
		}
		partitions.add(p.Partition, nodeOrDash(p.Leader), idList(p.Replicas), idList(p.InSync), start, end, size)
	}
	// Kafka has dozens of settings. People look for retention and for what they changed.
	shown := append([]string{"retention.bytes", "retention.ms"}, d.Overrides...)
	slices.Sort(shown)
	settings := table{{"SETTING", "VALUE", "SOURCE"}}
	for _, key := range slices.Compact(shown) {
		source := "default"
		if slices.Contains(d.Overrides, key) {
			source = "topic"
		}
		settings.add(key, d.Config[key], source)
	}
	text := fmt.Sprintf("Topic %q has %s.\n\n%s\n%s", d.Name, count(d.Partitions, "partition"), &partitions, &settings)
	if d.Capture != nil {
		text += "\n" + captureText(d.Capture)
	}
	return text
}
