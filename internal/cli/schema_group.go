package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"caudal/internal/endpoint/admin"
)

const schemaGroupsPath = "/schema-groups"

func newSchemaGroupCommand(r *remote) *cobra.Command {
	return newParentCommand("group", "Manage the groups that Azure's schema registry SDKs use",
		newSchemaGroupCreateCommand(r), newSchemaGroupListCommand(r), newSchemaGroupDeleteCommand(r))
}

func newSchemaGroupCreateCommand(r *remote) *cobra.Command {
	var settings admin.SchemaGroupSettings
	cmd := &cobra.Command{
		Use: "create NAME", Aliases: []string{"update"}, Short: "Create a schema group, or change it", Args: takes("NAME"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			var g admin.SchemaGroup
			if err := c.callIn(ctx, "", http.MethodPut, schemaGroupsPath+"/"+url.PathEscape(args[0]), settings, &g); err != nil {
				return fmt.Errorf("create schema group %q: %w", args[0], err)
			}
			return r.show(cmd.OutOrStdout(), g, fmt.Sprintf("Schema group %q holds %s schemas, with compatibility %s.\n", g.Name, g.Type, g.Compatibility))
		}),
	}
	cmd.Flags().StringVar(&settings.Type, "type", "", "`type` of its schemas: avro (at first), json, protobuf or custom")
	cmd.Flags().StringVar(&settings.Compatibility, "compatibility", "", "`level`: none (at first), backward, forward or full, the last three also with -transitive")
	return cmd
}

func newSchemaGroupListCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List schema groups", Args: takes(),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, _ []string) error {
			var list admin.SchemaGroups
			if err := c.callIn(ctx, "", http.MethodGet, schemaGroupsPath, nil, &list); err != nil {
				return fmt.Errorf("list schema groups: %w", err)
			}
			rows := table{{"NAME", "TYPE", "COMPATIBILITY"}}
			for _, g := range list.Groups {
				rows.add(g.Name, g.Type, g.Compatibility)
			}
			return r.show(cmd.OutOrStdout(), list.Groups, rows.String())
		}),
	}
}

func newSchemaGroupDeleteCommand(r *remote) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Delete a schema group and its schemas, permanently", Args: takes("NAME"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			path := fmt.Sprintf("%s/%s?dry_run=%t", schemaGroupsPath, url.PathEscape(args[0]), dryRun)
			if err := c.callIn(ctx, "", http.MethodDelete, path, nil, nil); err != nil {
				return fmt.Errorf("delete schema group %q: %w", args[0], err)
			}
			return r.show(cmd.OutOrStdout(), deletedName{Name: args[0], DryRun: dryRun},
				fmt.Sprintf("%s schema group %q and its schemas.\n", tense(dryRun, "Deleted", "delete"), args[0]))
		}),
	}
	addDryRun(cmd, &dryRun)
	return cmd
}
