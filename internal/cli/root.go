// Package cli is the caudal command: the server, and a client for it.
//
// Results go to standard output, as tables or with --json as JSON whose fields
// are a contract. Errors go to standard error and give exit status 1. No
// command prompts.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"caudal/internal/node"
)

const defaultDataDir = "caudal-data"

// globals are the settings that every command takes.
type globals struct {
	json    bool
	dataDir string
}

func (g *globals) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&g.json, "json", false, "print JSON")
	flags.StringVar(&g.dataDir, "data-dir", defaultDataDir, "the node's data `folder`")
}

// Main runs the command that the process's arguments name, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks the command to finish; a second one ends the process.
	context.AfterFunc(ctx, stop)

	root := newRootCommand()
	args, err := fromAzSyntax(root, os.Args[1:])
	if err == nil {
		root.SetArgs(args)
		err = root.ExecuteContext(ctx)
	}
	if err != nil {
		// Cobra indents its suggestions by a tab, which would be shown escaped.
		fmt.Fprintln(os.Stderr, "caudal:", printableLines(strings.ReplaceAll(err.Error(), "\n\t", "\n  ")))
		return 1
	}
	return 0
}

func newRootCommand() *cobra.Command {
	g := new(globals)
	root := &cobra.Command{
		Use:           "caudal",
		Short:         "An event streaming server for Kafka and Event Hubs clients",
		Version:       node.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// An unset variable in a script must not widen a command to every topic.
			if topic := cmd.Flags().Lookup("topic"); topic != nil && topic.Changed && strings.Trim(topic.Value.String(), "[]") == "" {
				return usageError(cmd, errors.New("--topic is empty"))
			}
			return applyClientVariables(cmd.Flags())
		},
	}
	g.addFlags(root.PersistentFlags())
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(newServeCommand(g), newInspectCommand(g), newRestoreCommand(g), newSalvageCommand(g), newVersionCommand(g), newCACommand(g))
	root.AddCommand(newClientCommands(g)...)
	return root
}

// usageError points from a mistake to the command's help.
func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'.", err, cmd.CommandPath()) //nolint:revive,staticcheck // ends in a sentence for people
}

// takes checks that a command is given exactly the named arguments.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return usageError(cmd, fmt.Errorf("missing %s", names[len(args)]))
		case len(args) > len(names):
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
		}
		return nil
	}
}

// newParentCommand returns a command that only holds others.
func newParentCommand(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		// Without these two, cobra answers an unknown subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}
