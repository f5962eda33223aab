package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
	"caudal/internal/service/schema"
)

func newSchemaCommands(r *remote) []*cobra.Command {
	return []*cobra.Command{newParentCommand("schema", "Manage the schema registry",
		newSchemaRegisterCommand(r), newSchemaCheckCommand(r), newSchemaListCommand(r), newSchemaDescribeCommand(r), newSchemaShowCommand(r),
		newSchemaDeleteCommand(r), newSchemaConfigCommand(r), newSchemaGroupCommand(r))}
}

// callOnSubject is callIn for a path below a subject.
func (c *client) callOnSubject(ctx context.Context, method, subject, path string, body, into any) error {
	if err := cluster.CheckSubject(subject); err != nil {
		return err
	}
	return c.callIn(ctx, "", method, "/schemas/"+url.PathEscape(subject)+path, body, into)
}

// splitVersion reads SUBJECT or SUBJECT@VERSION. A subject that has an @ of its own needs the version.
func splitVersion(text string) (subject string, version int32, err error) {
	at := strings.LastIndexByte(text, '@')
	if at < 0 {
		return text, schema.Latest, nil
	}
	version, err = schema.ParseVersion(text[at+1:])
	return text[:at], version, err
}

func addSchemaVersion(cmd *cobra.Command, version *int32, fallback, usage string) {
	addParsed(cmd.Flags(), version, schema.ParseVersion, "version", fallback, usage)
}

func versionPath(version int32) string { return "/versions/" + strconv.Itoa(int(version)) }

func newSchemaListCommand(r *remote) *cobra.Command {
	var deleted bool
	cmd := &cobra.Command{
		Use: "list", Short: "List subjects", Args: takes(),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, _ []string) error {
			var list admin.SchemaSubjects
			if err := c.callIn(ctx, "", http.MethodGet, fmt.Sprint("/schemas?deleted=", deleted), nil, &list); err != nil {
				return fmt.Errorf("list subjects: %w", err)
			}
			rows := table{{"SUBJECT", "TYPE", "VERSION", "ID", "COMPATIBILITY", "MODE"}}
			for _, s := range list.Subjects {
				latest := s.Versions[len(s.Versions)-1]
				rows.add(s.Name, latest.Type, versionLabel(latest), latest.ID, s.Compatibility, s.Mode)
			}
			return r.show(cmd.OutOrStdout(), list.Subjects, rows.String())
		}),
	}
	cmd.Flags().BoolVar(&deleted, "deleted", false, "include what is soft-deleted")
	return cmd
}

func versionLabel(v admin.SchemaVersion) string {
	if v.Deleted {
		return fmt.Sprint(v.Version, " (deleted)")
	}
	return fmt.Sprint(v.Version)
}

func newSchemaDescribeCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "describe SUBJECT", Short: "Show a subject's settings and versions", Args: takes("SUBJECT"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			var s admin.SchemaSubject
			if err := c.callOnSubject(ctx, http.MethodGet, args[0], "?deleted=true", nil, &s); err != nil {
				return fmt.Errorf("describe subject %q: %w", args[0], err)
			}
			rows := table{{"VERSION", "ID", "TYPE", "AZURE ID"}}
			for _, v := range s.Versions {
				rows.add(versionLabel(v), v.ID, v.Type, v.AzureID)
			}
			return r.show(cmd.OutOrStdout(), s, schemaSettingsText(s.SchemaSettings)+"\n"+rows.String())
		}),
	}
}

func schemaSettingsText(s admin.SchemaSettings) string {
	var rows table
	rows.add("Compatibility:", s.Compatibility)
	rows.add("Mode:", s.Mode)
	rows.add("Normalize:", s.Normalize)
	return rows.String()
}

func newSchemaShowCommand(r *remote) *cobra.Command {
	var version int32
	var id string
	cmd := &cobra.Command{
		Use: "show {SUBJECT | --id ID}", Aliases: []string{"get"}, Short: "Print a schema",
		Args: func(cmd *cobra.Command, args []string) error {
			if id != "" {
				return takes()(cmd, args)
			}
			return takes("SUBJECT")(cmd, args)
		},
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) (err error) {
			var s admin.SchemaText
			if id != "" {
				err = c.callIn(ctx, "", http.MethodGet, "/schema-ids/"+url.PathEscape(id), nil, &s)
			} else {
				err = c.callOnSubject(ctx, http.MethodGet, args[0], versionPath(version), nil, &s)
			}
			if err != nil {
				return fmt.Errorf("get the schema: %w", err)
			}
			text := strings.TrimRight(s.Schema, "\r\n") + "\n"
			if isTerminal(cmd.OutOrStdout()) {
				text = printableLines(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(text))
			}
			return r.show(cmd.OutOrStdout(), s, text)
		}),
	}
	addSchemaVersion(cmd, &version, "latest", "the version's `number`, or latest")
	cmd.Flags().StringVar(&id, "id", "", "the schema's `id`, GUID or Azure id")
	cmd.MarkFlagsMutuallyExclusive("id", "version")
	return cmd
}

func newSchemaDeleteCommand(r *remote) *cobra.Command {
	var version int32
	var permanent, dryRun bool
	cmd := &cobra.Command{
		Use: "delete SUBJECT", Short: "Delete a subject or one of its versions", Args: takes("SUBJECT"),
		Long: `Delete a subject or one of its versions softly: events that have those schemas stay readable.
A second delete, with --permanent, ends that.`,
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			path := fmt.Sprintf("?permanent=%t&dry_run=%t", permanent, dryRun)
			if version != 0 {
				path = versionPath(version) + path
			}
			var d admin.SchemaDeletion
			if err := c.callOnSubject(ctx, http.MethodDelete, args[0], path, nil, &d); err != nil {
				return fmt.Errorf("delete from subject %q: %w", args[0], err)
			}
			how := map[bool]string{false: "softly", true: "permanently"}[permanent]
			return r.show(cmd.OutOrStdout(), d, fmt.Sprintf("%s %s of subject %q %s: %s.\n",
				tense(dryRun, "Deleted", "delete"), count(len(d.Versions), "version"), d.Subject, how, strings.Trim(fmt.Sprint(d.Versions), "[]")))
		}),
	}
	addSchemaVersion(cmd, &version, "", "only the version with this `number`, or latest")
	cmd.Flags().BoolVar(&permanent, "permanent", false, "remove for good what is soft-deleted")
	addDryRun(cmd, &dryRun)
	return cmd
}

func newSchemaConfigCommand(r *remote) *cobra.Command {
	var change admin.SchemaSettingsChange
	cmd := &cobra.Command{
		Use: "config [SUBJECT]", Short: "Show or change the settings of a subject, or of the whole registry", Args: cobra.MaximumNArgs(1),
		Example: `  caudal schema config --compatibility full-transitive
  caudal schema config orders-value --mode readonly`,
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) (err error) {
			method, body := http.MethodPatch, any(change)
			if change == (admin.SchemaSettingsChange{}) {
				method, body = http.MethodGet, nil
			}
			var settings admin.SchemaSettings
			if len(args) == 0 {
				err = c.callIn(ctx, "", method, "/schema-settings", body, &settings)
			} else {
				err = c.callOnSubject(ctx, method, args[0], "/settings", body, &settings)
			}
			if err != nil {
				return fmt.Errorf("schema settings: %w", err)
			}
			return r.show(cmd.OutOrStdout(), settings, schemaSettingsText(settings))
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&change.Compatibility, "compatibility", "", "`level`: none, backward, forward or full, the last three also with -transitive; or default")
	flags.StringVar(&change.Mode, "mode", "", "`mode`: readwrite, readonly, readonly-override, import or default")
	flags.StringVar(&change.Normalize, "normalize", "", "`whether` to store new schemas in their normal form: true, false or default")
	flags.BoolVar(&change.Force, "force", false, "enter the mode import although there are schemas")
	return cmd
}

func newSchemaRegisterCommand(r *remote) *cobra.Command {
	var file schemaFile
	cmd := &cobra.Command{
		Use: "register SUBJECT FILE", Aliases: []string{"create"}, Short: "Add a version to a subject, unless it has that schema", Args: takes("SUBJECT", "FILE"),
		Long: `Add a version to a subject, unless it has that schema. A topic's subjects are TOPIC-value
and TOPIC-key, and a group's are GROUP:NAME. The file - is standard input.`,
		Example: `  caudal schema register orders-value order.avsc
  caudal schema register orders-value order.proto --reference money.proto=money`,
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			var v admin.SchemaVersion
			if err := file.send(ctx, cmd, c, args, "/versions", &v); err != nil {
				return fmt.Errorf("register %s: %w", args[1], err)
			}
			return r.show(cmd.OutOrStdout(), v, fmt.Sprintf("The schema is version %d of subject %q, with id %d.\n", v.Version, v.Subject, v.ID))
		}),
	}
	file.addFlags(cmd)
	cmd.Flags().BoolVar(&file.Normalize, "normalize", false, "store its normal form")
	addParsed(cmd.Flags(), &file.ID, countUpTo(math.MaxInt32), "id", "", "in the mode import, its id's `number`")
	addParsed(cmd.Flags(), &file.Version, countUpTo(math.MaxInt32), "version", "", "in the mode import, its version's `number`")
	return cmd
}

func newSchemaCheckCommand(r *remote) *cobra.Command {
	var file schemaFile
	cmd := &cobra.Command{
		Use: "check SUBJECT FILE", Short: "Succeed only if a schema is compatible with a subject", Args: takes("SUBJECT", "FILE"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			var verdict admin.SchemaVerdict
			if err := file.send(ctx, cmd, c, args, "/check", &verdict); err != nil {
				return fmt.Errorf("check %s: %w", args[1], err)
			}
			if !verdict.Compatible {
				return errors.Join(r.show(cmd.OutOrStdout(), verdict, ""), errors.New(verdict.Reason))
			}
			return r.show(cmd.OutOrStdout(), verdict, fmt.Sprintf("The schema is compatible with subject %q.\n", args[0]))
		}),
	}
	file.addFlags(cmd)
	return cmd
}
