package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"caudal/internal/service/connect/api"
)

const classSetting = "connector.class"

// connectorSettings are the flags that connector create and connector update share.
type connectorSettings struct {
	file         string
	set, fromEnv []string
	dryRun       bool
}

func (s *connectorSettings) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&s.file, "file", "f", "", "JSON or .properties `file` of settings, or - for standard input")
	flags.StringArrayVar(&s.set, "set", nil, "a setting as `KEY=VALUE`, which ranks above the file; repeatable")
	flags.StringArrayVar(&s.fromEnv, "set-env", nil, "a setting as `KEY=VARIABLE`, which keeps a secret off the command line; repeatable")
	addDryRun(cmd, &s.dryRun)
}

// read joins the file, the flags and the name in args, if there is one.
func (s *connectorSettings) read(cmd *cobra.Command, args []string) (create api.Create, err error) {
	if s.file != "" {
		if create, err = readConnectorFile(s.file, cmd.InOrStdin()); err != nil {
			return create, fmt.Errorf("read %s: %w", s.file, err)
		}
	}
	given := api.Config{}
	for i, entry := range append(s.set, s.fromEnv...) {
		key, value, ok := strings.Cut(entry, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return create, usageError(cmd, errors.New("--set takes KEY=VALUE, and --set-env KEY=VARIABLE"))
		}
		if i >= len(s.set) {
			if value = os.Getenv(value); value == "" {
				return create, fmt.Errorf("the variable that --set-env names for %s is empty", key)
			}
		}
		if _, twice := given[key]; twice {
			return create, fmt.Errorf("%s is given twice", key)
		}
		given[key] = value
	}
	if create.Config == nil {
		create.Config = api.Config{}
	}
	if inner := create.Config["name"]; len(args) == 0 && create.Name != "" && inner != "" && inner != create.Name {
		return create, fmt.Errorf("%s names both %q and %q", s.file, create.Name, inner)
	}
	maps.Copy(create.Config, given)
	if create.Name = cmp.Or(create.Config["name"], create.Name); len(args) > 0 {
		create.Name = args[0]
	}
	if create.Name == "" {
		return create, usageError(cmd, errors.New("missing NAME, which the file may also give"))
	}
	create.Config["name"] = create.Name
	return create, nil
}

func (c *client) validateConnector(ctx context.Context, config api.Config) (verdict api.Validation, err error) {
	if config[classSetting] == "" {
		return verdict, errors.New("missing the setting connector.class; 'caudal connector plugins' lists the classes")
	}
	err = c.callConnect(ctx, http.MethodPut, "/connector-plugins/"+url.PathEscape(config[classSetting])+"/config/validate", config, &verdict)
	return verdict, err
}

// checkConnector names every setting that is wrong.
func (c *client) checkConnector(ctx context.Context, config api.Config) error {
	verdict, err := c.validateConnector(ctx, config)
	if err != nil || verdict.ErrorCount == 0 {
		return err
	}
	var problems []string
	for _, checked := range verdict.Configs {
		for _, problem := range checked.Value.Errors {
			problems = append(problems, printable(checked.Value.Name+": "+problem))
		}
	}
	return fmt.Errorf("the settings of connector %q have %s:\n  %s", config["name"], count(len(problems), "error"), strings.Join(problems, "\n  "))
}

func newConnectorCreateCommand(r *remote) *cobra.Command {
	var s connectorSettings
	var state api.State
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a connector from a file or from flags",
		Example: `  caudal connector create --file orders.json
  caudal connector create logs --set connector.class=FileStreamSource --set file=/var/log/app/app.log --set topic=logs`,
		Args: cobra.MaximumNArgs(1),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			create, err := s.read(cmd, args)
			if err != nil {
				return err
			}
			create.InitialState = cmp.Or(state, create.InitialState)
			if err := c.checkConnector(ctx, create.Config); err != nil {
				return err
			}
			if s.dryRun {
				if err := c.callConnect(ctx, http.MethodGet, connectorPath(create.Name), nil, nil); !isNotFound(err) {
					return cmp.Or(err, fmt.Errorf("connector %q exists already", create.Name))
				}
				return r.show(cmd.OutOrStdout(), connectorChange{create.Name, "create", true}, fmt.Sprintf("Would create connector %q.\n", create.Name))
			}
			var info api.Info
			if err := c.callConnect(ctx, http.MethodPost, "/connectors", create, &info); err != nil {
				return err
			}
			return r.show(cmd.OutOrStdout(), info, fmt.Sprintf("Created %s connector %q.\n", info.Type, info.Name))
		}),
	}
	s.addFlags(cmd)
	addParsed(cmd.Flags(), &state, oneOf(map[string]api.State{"running": api.Running, "paused": api.Paused, "stopped": api.Stopped}),
		"state", "", "the `state` to begin in: running, paused or stopped")
	return cmd
}

func newConnectorUpdateCommand(r *remote) *cobra.Command {
	var s connectorSettings
	var unset []string
	cmd := &cobra.Command{
		Use:     "update [NAME]",
		Short:   "Change some of a connector's settings, or replace them all from a file",
		Example: `  caudal connector update logs --set 'transform.filter=value.contains("ERROR")' --unset batch.size`,
		Args:    cobra.MaximumNArgs(1),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			if s.file == "" && len(s.set)+len(s.fromEnv)+len(unset) == 0 {
				return usageError(cmd, errors.New("nothing to change; give --file, --set, --set-env or --unset"))
			}
			change, err := s.read(cmd, args)
			if err != nil {
				return err
			}
			var info api.Info
			path := connectorPath(change.Name)
			if err := c.callConnect(ctx, http.MethodGet, path, nil, &info); err != nil {
				return err
			}
			for _, key := range unset {
				if cmp.Or(info.Config[key], change.Config[key]) == "" {
					return fmt.Errorf("connector %q has no setting %q", change.Name, key)
				}
				change.Config[key] = ""
			}
			method, result := http.MethodPut, change.Config
			if s.file == "" {
				method, result = http.MethodPatch, maps.Clone(info.Config)
				maps.Copy(result, change.Config)
			}
			if err := c.checkConnector(ctx, result); err != nil {
				return err
			}
			if s.dryRun {
				return r.show(cmd.OutOrStdout(), connectorChange{change.Name, "update", true}, fmt.Sprintf("Would update connector %q.\n", change.Name))
			}
			if err := c.callConnect(ctx, method, path+"/config", change.Config, &info); err != nil {
				return err
			}
			return r.show(cmd.OutOrStdout(), info, fmt.Sprintf("Updated connector %q.\n", change.Name))
		}),
	}
	s.addFlags(cmd)
	cmd.Flags().StringArrayVar(&unset, "unset", nil, "a `KEY` that goes back to its default; repeatable")
	return cmd
}
