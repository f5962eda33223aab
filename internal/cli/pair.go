package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
	"caudal/internal/service/pair"
)

func newPairCommands(r *remote) []*cobra.Command {
	return []*cobra.Command{newParentCommand("pair", "Pair two namespaces for disaster recovery, and fail over",
		newPairCreateCommand(r), newPairDescribeCommand(r), newPairFailoverCommand(r), newPairRejoinCommand(r), newPairBreakCommand(r))}
}

// pairSide is a namespace, reached with the operator's key if that is at hand.
type pairSide struct {
	*client
	path string
}

func (r *remote) findSide(cmd *cobra.Command) (pairSide, error) {
	s, err := r.find(cmd)
	return r.sideAt(cmd.Context(), s, err)
}

func (r *remote) sideAt(ctx context.Context, s server, err error) (pairSide, error) {
	c, namespace := &client{remote: r, server: s}, r.namespace
	if err == nil && namespace == "" {
		ctx, cancel := context.WithTimeout(ctx, r.timeout)
		defer cancel()
		namespace, err = c.ownNamespace(ctx)
	}
	return pairSide{c.promoted(), adminPath(namespace, "") + "/pair"}, err
}

// ask waits for --timeout, and for as much longer as the server may need.
func (s pairSide) ask(ctx context.Context, longer time.Duration, method, below string, body, into any) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout+longer)
	defer cancel()
	return s.call(ctx, method, s.path+below, body, into)
}

// onSide returns a command that makes one call and prints what tell makes of the answer.
func onSide[T any](r *remote, cmd *cobra.Command, method, below string, request func() (any, time.Duration), tell func(T) string) *cobra.Command {
	cmd.Args = takes()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		side, err := r.findSide(cmd)
		if err != nil {
			return err
		}
		var answer T
		body, longer := request()
		if err := side.ask(cmd.Context(), longer, method, below, body, &answer); err != nil {
			if cmd.Context().Err() != nil {
				return fmt.Errorf("stopped waiting; the sides finish or undo it by themselves, and 'caudal pair describe' tells which: %w", context.Cause(cmd.Context()))
			}
			return err
		}
		return r.show(cmd.OutOrStdout(), answer, tell(answer))
	}
	return cmd
}

func newPairDescribeCommand(r *remote) *cobra.Command {
	return onSide(r, &cobra.Command{Use: "describe", Short: "Show this side's role, its lag and its problems"},
		http.MethodGet, "", func() (any, time.Duration) { return nil, 0 }, describePair)
}

func describePair(s pair.Status) string {
	var rows table
	rows.add("Alias", s.Alias)
	rows.add("Role", fmt.Sprintf("%s since %s, in term %d", s.Role, moment(s.Since), s.Term))
	rows.add("Other side", fmt.Sprintf("%s at %s: %s", s.Partner.Namespace, strings.Join(s.Partner.Addresses, ", "),
		cmp.Or(string(s.Partner.Role), "no answer since "+moment(s.LastContact))))
	rows.add("Copies", map[bool]string{true: "metadata and events", false: "metadata only"}[s.Events])
	if s.Role == cluster.Secondary {
		rows.add("Metadata as of", moment(s.LastCopy))
	}
	if s.Lag != nil {
		rows.add("Lag", fmt.Sprintf("%s, %.1f s", count(s.Lag.Events, "event"), s.Lag.Seconds))
	}
	for _, problem := range s.Problems {
		rows.add("Problem", problem)
	}
	return rows.String() + describeSpans("Only this side has these offsets:", s.Unreplicated)
}

func moment(t time.Time) string {
	if t.IsZero() {
		return "an unknown time"
	}
	return t.UTC().Format(time.RFC3339)
}

func describeSpans(heading string, spans []pair.Span) string {
	if len(spans) == 0 {
		return ""
	}
	rows := table{{"TOPIC", "PARTITION", "FROM", "COUNT"}}
	for _, s := range spans {
		rows.add(s.Topic, s.Partition, s.From, s.To-s.From)
	}
	return "\n" + heading + "\n" + rows.String()
}

func newPairFailoverCommand(r *remote) *cobra.Command {
	var body pair.Failover
	var pause time.Duration
	cmd := onSide(r, &cobra.Command{
		Use: "failover", Short: "Make this side the primary",
		Long: `Make this side the primary. Run it on the secondary.

The primary stops its writes, this side copies the rest, and the two swap roles.
If that takes longer than --max-pause, the primary takes writes again.

With --force this side takes over at once, with what it has. The other side stops
its writes when it hears of that, and keeps the events that were not copied.`,
		Example: "  caudal pair failover\n  caudal pair failover --force --dry-run",
	}, http.MethodPost, "/failover", func() (any, time.Duration) {
		body.MaxPauseMs = pause.Milliseconds()
		return body, body.Patience()
	}, describeOutcome)
	cmd.Flags().BoolVar(&body.Force, "force", false, "take over without the primary, and without what has not been copied")
	addParsed(cmd.Flags(), &pause, parseDuration, "max-pause", pair.DefaultPause.String(), "the longest `duration` for which writes may stop")
	addDryRun(cmd, &body.DryRun)
	return cmd
}

func describeOutcome(o pair.Outcome) string {
	text := fmt.Sprintf("%s this side the primary of %s, in term %d.\n", tense(o.DryRun, "Made", "make"), o.Alias, o.Term)
	if o.PausedMs > 0 {
		text += fmt.Sprintf("Writes were stopped for %s.\n", time.Duration(o.PausedMs)*time.Millisecond)
	}
	if !o.Events {
		text += "The pair copies no events, so they stay on the other side.\n"
	}
	if loss := o.Loss; loss != nil {
		if loss.Answers {
			text += "The other side answers, so a planned failover loses nothing. A forced one loses what is on its way.\n"
		} else {
			text += fmt.Sprintf("The other side has not answered since %s. All that it has taken since is missing here, and it takes writes until it hears of this.\n", moment(loss.LastContact))
		}
		text += fmt.Sprintf("Keys, groups and schemas are here as of %s or later.\n", moment(loss.LastCopy))
		text += describeSpans(fmt.Sprintf("It is known to have %s more:", count(loss.Events, "event")), loss.Partitions)
	}
	if !o.DryRun {
		text += fmt.Sprintf("Point %s at this side, unless a probe does.\n", o.Alias)
	}
	return text
}

func newPairRejoinCommand(r *remote) *cobra.Command {
	var body pair.Rejoining
	cmd := onSide(r, &cobra.Command{
		Use: "rejoin", Short: "Make the former primary the secondary, after a forced failover",
		Long: `Make the former primary the secondary, after a forced failover.

It refuses while this side has events that the new primary lacks. --dry-run lists
them, and 'caudal consume' still reads them here.`,
	}, http.MethodPost, "/rejoin", func() (any, time.Duration) { return body, time.Minute }, func(done pair.Rejoined) string {
		text := fmt.Sprintf("%s this side the secondary of %s.\n", tense(done.DryRun, "Made", "make"), done.Alias)
		if len(done.Topics) > 0 {
			text += fmt.Sprintf("%s these topics here, to copy them afresh: %s\n", tense(done.DryRun, "Deleted", "delete"), strings.Join(done.Topics, ", "))
		}
		return text + describeSpans("The primary lacks these offsets:", done.Unreplicated)
	})
	cmd.Flags().BoolVar(&body.Discard, "discard", false, "delete the topics that have such events, and copy them afresh")
	addDryRun(cmd, &body.DryRun)
	return cmd
}

func newPairBreakCommand(r *remote) *cobra.Command {
	var body admin.Breaking
	cmd := onSide(r, &cobra.Command{
		Use: "break", Short: "End the pair; both sides keep what they have, and the primary keeps the alias",
	}, http.MethodPost, "/break", func() (any, time.Duration) { return body, time.Minute }, func(done admin.Broken) string {
		if done.PartnerTold {
			return "Broke the pair.\n"
		}
		return "Broke the pair on this side. Run 'caudal pair break' on the other when it is back.\n"
	})
	cmd.Flags().BoolVar(&body.Force, "force", false, "end it here even if the other side does not answer")
	return cmd
}
