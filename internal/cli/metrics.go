package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"caudal/internal/cluster"
	"caudal/internal/service/monitor"
)

func newMetricsCommands(r *remote) []*cobra.Command {
	return []*cobra.Command{newMetricsCommand(r), newUsageCommand(r)}
}

// getFigures asks about the whole cluster if that is wanted and the operator's key is at hand,
// and otherwise about one namespace.
func (r *remote) getFigures(cmd *cobra.Command, wholeCluster bool, path string, into any) error {
	s, err := r.find(cmd)
	if err != nil {
		return err
	}
	if wholeCluster && s.operator != nil {
		return r.operate(func(o operator, _ []string) error { return o.call(http.MethodGet, path, nil, into) })(cmd, nil)
	}
	return r.runAPI(func(ctx context.Context, _ *cobra.Command, c *client, _ []string) error {
		return c.callIn(ctx, "", http.MethodGet, path, nil, into)
	})(cmd, nil)
}

func newMetricsCommand(r *remote) *cobra.Command {
	var topic string
	cmd := &cobra.Command{
		Use:   "metrics",
		Short: "Show the traffic of the last minute, and the alerts that fire",
		Long: `Show the traffic of the last minute over all nodes, and the alerts that fire.

With the operator's key, which --data-dir supplies, it covers every namespace unless
one is named. --json adds the last 15 minutes in steps of 5 seconds.`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var shown struct {
				monitor.Rates
				monitor.Alerts
			}
			wholeCluster := r.namespace == "" && topic == ""
			if err := r.getFigures(cmd, wholeCluster, "/metrics?topic="+url.QueryEscape(topic), &shown.Rates); err != nil {
				return err
			}
			if err := r.getFigures(cmd, wholeCluster, "/alerts", &shown.Alerts); err != nil {
				return err
			}
			return r.show(cmd.OutOrStdout(), shown, describeRates(shown.Rates, shown.Alerts.Alerts))
		},
	}
	cmd.Flags().StringVar(&topic, "topic", "", "only the topic of this `name`")
	return cmd
}

func describeRates(rates monitor.Rates, alerts []monitor.Alert) string {
	var text strings.Builder
	rows := table{{"TOPIC", "EVENTS IN", "BYTES IN", "EVENTS OUT", "BYTES OUT", "REQUESTS", "THROTTLED", "USER ERRORS", "SERVER ERRORS"}}
	add := func(name string, f monitor.Flow) {
		rows.add(name, perSecond(f.EventsIn), bytesPerSecond(f.BytesIn), perSecond(f.EventsOut), bytesPerSecond(f.BytesOut),
			perSecond(f.Requests), perSecond(f.Throttled), perSecond(f.UserErrors), perSecond(f.ServerErrors))
	}
	for _, t := range rates.Topics {
		add(topicLabel(cluster.TopicName{Namespace: t.Namespace, Topic: t.Topic}), t.Flow)
	}
	if add("(all)", rates.Now); rates.Now == (monitor.Flow{}) {
		text.WriteString("There was no traffic in the last minute.\n")
	} else {
		fmt.Fprintf(&text, "%s\nThese are averages over the last minute.\n", &rows)
	}
	fmt.Fprintf(&text, "Open connections: %d.\n", rates.Connections)
	if l := rates.Limit; l != nil {
		fmt.Fprintf(&text, "With %s, the limits are %s or %s events in, and %s or %s events out.\n", count(l.Units, "unit"),
			bytesPerSecond(l.BytesIn), perSecond(l.EventsIn), bytesPerSecond(l.BytesOut), perSecond(l.EventsOut))
	}
	if len(rates.MissingNodes) > 0 {
		fmt.Fprintf(&text, "Nodes that did not answer, whose part is missing: %s.\n", idList(rates.MissingNodes))
	}
	for _, a := range alerts {
		fmt.Fprintln(&text, printable(fmt.Sprintf("Alert (%s): %s", a.Severity, a.Summary)))
	}
	return text.String()
}

func perSecond(rate float64) string {
	if rate < 10 {
		return humanize.FtoaWithDigits(rate, 2) + "/s"
	}
	return humanize.Comma(int64(rate+0.5)) + "/s"
}

func bytesPerSecond(rate float64) string { return humanize.Bytes(uint64(rate+0.5)) + "/s" }
