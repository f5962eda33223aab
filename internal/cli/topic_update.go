package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"caudal/internal/endpoint/admin"
)

type updatedTopic struct {
	Name              string             `json:"name"`
	Partitions        int32              `json:"partitions"`
	ReplicationFactor int                `json:"replication_factor"`
	Config            map[string]*string `json:"config"` // what changes; nil is back to the default
	DryRun            bool               `json:"dry_run"`

	askedFactor int32 // 0 unless given
}

func newTopicUpdateCommand(r *remote) *cobra.Command {
	var settings topicSettings
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a topic's settings, or add partitions",
		Long: `Change a topic's settings, or add partitions.

--partitions is the new total. Adding partitions sends most keys to another
partition from then on. A shorter retention deletes the events that it no longer covers.
After a change of --replication-factor, copies are made or dropped in the background.`,
		Example: "  caudal topic update orders --retention 90d --unset retention.bytes",
		Args:    takes("NAME"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			name := args[0]
			if settings.partitions == 0 && settings.replicationFactor == 0 && len(settings.configs) == 0 {
				return usageError(cmd, errors.New("nothing to change"))
			}
			topic, err := c.topic(ctx, name)
			if err != nil {
				return err
			}
			was := summarize(topic)
			update := updatedTopic{name, cmp.Or(settings.partitions, int32(was.Partitions)), was.ReplicationFactor, settings.configs, dryRun, settings.replicationFactor}
			// All parts are checked before any is made, so a refusal changes nothing.
			if err := errors.Join(update.setFactor(ctx, c, true), update.send(ctx, was, c.admin.ValidateAlterTopicConfigs, c.admin.ValidateUpdatePartitions)); err != nil {
				return err
			}
			if !dryRun {
				if err := update.setFactor(ctx, c, false); err != nil {
					return err
				}
				if err := update.send(ctx, was, c.admin.AlterTopicConfigs, c.admin.UpdatePartitions); err != nil {
					return err
				}
			}
			return r.show(cmd.OutOrStdout(), update, update.String())
		}),
	}
	settings.addFlags(cmd.Flags())
	cmd.Flags().Func("unset", "return the setting `KEY` to its default; repeatable", func(key string) error { return settings.set(key, nil) })
	addDryRun(cmd, &dryRun)
	return cmd
}

// setFactor goes through the admin API: Kafka's protocol could only pin each partition to its nodes.
func (u *updatedTopic) setFactor(ctx context.Context, c *client, dryRun bool) error {
	if u.askedFactor == 0 {
		return nil
	}
	replication := admin.Replication{Factor: new(int16(max(u.askedFactor, 0))), DryRun: dryRun}
	if err := c.callIn(ctx, u.Name, http.MethodPut, "/replication", replication, &replication); err != nil {
		return fmt.Errorf("update topic %q: %w", u.Name, err)
	}
	u.ReplicationFactor = int(*replication.Factor)
	return nil
}

func (u updatedTopic) send(ctx context.Context, was topicSummary,
	alter func(context.Context, []kadm.AlterConfig, ...string) (kadm.AlterConfigsResponses, error),
	grow func(context.Context, int, ...string) (kadm.CreatePartitionsResponses, error),
) error {
	action := fmt.Sprintf("update topic %q", u.Name)
	var changes []kadm.AlterConfig
	for key, value := range u.Config {
		change := kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: value}
		if value == nil {
			change.Op = kadm.DeleteConfig
		}
		changes = append(changes, change)
	}
	if len(changes) > 0 {
		results, err := alter(ctx, changes, u.Name)
		result, missing := results.On(u.Name, nil)
		if err := cmp.Or(err, missing, result.Err); err != nil {
			return refusal(action, err, result.ErrMessage)
		}
	}
	if int(u.Partitions) == was.Partitions {
		return nil
	}
	results, err := grow(ctx, int(u.Partitions), u.Name)
	return refusal(action, cmp.Or(err, results.Error()), results[u.Name].ErrMessage)
}

func (u updatedTopic) String() string {
	var rows table
	rows.add("  partitions", u.Partitions)
	if u.askedFactor != 0 {
		rows.add("  replication factor", u.ReplicationFactor)
	}
	for _, key := range slices.Sorted(maps.Keys(u.Config)) {
		rows.add("  "+key, *cmp.Or(u.Config[key], new("(default)")))
	}
	return fmt.Sprintf("%s topic %q:\n%s", tense(u.DryRun, "Updated", "update"), u.Name, &rows)
}
