package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"caudal/internal/service/connect/api"
)

func newConnectorCommands(r *remote) []*cobra.Command {
	return []*cobra.Command{newParentCommand("connector", "Manage connectors, which move events in and out",
		newConnectorCreateCommand(r), newConnectorListCommand(r), newConnectorDescribeCommand(r), newConnectorUpdateCommand(r),
		newConnectorStateCommand(r, "pause", "Paused", "Hold a connector's tasks where they are"),
		newConnectorStateCommand(r, "resume", "Resumed", "Run a connector that is paused or stopped"),
		newConnectorStateCommand(r, "stop", "Stopped", "End a connector's tasks, so that its offsets can be changed"),
		newConnectorRestartCommand(r), newConnectorOffsetsCommand(r), newConnectorDeleteCommand(r), newConnectorPluginsCommand(r))}
}

// callConnect is call for the Connect API.
func (c *client) callConnect(ctx context.Context, method, path string, body, into any) error {
	if c.namespace != "" {
		separator := "?"
		if strings.Contains(path, "?") {
			separator = "&"
		}
		// The operator's key also works where a namespace's keys are off.
		c, path = c.promoted(), path+separator+"namespace="+url.QueryEscape(c.namespace)
	}
	return c.request(ctx, method, api.Prefix+path, body, into)
}

func connectorPath(name string) string { return "/connectors/" + url.PathEscape(name) }

// connectorChange is what the commands that change a connector's state print with --json.
type connectorChange struct {
	Name   string `json:"name"`
	Action string `json:"action"`
	DryRun bool   `json:"dry_run,omitempty"`
}

func newConnectorStateCommand(r *remote, action, done, short string) *cobra.Command {
	return &cobra.Command{
		Use:   action + " NAME",
		Short: short,
		Args:  takes("NAME"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			if err := c.callConnect(ctx, http.MethodPut, connectorPath(args[0])+"/"+action, nil, nil); err != nil {
				return err
			}
			return r.show(cmd.OutOrStdout(), connectorChange{Name: args[0], Action: action}, fmt.Sprintf("%s connector %q.\n", done, args[0]))
		}),
	}
}

func newConnectorRestartCommand(r *remote) *cobra.Command {
	var onlyFailed bool
	cmd := &cobra.Command{
		Use:   "restart NAME",
		Short: "Start a connector's tasks again from their offsets",
		Args:  takes("NAME"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			path := fmt.Sprintf("%s/restart?includeTasks=true&onlyFailed=%t", connectorPath(args[0]), onlyFailed)
			if err := c.callConnect(ctx, http.MethodPost, path, nil, nil); err != nil {
				return err
			}
			return r.show(cmd.OutOrStdout(), connectorChange{Name: args[0], Action: "restart"}, fmt.Sprintf("Restarted connector %q.\n", args[0]))
		}),
	}
	cmd.Flags().BoolVar(&onlyFailed, "only-failed", false, "leave the tasks alone that have not failed")
	return cmd
}

func newConnectorDeleteCommand(r *remote) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a connector, and leave its topics",
		Args:  takes("NAME"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			method := http.MethodDelete
			if dryRun {
				method = http.MethodGet
			}
			if err := c.callConnect(ctx, method, connectorPath(args[0]), nil, nil); err != nil {
				return err
			}
			return r.show(cmd.OutOrStdout(), connectorChange{args[0], "delete", dryRun}, fmt.Sprintf("%s connector %q.\n", tense(dryRun, "Deleted", "delete"), args[0]))
		}),
	}
	addDryRun(cmd, &dryRun)
	return cmd
}
