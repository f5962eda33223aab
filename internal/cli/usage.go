package cli

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"caudal/internal/cluster"
	"caudal/internal/service/usage"
)

func newUsageCommand(r *remote) *cobra.Command {
	var period usage.Period
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Report each namespace's unit-hours, traffic and cost",
		Long: `Report each namespace's unit-hours, traffic and captured bytes, and their cost at the
prices that 'caudal serve --price' sets. The period is widened to whole hours.

With the operator's key, which --data-dir supplies, it covers every namespace, deleted
ones too. Any other credential sees its own.`,
		Example: "  caudal usage --from 2026-03-01T00:00:00Z --to 2026-04-01T00:00:00Z\n  caudal usage --from 7d --namespace-name shop",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			query := url.Values{}
			for name, end := range map[string]time.Time{"from": period.From, "to": period.To} {
				if !end.IsZero() {
					query.Set(name, end.UTC().Format(time.RFC3339))
				}
			}
			var report usage.Report
			if err := r.getFigures(cmd, true, "/usage?"+query.Encode(), &report); err != nil {
				return err
			}
			if r.namespace != "" {
				if report = report.Of(r.namespace); len(report.Namespaces) == 0 {
					return fmt.Errorf("%w: %q", cluster.ErrUnknownNamespace, r.namespace)
				}
			}
			return r.show(cmd.OutOrStdout(), report, describeUsage(report))
		},
	}
	addParsed(cmd.Flags(), &period.From, parseTime, "from", "", "the `time` at which the period begins, or a duration ago such as 7d; by default the month's start in UTC")
	addParsed(cmd.Flags(), &period.To, parseTime, "to", "", "the `time` at which it ends; by default now")
	return cmd
}

func describeUsage(report usage.Report) string {
	rows := table{{"NAMESPACE", "UNIT-HOURS", "EVENTS IN", "BYTES IN", "EVENTS OUT", "BYTES OUT", "CAPTURED", "COST"}}
	size := func(n int64) string { return humanize.Bytes(uint64(n)) }
	money := func(cost float64) string {
		if len(report.Prices) == 0 {
			return "-"
		}
		return strings.TrimSpace(fmt.Sprintf("%.2f %s", cost, report.Currency))
	}
	for _, l := range report.Namespaces {
		if l.Deleted {
			l.Namespace += " (deleted)"
		}
		rows.add(l.Namespace, describeUnitHours(l), humanize.Comma(l.EventsIn), size(l.BytesIn), humanize.Comma(l.EventsOut), size(l.BytesOut),
			size(l.CapturedBytes), money(l.Cost))
	}
	const layout = "2006-01-02 15:04"
	text := fmt.Sprintf("From %s to %s UTC.\n\n%s\n", report.From.Format(layout), report.To.Format(layout), &rows)
	if len(report.Prices) == 0 {
		text += "No prices are set; see 'caudal serve --price'.\n"
	} else {
		text += printable("Total: "+money(report.Cost)) + "\n"
	}
	if len(report.MissingNodes) > 0 {
		text += fmt.Sprintf("Nodes that did not answer, whose latest traffic is missing: %s.\n", idList(report.MissingNodes))
	}
	return text
}

func describeUnitHours(l usage.Line) string {
	kinds := []string{humanize.Comma(l.ThroughputUnitHours) + " TU", humanize.Comma(l.ProcessingUnitHours) + " PU", humanize.Comma(l.CapacityUnitHours) + " CU"}
	if kinds = slices.DeleteFunc(kinds, func(kind string) bool { return strings.HasPrefix(kind, "0 ") }); len(kinds) == 0 {
		return "0"
	}
	return strings.Join(kinds, " + ")
}
