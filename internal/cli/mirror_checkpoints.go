package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"caudal/internal/endpoint/admin"
	"caudal/internal/service/capture/store"
	"caudal/internal/service/mirror/checkpoint"
)

type checkpointSettings struct {
	location, from, to string
	hubs               []string
	dryRun             bool
}

type convertedCheckpoints struct {
	Checkpoints []checkpoint.Step `json:"checkpoints"`
	DryRun      bool              `json:"dry_run"`
}

func newMirrorCheckpointsCommand(r *remote) *cobra.Command {
	var s checkpointSettings
	cmd := &cobra.Command{
		Use:   "checkpoints --store LOCATION --from HOST --to HOST",
		Short: "Convert the checkpoints of Azure's event processors for mirrored hubs",
		Long: `Convert a blob checkpoint store by sequence number, and create the consumer groups.
Stop the processors first. The old checkpoints stay, unless --from and --to are the same.

LOCATION is azure+https://ACCOUNT.blob.core.windows.net/CONTAINER?secret-env=VARIABLE`,
		Example: `  caudal mirror checkpoints --from shop.servicebus.windows.net --to events.example.com \
    --store 'azure+https://shop.blob.core.windows.net/checkpoints?secret-env=STORAGE_KEY' --dry-run`,
		Args: takes(),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, _ []string) error {
			if s.location == "" || s.from == "" || s.to == "" {
				return usageError(cmd, errors.New("it needs --store, --from and --to"))
			}
			return s.convert(ctx, cmd, c)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&s.location, "store", "", "the `location` of the checkpoints' container")
	addParsed(flags, &s.from, parseNamespaceHost, "from", "", "the `host` of the namespace that the processors have read")
	addParsed(flags, &s.to, parseNamespaceHost, "to", "", "the `host` that they will be given, as their connection string has it")
	flags.StringSliceVar(&s.hubs, "topic", nil, "convert only the checkpoints of this `hub`; may be repeated")
	addDryRun(cmd, &s.dryRun)
	return cmd
}

// parseNamespaceHost spells a host as the processors name their folder.
func parseNamespaceHost(text string) (string, error) {
	host := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "sb://"), "/")
	if strings.ContainsAny(host, "/; ") || strings.HasPrefix(host, ".") {
		return "", errors.New("want a host name, such as shop.servicebus.windows.net")
	}
	return host, nil
}

func (s *checkpointSettings) open() (checkpoint.Conversion, error) {
	location, err := store.Parse(s.location)
	if err != nil {
		return checkpoint.Conversion{}, err
	}
	blobs, prefix, err := location.Container()
	return checkpoint.Conversion{Container: blobs, From: path.Join(prefix, s.from), To: path.Join(prefix, s.to)}, err
}

func (s *checkpointSettings) convert(ctx context.Context, cmd *cobra.Command, c *client) error {
	conversion, err := s.open()
	if err != nil {
		return fmt.Errorf("bad --store: %w", err)
	}
	ends, err := c.admin.ListEndOffsets(ctx)
	if err != nil {
		return fmt.Errorf("find the topics' ends: %w", err)
	}
	steps, err := conversion.Plan(cmd.Context())
	if err != nil {
		return err
	}
	steps = slices.DeleteFunc(steps, func(step checkpoint.Step) bool {
		return len(s.hubs) > 0 && !slices.ContainsFunc(s.hubs, func(hub string) bool { return strings.EqualFold(hub, step.Hub) })
	})
	if len(steps) == 0 {
		return fmt.Errorf("the container has no such checkpoint under %s/", conversion.From)
	}
	rows, results, created := table{{"HUB", "GROUP", "PARTITION", "OFFSET", "SEQUENCE", "RESULT"}}, map[string]int{}, map[string]bool{}
	for i := range steps {
		step := &steps[i]
		if topic := checkStep(step, ends); step.Result == checkpoint.Converted && !s.dryRun {
			if group := topic + "/" + step.Group; !created[group] {
				created[group], err = true, c.createGroupWithin(cmd.Context(), topic, step.Group)
			}
			if err == nil {
				err = conversion.Apply(cmd.Context(), *step)
			}
			if err != nil {
				return fmt.Errorf("after %s: %w", count(results[checkpoint.Converted], "checkpoint"), err)
			}
		}
		results[step.Result]++
		rows.add(step.Hub, step.Group, step.Partition, step.Offset, step.SequenceNumber, strings.TrimSuffix(step.Result+": "+step.Reason, ": "))
	}
	text := fmt.Sprintf("%s\n%s %s.\n", &rows, tense(s.dryRun, "Converted", "convert"), count(results[checkpoint.Converted], "checkpoint"))
	if err := c.show(cmd.OutOrStdout(), convertedCheckpoints{steps, s.dryRun}, text); err != nil || results[checkpoint.Refused] == 0 {
		return err
	}
	return fmt.Errorf("%s cannot be converted", count(results[checkpoint.Refused], "checkpoint"))
}

func (c *client) createGroupWithin(ctx context.Context, topic, name string) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if err := c.callOnGroup(ctx, http.MethodPut, topic, name, new(admin.ConsumerGroup)); err != nil {
		return fmt.Errorf("create consumer group %q of %s: %w", name, topic, err)
	}
	return nil
}

// checkStep refuses a checkpoint whose event is not here, and returns its topic. Most SDKs store names in lower case.
func checkStep(step *checkpoint.Step, ends kadm.ListedOffsets) (topic string) {
	for name := range ends {
		if name == step.Hub || ends[step.Hub] == nil && strings.EqualFold(name, step.Hub) {
			topic = name
		}
	}
	index, err := strconv.ParseInt(step.Partition, 10, 32)
	switch end, found := ends.Lookup(topic, int32(index)); {
	case step.Result != checkpoint.Converted:
	case err != nil || !found:
		step.Refuse("there is no such partition here")
	case end.Err != nil:
		step.Refuse(end.Err.Error())
	case step.SequenceNumber >= end.Offset:
		step.Refuse(fmt.Sprintf("the partition is mirrored only up to %d", end.Offset-1))
	}
	return topic
}
