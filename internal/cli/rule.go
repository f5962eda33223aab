package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"caudal/internal/endpoint/admin"
)

// ruleCommands share the scope of their rules.
type ruleCommands struct {
	*remote
	topic string
}

func newRuleCommand(r *remote) *cobra.Command {
	rc := &ruleCommands{remote: r}
	cmd := newParentCommand("rule", "Manage access rules and their keys", rc.create(), rc.list(), rc.describe(), rc.renew(), rc.delete())
	cmd.PersistentFlags().StringVar(&rc.topic, "topic", "", "the `name` of the topic that the rule is on, in place of the whole namespace")
	return cmd
}

func (rc *ruleCommands) call(ctx context.Context, c *client, method, name, action string, body, into any) error {
	if err := c.callIn(ctx, rc.topic, method, "/rules/"+url.PathEscape(name)+action, body, into); err != nil {
		return fmt.Errorf("rule %q: %w", name, err)
	}
	return nil
}

// showing returns a command that makes one call and prints the rule with its keys.
func (rc *ruleCommands) showing(use, short, method, action string, body func() (any, error)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: takes("NAME"),
		RunE: rc.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			var rule admin.Rule
			request, err := body()
			if err != nil {
				return usageError(cmd, err)
			}
			if err := rc.call(ctx, c, method, args[0], action, request, &rule); err != nil {
				return err
			}
			var rows table
			rows.add("Name", rule.Name)
			rows.add("Rights", strings.Join(rule.Rights, ", "))
			rows.add("Primary", rule.Primary.ConnectionString)
			rows.add("Secondary", rule.Secondary.ConnectionString)
			if rule.Primary.AliasConnectionString != "" {
				rows.add("Alias primary", rule.Primary.AliasConnectionString)
				rows.add("Alias secondary", rule.Secondary.AliasConnectionString)
			}
			return rc.show(cmd.OutOrStdout(), rule, rows.String())
		}),
	}
}

func (rc *ruleCommands) create() *cobra.Command {
	var rights []string
	cmd := rc.showing("create NAME", "Create a rule, or set the rights of one that exists", http.MethodPut, "", func() (any, error) {
		if len(rights) == 0 {
			return nil, errors.New("missing --rights, such as --rights Send,Listen")
		}
		return map[string][]string{"rights": rights}, nil
	})
	cmd.Flags().StringSliceVar(&rights, "rights", nil, "a `list` of Send, Listen and Manage")
	return cmd
}

func (rc *ruleCommands) describe() *cobra.Command {
	return rc.showing("describe NAME", "Show a rule with its connection strings", http.MethodGet, "", func() (any, error) { return nil, nil })
}

func (rc *ruleCommands) renew() *cobra.Command {
	var key string
	cmd := rc.showing("renew NAME", "Replace one of a rule's two keys", http.MethodPost, "/renew", func() (any, error) {
		if key == "" {
			return nil, errors.New("missing --key primary or --key secondary")
		}
		return map[string]string{"key": key}, nil
	})
	cmd.Flags().StringVar(&key, "key", "", "`which` key: primary or secondary")
	return cmd
}

func (rc *ruleCommands) list() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List rules, without their keys", Args: takes(),
		RunE: rc.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, _ []string) error {
			var answer admin.Rules
			if err := c.callIn(ctx, rc.topic, http.MethodGet, "/rules", nil, &answer); err != nil {
				return fmt.Errorf("list rules: %w", err)
			}
			rows := table{{"NAME", "RIGHTS"}}
			for _, rule := range answer.Rules {
				rows.add(rule.Name, strings.Join(rule.Rights, ", "))
			}
			return rc.show(cmd.OutOrStdout(), answer.Rules, rows.String())
		}),
	}
}

// deletedName is the result of deleting a rule or a consumer group.
type deletedName struct {
	Name   string `json:"name"`
	Topic  string `json:"topic,omitempty"`
	DryRun bool   `json:"dry_run"`
}

func (rc *ruleCommands) delete() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Delete a rule, which ends its clients' rights at once", Args: takes("NAME"),
		RunE: rc.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			method := http.MethodDelete
			if dryRun {
				method = http.MethodGet
			}
			if err := rc.call(ctx, c, method, args[0], "", nil, nil); err != nil {
				return err
			}
			return rc.show(cmd.OutOrStdout(), deletedName{args[0], rc.topic, dryRun},
				fmt.Sprintf("%s rule %q.\n", tense(dryRun, "Deleted", "delete"), args[0]))
		}),
	}
	addDryRun(cmd, &dryRun)
	return cmd
}
