package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"caudal/internal/endpoint/admin"
	"caudal/internal/service/mirror"
)

func newMirrorCommands(r *remote) []*cobra.Command {
	return []*cobra.Command{newParentCommand("mirror", "Copy topics from Kafka, Event Hubs or another Caudal, at the same offsets",
		newMirrorCreateCommand(r), newMirrorListCommand(r), newMirrorDescribeCommand(r), newMirrorUpdateCommand(r),
		newMirrorStateCommand(r, "pause", "Stop copying; the topics stay read-only"), newMirrorStateCommand(r, "resume", "Go on copying"),
		newMirrorPromoteCommand(r), newMirrorDeleteCommand(r), newMirrorCheckpointsCommand(r))}
}

// mirrorCall is a call on one mirror.
type mirrorCall struct {
	*client
	cmd  *cobra.Command
	name string
}

// newMirrorCommand takes the mirror's name as its argument or as --name.
func newMirrorCommand(r *remote, verb, short string, do func(context.Context, mirrorCall) error) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use: verb + " NAME", Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("name") {
				return takes()(cmd, args)
			}
			return takes("NAME")(cmd, args)
		},
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			if len(args) > 0 {
				name = args[0]
			}
			err := mirror.CheckName(name)
			if err == nil {
				err = do(ctx, mirrorCall{c, cmd, name})
			}
			if err != nil {
				return fmt.Errorf("%s mirror %.150q: %w", verb, name, err)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&name, "name", "", "the mirror's `name`, in place of the argument")
	return cmd
}

func (m mirrorCall) ask(ctx context.Context, method, below string, body any) (report mirror.Report, err error) {
	err = m.callIn(ctx, "", method, "/mirrors/"+m.name+below, body, &report)
	return report, err
}

// announce tells of a change, and warns of what is wrong with the mirror.
func (m mirrorCall) announce(report mirror.Report, text string) error {
	for _, problem := range report.Problems {
		warn(m.cmd, "%s", problem)
	}
	return m.show(m.cmd.OutOrStdout(), report, text)
}

func newMirrorCreateCommand(r *remote) *cobra.Command {
	var flags mirrorFlags
	cmd := newMirrorCommand(r, "create", "Begin to follow another cluster", func(ctx context.Context, m mirrorCall) error {
		change, err := flags.change(m.cmd.Flags())
		switch {
		case err != nil:
			return err
		case change.Source == nil:
			return usageError(m.cmd, errors.New("missing --source"))
		case change.Topics == nil:
			return usageError(m.cmd, errors.New("missing --topics; '.*' is all"))
		}
		spec := mirror.Spec{
			Name: m.name, Source: flags.source, Topics: flags.topics, Groups: flags.groups,
			NoGroups: flags.noGroups, Adopt: flags.adopt, IntervalMs: max(flags.interval.Milliseconds(), 1),
		}
		var report mirror.Report
		if err := m.callIn(ctx, "", http.MethodPost, "/mirrors", spec, &report); err != nil {
			return err
		}
		if len(report.Topics) == 0 && !report.Surveyed.IsZero() {
			warn(m.cmd, "no topic of the source matches the regular expression %q yet", flags.topics)
		}
		return m.announce(report, fmt.Sprintf("Created mirror %q with %s.\n", m.name, count(mirroredTopics(report), "topic")))
	})
	cmd.Example = `  caudal mirror create --name old --source kafka-1:9092 --topics 'orders.*'
  caudal mirror create --name azure --source-connection-string-file shop.txt --topics '.*'`
	flags.add(cmd.Flags())
	return cmd
}

func newMirrorUpdateCommand(r *remote) *cobra.Command {
	var flags mirrorFlags
	cmd := newMirrorCommand(r, "update", "Change the patterns, or the source with all of its --source flags", func(ctx context.Context, m mirrorCall) error {
		change, err := flags.change(m.cmd.Flags())
		if err != nil {
			return err
		}
		if change == (mirror.Change{}) {
			return usageError(m.cmd, errors.New("nothing to change"))
		}
		report, err := m.ask(ctx, http.MethodPatch, "", change)
		if err != nil {
			return err
		}
		return m.announce(report, fmt.Sprintf("Updated mirror %q, which has %s.\n", m.name, count(mirroredTopics(report), "topic")))
	})
	flags.add(cmd.Flags())
	return cmd
}

func newMirrorListCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the mirrors and their lag", Args: takes(),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, _ []string) error {
			var answer admin.Mirrors
			if err := c.callIn(ctx, "", http.MethodGet, "/mirrors", nil, &answer); err != nil {
				return fmt.Errorf("list mirrors: %w", err)
			}
			return r.show(cmd.OutOrStdout(), answer.Mirrors, mirrorsText(answer.Mirrors))
		}),
	}
}

func newMirrorDescribeCommand(r *remote) *cobra.Command {
	return newMirrorCommand(r, "describe", "Show each partition's lag, gaps and problems", func(ctx context.Context, m mirrorCall) error {
		report, err := m.ask(ctx, http.MethodGet, "", nil)
		if err != nil {
			return err
		}
		return m.show(m.cmd.OutOrStdout(), report, mirrorText(report))
	})
}

func newMirrorStateCommand(r *remote, verb, short string) *cobra.Command {
	return newMirrorCommand(r, verb, short, func(ctx context.Context, m mirrorCall) error {
		report, err := m.ask(ctx, http.MethodPost, "/"+verb, nil)
		if err != nil {
			return err
		}
		return m.announce(report, fmt.Sprintf("Mirror %q is %s.\n", m.name, report.State))
	})
}

func newMirrorPromoteCommand(r *remote) *cobra.Command {
	var force bool
	cmd := newMirrorCommand(r, "promote", "Catch up, stop copying for good, and open the topics to producers", func(ctx context.Context, m mirrorCall) error {
		report, err := m.promote(ctx, force)
		if err != nil {
			return err
		}
		text := fmt.Sprintf("Promoted mirror %q. Its topics take events now.\n", m.name)
		if report.OpenTransactions > 0 {
			text += fmt.Sprintf("Aborted %s.\n", count(report.OpenTransactions, "open transaction"))
		}
		if report.LagEvents > 0 || force && len(report.Topics) > 0 {
			text += fmt.Sprintf("The source had %s more when it was last heard, and may have taken others since.\n", count(report.LagEvents, "event"))
		}
		return m.announce(report, text)
	})
	cmd.Long = `Copy all that the source has now, with its group offsets, and then make the topics ordinary ones.
Stop the source's producers first. Open transactions are aborted. It cannot be undone.`
	cmd.Flags().BoolVar(&force, "force", false, "do not ask the source, and leave behind what is not copied yet")
	return cmd
}

// promote asks again while the mirror is catching up. Each wait takes half of the time that is left, so the last refusal is heard.
func (m mirrorCall) promote(ctx context.Context, force bool) (mirror.Report, error) {
	deadline, _ := ctx.Deadline()
	for {
		wait := min(time.Until(deadline)/2, admin.MaxPromotionWait)
		report, err := m.ask(ctx, http.MethodPost, "/promote", admin.Promotion{Force: force, WaitMs: max(wait.Milliseconds(), 1)})
		if refused, ok := errors.AsType[httpRefusal](err); !ok || refused.status != http.StatusConflict {
			return report, err
		}
		if time.Until(deadline) < m.timeout/3 {
			return report, fmt.Errorf("%w; allow a longer --timeout, or leave the rest behind with --force", err)
		}
	}
}

type deletedMirror struct {
	Name   string   `json:"name"`
	Topics []string `json:"topics"`
	DryRun bool     `json:"dry_run"`
}

func newMirrorDeleteCommand(r *remote) *cobra.Command {
	var withTopics, dryRun bool
	cmd := newMirrorCommand(r, "delete", "Delete a mirror that has been promoted", func(ctx context.Context, m mirrorCall) error {
		report, err := m.ask(ctx, http.MethodGet, "", nil)
		if err != nil {
			return err
		}
		result := deletedMirror{m.name, []string{}, dryRun}
		for _, t := range report.Topics {
			if len(t.Partitions) > 0 {
				result.Topics = append(result.Topics, t.Name)
			}
		}
		switch {
		case report.Owner != "":
			err = fmt.Errorf("it is managed by its %s", report.Owner)
		case len(result.Topics) > 0 && !withTopics:
			err = fmt.Errorf("it has %s; keep the events with 'caudal mirror promote', or delete them with --with-topics", count(len(result.Topics), "read-only topic"))
		case !dryRun:
			err = m.callIn(ctx, "", http.MethodDelete, fmt.Sprintf("/mirrors/%s?with_topics=%t", m.name, withTopics), nil, nil)
		}
		if err != nil {
			return err
		}
		return m.show(m.cmd.OutOrStdout(), result, fmt.Sprintf("%s mirror %q and %s.\n", tense(dryRun, "Deleted", "delete"), m.name, count(len(result.Topics), "topic")))
	})
	cmd.Flags().BoolVar(&withTopics, "with-topics", false, "delete one that has not been promoted, and its topics with their events")
	addDryRun(cmd, &dryRun)
	return cmd
}
