package cli

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"caudal/internal/cluster"
)

func newClusterRecoverCommand(r *remote) *cobra.Command {
	body := cluster.Recovery{Lost: []int32{}}
	cmd := &cobra.Command{
		Use:   "recover [NODE...]",
		Short: "Go on without a majority that is lost for good; may lose events",
		Long: `Go on without a majority that is lost for good. This may lose acknowledged events.

Name the nodes whose data will never return. They are removed, and every other
node must be up. Each partition that has no majority without them goes on from its
most complete copy, or empty if it has none. With no NODE, that is done for the
partitions whose copies were on disks that have been replaced.

If the nodes are only down, start them instead: that loses nothing.`,
		Example: "  caudal cluster recover 2 3 --dry-run",
		RunE: r.operate(func(o operator, args []string) error {
			for _, arg := range strings.FieldsFunc(strings.Join(args, ","), func(r rune) bool { return r == ',' }) {
				id, err := parseNodeID(strings.TrimSpace(arg))
				if err != nil {
					return err
				}
				body.Lost = append(body.Lost, id)
			}
			var result cluster.Recovered
			if err := o.call(http.MethodPost, "/recover", body, &result); err != nil {
				return err
			}
			return r.show(o.cmd.OutOrStdout(), result, describeRecovery(result))
		}),
	}
	addDryRun(cmd, &body.DryRun)
	return cmd
}

func describeRecovery(r cluster.Recovered) string {
	var text strings.Builder
	if len(r.Removed) > 0 {
		fmt.Fprintf(&text, "%s %s for good: %s.\n", tense(r.DryRun, "Removed", "remove"), count(len(r.Removed), "node"), idList(r.Removed))
	}
	if r.MetadataFrom != 0 {
		fmt.Fprintf(&text, "%s the metadata from node %d. The latest changes to topics and keys may be missing.\n",
			tense(r.DryRun, "Recovered", "recover"), r.MetadataFrom)
	}
	if len(r.Partitions) == 0 {
		fmt.Fprintln(&text, "Every partition has its majority, so no event is missing.")
		return text.String()
	}
	rows := table{{"TOPIC", "PARTITION", "FROM NODE", "MAY BE MISSING"}}
	for rest := r.Partitions; len(rest) > 0; {
		p, run := rest[0], 1
		for run < len(rest) && continuesRow(rest[run-1], rest[run]) {
			run++
		}
		partitions := fmt.Sprint(p.Partition)
		if run > 1 {
			partitions += fmt.Sprint("-", rest[run-1].Partition)
		}
		rows.add(topicLabel(p.TopicName), partitions, nodeOrDash(p.From), mayBeMissing(p))
		rest = rest[run:]
	}
	fmt.Fprintf(&text, "%s %s:\n\n%s", tense(r.DryRun, "Recovered", "recover"), count(len(r.Partitions), "partition"), &rows)
	return text.String()
}

// continuesRow keeps the many internal partitions from burying the others.
func continuesRow(p, next cluster.RecoveredPartition) bool {
	return p.Namespace == "" && next.TopicName == p.TopicName && next.Partition == p.Partition+1 &&
		next.From == p.From && mayBeMissing(next) == mayBeMissing(p)
}

func mayBeMissing(p cluster.RecoveredPartition) string {
	switch {
	case p.Complete:
		return "nothing"
	case p.From == cluster.NoNode:
		return "everything; it starts again at offset 0"
	case p.Namespace != "":
		return fmt.Sprintf("offset %d and later", p.End)
	case p.Topic == cluster.GroupsTopic:
		return "the latest offset commits"
	case p.Topic == cluster.TransactionsTopic:
		return "the latest commits and aborts"
	}
	return "the latest changes"
}
