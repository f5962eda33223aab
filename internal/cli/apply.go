package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// step is one change of a plan.
type step struct {
	Action  string   `json:"action"` // create, update or delete
	Kind    string   `json:"kind"`
	Name    string   `json:"name"`
	Changes []change `json:"changes,omitempty"`

	line int
	do   func(context.Context) error
}

// change is a step's effect on one field.
type change struct {
	Field string `json:"field"`
	From  any    `json:"from,omitempty"`
	To    any    `json:"to"`
}

func (s step) String() string {
	text := printable(fmt.Sprintf("%s %s %s", s.Action, s.Kind, s.Name)) + "\n"
	for _, c := range s.Changes {
		from := ""
		if c.From != nil {
			from = inJSON(c.From) + " -> "
		}
		text += fmt.Sprintf("    %s: %s%s\n", printable(c.Field), from, inJSON(c.To))
	}
	return text
}

func inJSON(value any) string {
	var line strings.Builder
	_ = printJSONLine(&line, value) // It came from JSON, and a Builder never fails.
	return strings.TrimSuffix(line.String(), "\n")
}

type applied struct {
	Steps  []step `json:"steps"`
	DryRun bool   `json:"dry_run"`
}

func newApplyCommand(r *remote) *cobra.Command {
	var file string
	var dryRun, prune bool
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Make namespaces, hubs, groups, rules and roles as a file declares them",
		Long: `Make namespaces, hubs, groups, rules and roles as a file declares them.

The file is YAML or JSON. What it leaves out is left alone, and nothing is deleted without --prune.

  namespaces:
    - name: shop
      hubs:
        - {name: orders, partitions: 32, retention: 7d, consumer_groups: [billing]}
      rules:
        - {name: app, rights: [Send, Listen]}`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if file == "" {
				return usageError(cmd, errors.New("missing -f FILE"))
			}
			steps, err := r.plan(cmd, file, prune)
			if err == nil {
				err = r.carryOut(cmd, applied{steps, dryRun})
			}
			if placed, ok := errors.AsType[lineError](err); ok && placed.line > 0 {
				return fmt.Errorf("%s:%d: %w", file, placed.line, err)
			} else if err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "the `file`, or - for standard input")
	cmd.Flags().BoolVar(&prune, "prune", false, "also delete the hubs, with their events, and the groups, rules and roles that the file's lists lack")
	addDryRun(cmd, &dryRun)
	return cmd
}

func (r *remote) plan(cmd *cobra.Command, file string, prune bool) ([]step, error) {
	input := cmd.InOrStdin()
	if file != "-" {
		opened, err := os.Open(file)
		if err != nil {
			return nil, errors.Unwrap(err) // The caller names the file.
		}
		defer func() { _ = opened.Close() }()
		input = opened
	}
	namespaces, err := readSetUp(input)
	if err != nil {
		return nil, err
	}
	s, err := r.find(cmd)
	if err != nil {
		return nil, err
	}
	p := &planner{client: (&client{remote: r, server: s}).promoted(), ctx: cmd.Context(), prune: prune, steps: []step{}}
	found := false
	for _, n := range namespaces {
		if r.namespace != "" && r.namespace != n.Name {
			continue
		}
		if err := p.planNamespace(n); err != nil {
			return nil, err
		}
		found = true
	}
	if !found {
		return nil, fmt.Errorf("it does not declare the namespace %q", r.namespace)
	}
	// Deletions come last, so that nothing is lost if the server refuses another step.
	return append(p.steps, p.deletions...), nil
}

// carryOut prints each step once it is done.
func (r *remote) carryOut(cmd *cobra.Command, plan applied) error {
	for done, s := range plan.Steps {
		if !plan.DryRun {
			ctx, cancel := context.WithTimeout(cmd.Context(), r.timeout)
			err := s.do(ctx)
			if cancel(); err != nil {
				return lineError{s.line, fmt.Errorf("%s %s %s: %w\n%d of %s made; apply the file again to go on",
					s.Action, s.Kind, s.Name, err, done, count(len(plan.Steps), "change"))}
			}
		}
		if !r.json {
			if _, err := io.WriteString(cmd.OutOrStdout(), s.String()); err != nil {
				return err
			}
		}
	}
	summary := fmt.Sprintf("%s %s.\n", tense(plan.DryRun, "Made", "make"), count(len(plan.Steps), "change"))
	if len(plan.Steps) == 0 {
		summary = "Nothing to change.\n"
	}
	return r.show(cmd.OutOrStdout(), plan, summary)
}
