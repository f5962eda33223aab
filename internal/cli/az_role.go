package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
	"caudal/internal/endpoint/arm"
)

const rolesPath = "/role-assignments"

// roleFlags describe the assignments that a command is on.
type roleFlags struct {
	admin.NewRoleAssignment
	namespace      string     // that the scope names
	place, named   resourceID // the subscription and resource group of the scope, and of the flags
	scoped         bool
	inherited, all bool
	ids            []string
}

func newRoleAssignmentCommand(r *remote) *cobra.Command {
	command := func(use, short string, do func(*roleFlags, context.Context, *client) (any, error)) (*cobra.Command, *roleFlags) {
		f := &roleFlags{named: resourceID{}}
		cmd := newAzCommand(r, use, short, func(ctx context.Context, c *client) (any, error) { return do(f, ctx, c) })
		addAzFlag(cmd, "assignee assignee-object-id", oneWord, "a token's subject or group, as `ID` or ISSUER:ID", func(text string) error {
			if f.Assignee = strings.TrimSpace(text); f.Assignee == "" {
				return errors.New("it is empty")
			}
			return nil
		})
		addAzFlag(cmd, "role", oneWord, "the `name` of a role: "+strings.Join(cluster.RoleNames(), ", "), func(text string) (err error) {
			f.Role, err = cluster.ParseRole(text)
			return err
		})
		addAzFlag(cmd, "scope", oneWord, "the resource `id` of a namespace, event hub, consumer group or storage account", f.setScope)
		f.named.addPlace(cmd)
		return cmd, f
	}
	create, creating := command("create", "Give a role, unless the assignee has it", (*roleFlags).create)
	addAzFlag(create, "name n", oneWord, "the assignment's `UUID`; by default a new one", func(text string) error { creating.ID = text; return nil })
	addAzFlag(create, "assignee-principal-type", oneWord, "the `type`: User, ServicePrincipal or Group; by default any", func(text string) (err error) {
		creating.Kind, err = oneOf(map[string]string{"user": cluster.SubjectKind, "serviceprincipal": cluster.SubjectKind, "group": cluster.GroupKind})(text)
		return err
	})
	list, listing := command("list", "List role assignments", (*roleFlags).list)
	list.Flags().BoolVar(&listing.inherited, "include-inherited", false, "with --scope, also those on what holds it")
	list.Flags().BoolVar(&listing.all, "all", false, "those of every scope, as without --scope")
	remove, removing := command("delete", "Take roles away", (*roleFlags).delete)
	addAzFlag(remove, "ids", manyWords, "the assignments' resource `ids`", func(text string) error {
		id, last, err := parseResourceID(text)
		if err == nil && last != "roleassignments" {
			err = errors.New("it is not the id of a role assignment")
		}
		removing.ids = append(removing.ids, id[last])
		return err
	})
	remove.Flags().BoolP("yes", "y", false, "ask nothing, as always")
	return newParentCommand("assignment", "Manage role assignments", create, list, remove)
}

func (f *roleFlags) setScope(text string) error {
	id, last, err := parseResourceID(text)
	switch {
	case err != nil:
		return err
	case last == "storageaccounts":
		f.Storage = strings.ToLower(id[last])
	case id[inNamespaces] == "" || !strings.EqualFold(id["providers"], arm.Provider) || !slices.Contains([]string{inNamespaces, inHubs, "consumergroups"}, last):
		return errors.New("a scope is a namespace, an event hub, a consumer group or a storage account")
	default:
		f.place = id
	}
	f.scoped, f.namespace, f.Topic, f.Group = true, strings.ToLower(id[inNamespaces]), id[inHubs], id["consumergroups"]
	return nil
}

// namespaces returns the one that the flags name or, failing that, all that the client can see.
func (f *roleFlags) namespaces(ctx context.Context, c *client) (_ []admin.Namespace, err error) {
	name := cmp.Or(f.namespace, c.namespace)
	if name == "" && c.server.operator != nil {
		var all admin.Namespaces
		err := c.get(ctx, "/namespaces", &all)
		return slices.DeleteFunc(all.Namespaces, f.misses), err
	}
	if name == "" {
		if name, err = c.ownNamespace(ctx); err != nil {
			return nil, err
		}
	}
	var one admin.Namespace
	if err = c.get(ctx, adminPath(name, ""), &one); err == nil && f.misses(one) {
		err = fmt.Errorf("the namespace %q is in another subscription or resource group", name)
	}
	return []admin.Namespace{one}, err
}

func (f *roleFlags) misses(n admin.Namespace) bool {
	return slices.ContainsFunc([]resourceID{f.place, f.named}, func(id resourceID) bool {
		return !arm.Within(n.Subscription, cmp.Or(id[inSubscriptions], arm.Any)) || !arm.Within(n.ResourceGroup, cmp.Or(id[inGroups], arm.Any))
	})
}

func (f *roleFlags) create(ctx context.Context, c *client) (any, error) {
	if f.Assignee == "" || f.Role == "" || !f.scoped && c.namespace == "" {
		return nil, azMisuse("give --assignee, --role and --scope")
	}
	namespaces, err := f.namespaces(ctx, c)
	if err != nil {
		return nil, err
	}
	if f.Storage != "" {
		namespaces = slices.DeleteFunc(namespaces, func(n admin.Namespace) bool { return n.Principal != f.Assignee })
	}
	if len(namespaces) == 0 {
		return nil, errors.New("on a storage account, the assignee is a namespace's principalId; see 'caudal namespace identity assign'")
	}
	var role cluster.RoleAssignment
	err = c.call(ctx, http.MethodPost, adminPath(namespaces[0].Name, "")+rolesPath, f.NewRoleAssignment, &role)
	return showRole(namespaces[0], role), err
}

// rolesOf returns all of a namespace's assignments if assignee is empty.
func (c *client) rolesOf(ctx context.Context, namespace, assignee string) ([]cluster.RoleAssignment, error) {
	var answer admin.RoleAssignments
	err := c.get(ctx, adminPath(namespace, "")+rolesPath+"?assignee="+url.QueryEscape(assignee), &answer)
	return answer.Assignments, err
}

func (f *roleFlags) matches(r cluster.RoleAssignment) bool {
	covers := func(has, asked string) bool { return strings.EqualFold(has, asked) || f.inherited && has == "" }
	return (f.Role == "" || f.Role == r.Role) &&
		(f.ids == nil || slices.Contains(f.ids, r.ID)) &&
		(!f.scoped || f.all || r.Storage == f.Storage && covers(r.Topic, f.Topic) && covers(r.Group, f.Group))
}

func (f *roleFlags) find(ctx context.Context, c *client) ([]shownRole, error) {
	namespaces, err := f.namespaces(ctx, c)
	if err != nil {
		return nil, err
	}
	found := []shownRole{}
	for _, n := range namespaces {
		roles, err := c.rolesOf(ctx, n.Name, f.Assignee)
		if err != nil {
			return nil, err
		}
		for _, role := range roles {
			if f.matches(role) {
				found = append(found, showRole(n, role))
			}
		}
	}
	return found, nil
}

func (f *roleFlags) list(ctx context.Context, c *client) (any, error) { return f.find(ctx, c) }

func (f *roleFlags) delete(ctx context.Context, c *client) (any, error) {
	// As when it is created, a role without a scope is on the namespace.
	if f.scoped = f.scoped || c.namespace != "" && f.ids == nil; !f.scoped && f.ids == nil {
		return nil, azMisuse("give --scope or --ids")
	}
	found, err := f.find(ctx, c)
	if err == nil && len(found) == 0 {
		err = errors.New("no role assignment matches")
	}
	for i := 0; i < len(found) && err == nil; i++ {
		err = c.call(ctx, http.MethodDelete, adminPath(found[i].namespace, "")+rolesPath+"/"+url.PathEscape(found[i].Name), nil, nil)
	}
	return nil, err
}

// shownRole has az's fields, and the issuer.
type shownRole struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	Type          string `json:"type"`
	PrincipalID   string `json:"principalId"`
	PrincipalName string `json:"principalName"`
	PrincipalType string `json:"principalType,omitempty"`
	Issuer        string `json:"issuer,omitempty"`
	Role          string `json:"roleDefinitionName"`
	Scope         string `json:"scope"`

	namespace string
}

func showRole(n admin.Namespace, r cluster.RoleAssignment) shownRole {
	const roleType = "Microsoft.Authorization/roleAssignments"
	scope := arm.NamespaceID(n.Subscription, n.ResourceGroup, n.Name)
	if r.Storage != "" {
		group, _, _ := strings.Cut(scope, "/providers/")
		scope = group + "/providers/Microsoft.Storage/storageAccounts/" + r.Storage
	}
	if r.Topic != "" {
		scope += "/eventhubs/" + r.Topic
	}
	if r.Group != "" {
		scope += "/consumergroups/" + r.Group
	}
	return shownRole{
		ID: fmt.Sprintf("%s/providers/%s/%s", scope, roleType, r.ID), Name: r.ID, Type: roleType,
		PrincipalID: r.Assignee, PrincipalName: r.Assignee, Issuer: r.Issuer, Role: r.Role, Scope: scope, namespace: n.Name,
		PrincipalType: map[string]string{cluster.SubjectKind: "ServicePrincipal", cluster.GroupKind: "Group"}[r.Kind],
	}
}
