package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"caudal/internal/service/connect/api"
)

// connectorReport is a connector's definition, which create and update read back, and its status.
type connectorReport struct {
	api.Info
	Status api.Status `json:"status"`
}

// summary gives the state that matters most, and its reason. Connect's own is RUNNING even when every task has failed.
func (c connectorReport) summary() (state api.State, running int, reason string) {
	state, reason = c.Status.Connector.State, c.Status.Connector.Trace
	for _, task := range c.Status.Tasks {
		if task.State == api.Running {
			running++
		}
		if task.State == api.Failed && state != api.Failed {
			state, reason = api.Failed, task.Trace
		}
		reason = cmp.Or(reason, task.Trace)
	}
	return state, running, reason
}

func newConnectorListCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the connectors with their states",
		Args:  takes(),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, _ []string) error {
			var all map[string]api.Expanded
			if err := c.callConnect(ctx, http.MethodGet, "/connectors?expand=info&expand=status", nil, &all); err != nil {
				return err
			}
			reports, rows := []connectorReport{}, table{{"NAME", "TYPE", "CLASS", "STATE", "TASKS", "PROBLEM"}}
			for _, name := range slices.Sorted(maps.Keys(all)) {
				if all[name].Info == nil || all[name].Status == nil {
					continue // It was deleted meanwhile.
				}
				report := connectorReport{*all[name].Info, *all[name].Status}
				state, running, reason := report.summary()
				class := report.Config[classSetting]
				if cut := fmt.Sprintf("%.80s", reason); cut != reason {
					reason = cut + "..."
				}
				reports = append(reports, report)
				rows.add(name, report.Type, class[strings.LastIndex(class, ".")+1:], state, fmt.Sprintf("%d/%d", running, len(report.Status.Tasks)), cmp.Or(reason, "-"))
			}
			return r.show(cmd.OutOrStdout(), reports, rows.String())
		}),
	}
}

func newConnectorDescribeCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "describe NAME",
		Short: "Show a connector's tasks, what has gone wrong, and its settings",
		Args:  takes("NAME"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			var report connectorReport
			if err := c.callConnect(ctx, http.MethodGet, connectorPath(args[0]), nil, &report.Info); err != nil {
				return err
			}
			if err := c.callConnect(ctx, http.MethodGet, connectorPath(args[0])+"/status", nil, &report.Status); err != nil {
				return err
			}
			return r.show(cmd.OutOrStdout(), report, report.text())
		}),
	}
}

func (c connectorReport) text() string {
	state, _, _ := c.summary()
	parts := []string{fmt.Sprintf("The %s connector %q is %s.\n", c.Type, c.Name, state)}
	if trace := c.Status.Connector.Trace; trace != "" {
		parts = append(parts, printable(trace)+"\n")
	}
	tasks, traces := table{{"TASK", "STATE", "NODE"}}, ""
	for _, task := range c.Status.Tasks {
		tasks.add(task.ID, task.State, cmp.Or(task.WorkerID, "-"))
		if verb := "has failed"; task.Trace != "" {
			if task.State != api.Failed {
				verb = "is waiting"
			}
			traces += fmt.Sprintf("Task %d %s: %s\n", task.ID, verb, printable(task.Trace))
		}
	}
	if len(c.Status.Tasks) > 0 {
		parts = append(parts, tasks.String())
	}
	if traces != "" {
		parts = append(parts, traces)
	}
	settings := table{{"SETTING", "VALUE"}}
	for _, name := range slices.Sorted(maps.Keys(c.Config)) {
		settings.add(name, c.Config[name])
	}
	return strings.Join(append(parts, settings.String()), "\n")
}

func newConnectorPluginsCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "plugins [CLASS]",
		Short: "List the classes of connectors, or the settings of one",
		Args:  cobra.MaximumNArgs(1),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			if len(args) == 1 {
				return c.showConnectorSettings(ctx, cmd, args[0])
			}
			var plugins []api.Plugin
			if err := c.callConnect(ctx, http.MethodGet, "/connector-plugins", nil, &plugins); err != nil {
				return err
			}
			rows := table{{"CLASS", "TYPE"}}
			for _, p := range plugins {
				rows.add(p.Class, p.Type)
			}
			return r.show(cmd.OutOrStdout(), plugins, rows.String())
		}),
	}
}

func (c *client) showConnectorSettings(ctx context.Context, cmd *cobra.Command, class string) error {
	var definitions []api.Definition
	if err := c.callConnect(ctx, http.MethodGet, "/connector-plugins/"+url.PathEscape(class)+"/config", nil, &definitions); err != nil {
		return err
	}
	rows := table{{"SETTING", "TYPE", "DEFAULT", "MEANING"}}
	for _, d := range definitions {
		fallback := orDash(d.DefaultValue)
		if d.Required {
			fallback = "(required)"
		}
		rows.add(d.Name, strings.ToLower(string(d.Type)), fallback, d.Documentation)
	}
	return c.show(cmd.OutOrStdout(), definitions, rows.String())
}
