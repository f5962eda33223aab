package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

// planner compares a declared set-up with a server's, and changes nothing.
type planner struct {
	*client
	ctx              context.Context
	prune            bool
	steps, deletions []step
}

// scope is a namespace or one of its hubs.
type scope struct {
	*origin
	namespace, hub string
	isNew          bool
	planned        *cluster.Namespace // as it is going to be
}

func (s scope) path() string { return adminPath(s.namespace, s.hub) }

func (s scope) name(child string) string {
	return strings.Join(slices.DeleteFunc([]string{s.namespace, s.hub, child}, func(part string) bool { return part == "" }), "/")
}

// read leaves into empty for a scope that does not exist yet.
func (p *planner) read(s scope, below string, into any) error {
	if s.isNew {
		return nil
	}
	ctx, cancel := context.WithTimeout(p.ctx, p.timeout)
	defer cancel()
	return s.fault("", p.get(ctx, s.path()+below, into))
}

func (p *planner) calling(method, path string, body any) func(context.Context) error {
	return func(ctx context.Context) error { return p.call(ctx, method, path, body, nil) }
}

// add plans a creation or, if there are changes, an update.
func (p *planner) add(isNew bool, s step) {
	s.Action = "update"
	if isNew {
		s.Action = "create"
		for i := range s.Changes {
			s.Changes[i].From = nil
		}
	}
	if isNew || len(s.Changes) > 0 {
		p.steps = append(p.steps, s)
	}
}

// pruneFrom plans a deletion of what a list lacks.
func (p *planner) pruneFrom(s scope, list, kind, name, below string) {
	if p.prune {
		p.deletions = append(p.deletions, step{"delete", kind, name, nil, s.lines[list], p.calling(http.MethodDelete, s.path()+below, nil)})
	}
}

func differences[T any](was, want map[string]T) (changes []change) {
	for _, field := range slices.Sorted(maps.Keys(want)) {
		if !reflect.DeepEqual(was[field], want[field]) {
			changes = append(changes, change{field, was[field], want[field]})
		}
	}
	return changes
}

func (p *planner) planNamespace(d declaredNamespace) error {
	s := scope{origin: &d.origin, namespace: d.Name, planned: new(cluster.Namespace)}
	var was admin.Namespace
	if err := p.read(s, "", &was); isNotFound(err) {
		s.isNew, was = true, admin.ShowNamespace(new(cluster.Namespace))
	} else if err != nil {
		return err
	}
	// Auto-inflate owns the capacity, so a declared one must not undo its work each time.
	if d.Capacity != nil && was.AutoInflate && *cmp.Or(d.AutoInflate, new(true)) && was.Capacity <= *cmp.Or(d.MaximumUnits, &was.MaximumUnits) &&
		(was.Capacity > *d.Capacity || was.AutoDeflate) {
		d.Capacity = nil
	}
	changes, err := namespaceChanges(was, d.NamespaceChange, s.planned)
	if err != nil {
		return d.fault("", err)
	}
	do := p.calling(http.MethodPatch, s.path(), d.NamespaceChange)
	if s.isNew {
		do = p.calling(http.MethodPost, "/namespaces", admin.NewNamespace{Name: d.Name, NamespaceChange: d.NamespaceChange})
	}
	p.add(s.isNew, step{Kind: "namespace", Name: d.Name, Changes: changes, line: d.line, do: do})

	switch has := was.Principal != ""; {
	case d.Identity == nil || *d.Identity == has:
	case has:
		p.deletions = append(p.deletions, step{"delete", "identity", d.Name, nil, d.lines["identity"], p.calling(http.MethodDelete, s.path()+"/identity", nil)})
	default:
		p.add(true, step{Kind: "identity", Name: d.Name, line: d.lines["identity"], do: p.calling(http.MethodPut, s.path()+"/identity", nil)})
	}
	// Capture needs its role before it is enabled, and any other role needs its hub.
	onStorage, others, err := p.planRoles(s, d, was.Principal)
	if err != nil {
		return err
	}
	p.steps = append(p.steps, onStorage...)
	err = cmp.Or(p.planRules(s, d.Rules), p.planHubs(s, d.Hubs))
	p.steps = append(p.steps, others...)
	return err
}

// namespaceChanges works out what the server would make of a change, and leaves that in n.
func namespaceChanges(was admin.Namespace, declared admin.NamespaceChange, n *cluster.Namespace) ([]change, error) {
	var present admin.NamespaceChange
	var before, after map[string]any
	err := errors.Join(
		convert(was, &present), present.Apply(n), convert(admin.ShowNamespace(n), &before),
		declared.Apply(n), convert(admin.ShowNamespace(n), &after),
	)
	return differences(before, after), cmp.Or(err, n.CheckAlone())
}

func (p *planner) planRules(s scope, declared []declaredRule) error {
	if declared == nil {
		return nil
	}
	var listed admin.Rules
	if err := p.read(s, "/rules", &listed); err != nil {
		return err
	}
	was := map[string][]string{}
	for _, rule := range listed.Rules {
		was[rule.Name] = rule.Rights
	}
	for _, d := range declared {
		var changes []change
		if !slices.Equal(was[d.Name], d.Rights) {
			changes = []change{{"rights", was[d.Name], d.Rights}}
		}
		do := p.calling(http.MethodPut, s.path()+"/rules/"+url.PathEscape(d.Name), admin.RuleRights{Rights: d.Rights})
		p.add(was[d.Name] == nil, step{Kind: "rule", Name: s.name(d.Name), Changes: changes, line: d.line, do: do})
		delete(was, d.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if name != cluster.RootRule || s.hub != "" {
			p.pruneFrom(s, "rules", "rule", s.name(name), "/rules/"+url.PathEscape(name))
		}
	}
	return nil
}

// planRoles returns the creations, and plans the deletions.
func (p *planner) planRoles(s scope, n declaredNamespace, principal string) (onStorage, others []step, _ error) {
	if n.Roles == nil {
		return nil, nil, nil
	}
	kept := map[string]bool{}
	for _, d := range n.Roles {
		if d.Storage != "" && !*cmp.Or(n.Identity, new(principal != "")) {
			return nil, nil, d.fault("storage", errors.New(`a role on storage needs "identity: true" on its namespace`))
		}
		// Only the server knows its issuers, by which it reads an assignee.
		var held admin.RoleAssignments
		if err := p.read(s, rolesPath+"?assignee="+url.QueryEscape(d.Assignee), &held); err != nil {
			return nil, nil, err
		}
		at := slices.IndexFunc(held.Assignments, func(r cluster.RoleAssignment) bool {
			return r.Role == d.Role && r.Kind == d.Kind && r.Storage == d.Storage && strings.EqualFold(r.Topic, d.Hub) && strings.EqualFold(r.Group, d.Group)
		})
		creation := step{"create", "role", s.namespace + ": " + d.String(), nil, d.line, func(ctx context.Context) error { return p.assign(ctx, s, d) }}
		switch {
		case at >= 0:
			kept[held.Assignments[at].ID] = true
		case d.Storage != "":
			onStorage = append(onStorage, creation)
		default:
			others = append(others, creation)
		}
	}
	var all admin.RoleAssignments
	err := p.read(s, rolesPath, &all)
	for _, r := range all.Assignments {
		// Its own roles go with an identity.
		if leaves := r.Assignee == principal && !*cmp.Or(n.Identity, new(true)); !kept[r.ID] && !leaves {
			unlisted := declaredRole{Role: r.Role, Hub: r.Topic, Group: r.Group, Storage: r.Storage}
			if r.Assignee != principal {
				unlisted.Assignee = r.Assignee
			}
			p.pruneFrom(s, "roles", "role", s.namespace+": "+unlisted.String(), rolesPath+"/"+r.ID)
		}
	}
	return onStorage, others, err
}

func (p *planner) assign(ctx context.Context, s scope, d declaredRole) error {
	if d.Storage != "" { // The identity may be newer than the plan.
		var n admin.Namespace
		if err := p.get(ctx, s.path(), &n); err != nil {
			return err
		}
		d.Assignee = n.Principal
	}
	role := admin.NewRoleAssignment{Assignee: d.Assignee, Kind: d.Kind, Role: d.Role, Topic: d.Hub, Group: d.Group, Storage: d.Storage}
	return p.call(ctx, http.MethodPost, s.path()+rolesPath, role, nil)
}
