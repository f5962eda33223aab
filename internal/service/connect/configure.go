package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/replica/transport"
	"caudal/internal/service/connect/api"
	"caudal/internal/service/connect/plugin"
)

// Create adds a connector, which starts in that state or, with "", runs.
func (c Connectors) Create(ctx context.Context, name string, config api.Config, initial api.State) (api.Info, error) {
	initial = api.State(strings.ToUpper(string(cmp.Or(initial, api.Running))))
	info, _, err := c.configure(ctx, strings.TrimSpace(name), initial, func(former *definition) (api.Config, error) {
		if targetChanges[initial] == "" {
			return nil, refuse(cluster.ErrInvalid, "The initial state is RUNNING, PAUSED or STOPPED, not %.40q", initial)
		}
		if former != nil {
			return nil, refuse(cluster.ErrExists, "Connector %s already exists", former.Name)
		}
		return config, nil
	})
	return info, err
}

// Put sets a connector's whole configuration, and creates it if need be.
func (c Connectors) Put(ctx context.Context, name string, config api.Config) (_ api.Info, created bool, _ error) {
	return c.configure(ctx, name, api.Running, func(*definition) (api.Config, error) { return config, nil })
}

// Patch changes some settings. An empty value removes one.
func (c Connectors) Patch(ctx context.Context, name string, patch api.Config) (api.Info, error) {
	info, _, err := c.configure(ctx, name, api.Running, func(former *definition) (api.Config, error) {
		if former == nil {
			return nil, refuse(cluster.ErrMissing, "Connector %.200s not found", name)
		}
		// The secrets go in masked, so that they are kept only as they would be by Put.
		config := c.service.class(former.Class).masked(former.Config)
		maps.Copy(config, patch)
		return config, nil
	})
	return info, err
}

// configure gives the connector the session's rights, in place of those that it had.
func (c Connectors) configure(ctx context.Context, name string, initial api.State, wanted func(former *definition) (api.Config, error)) (_ api.Info, created bool, _ error) {
	if err := c.MayChange(); err != nil {
		return api.Info{}, false, err
	}
	var former *definition
	e, err := c.service.store.change(ctx, func(e *edit) error {
		former = e.definitions[c.ref(name)]
		config, err := wanted(former)
		if err != nil {
			return err
		}
		if named := config[nameSetting]; named != "" && strings.TrimSpace(named) != name || name != strings.TrimSpace(name) {
			return refuse(cluster.ErrInvalid, "Connector name configuration (%.200s) doesn't match connector name in the URL (%.200s)", named, name)
		}
		d, found, err := c.draft(ctx, name, config, former)
		if err != nil {
			return err
		} else if len(found) > 0 {
			return found
		}
		if d.Target, d.Generation = initial, e.mark(); former != nil {
			d.Target = former.Target
		}
		if e.revision == 0 { // A node of an earlier release would leave its tasks undone.
			if err := c.service.wakeOthers(ctx); err != nil {
				return err
			}
		}
		// Tools send the same configuration again and again, and that must not interrupt a task.
		if former != nil && maps.Equal(former.Config, d.Config) && former.Grant.Equal(d.Grant) {
			return nil
		}
		e.define(d, true)
		return e.checkRoom(d.Owner)
	})
	if err != nil {
		return api.Info{}, false, err
	}
	d := e.definitions[c.ref(name)]
	if len(e.changes) > 0 {
		c.service.tell()
		c.audit(former, d)
	}
	return c.service.describe(e.catalog, d).Info, former == nil, nil
}

// audit names the settings, and shows no value: a user may have put a secret where none is expected.
func (c Connectors) audit(former, d *definition) {
	what, before := "connector created", api.Config{}
	if former != nil {
		what, before = "connector changed", former.Config
	}
	changed := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(d.Config)))
	changed = slices.DeleteFunc(changed, func(key string) bool { return before[key] == d.Config[key] })
	slices.Sort(changed)
	c.session.Audit(what, "connector", d.Name, "class", d.Class, "acts_as", cmp.Or(d.Grant.Subject, asNamespace), "settings", slices.Compact(changed))
}

func (e *edit) checkRoom(owner cluster.ID) error {
	connectors, tasks, all := 0, 0, 0
	for _, d := range e.definitions {
		if all += d.Tasks; d.Owner == owner {
			connectors, tasks = connectors+1, tasks+d.Tasks
		}
	}
	switch {
	case connectors > MaxConnectors:
		return refuse(cluster.ErrLimit, "A namespace may have %d connectors", MaxConnectors)
	case tasks > MaxNamespaceTasks:
		return refuse(cluster.ErrLimit, "A namespace's connectors may have %d tasks, and these would have %d", MaxNamespaceTasks, tasks)
	case all > MaxClusterTasks:
		return refuse(cluster.ErrLimit, "A cluster's connectors may have %d tasks", MaxClusterTasks)
	}
	return nil
}

// draft makes a definition without a target or a generation, or finds what is wrong with the settings.
func (c Connectors) draft(ctx context.Context, name string, given api.Config, former *definition) (d definition, _ problems, err error) {
	if err := checkSize(given); err != nil {
		return d, nil, err
	}
	class, err := c.service.namedClass(given[classSetting])
	if err == nil && (class.Files || former != nil && former.Pin != 0) {
		err = c.mayUseFiles()
	}
	if err != nil {
		return d, nil, err
	}
	d = definition{ref: c.ref(name), Class: class.Class, Kind: class.kind, Config: maps.Clone(given), Grant: c.session.Grant()}
	d.Config[nameSetting] = name
	maps.DeleteFunc(d.Config, func(_, value string) bool { return value == "" })
	if class.Files && strings.TrimSpace(d.Config[nodeSetting]) == "" {
		if d.Config[nodeSetting] = fmt.Sprint(c.service.cluster.Self()); former != nil && former.Pin != 0 {
			d.Config[nodeSetting] = former.Config[nodeSetting]
		}
	}
	found := class.unmask(d.Config, former, c.session)
	config, unparsed := class.parse(d.Config)
	if d.Tasks, d.Pin = class.tasks(config), int32(config.Int(nodeSetting)); len(unparsed) > 0 {
		d.Pin = 0 // Any node finds those.
	}
	checked, err := c.service.checkOn(ctx, d.Pin, checkRequest{c.session.Namespace(), d.Class, d.Config})
	if err != nil {
		return d, nil, err
	}
	maps.Copy(checked, found)
	if len(checked) > 0 {
		return d, checked, nil
	}
	if config[runAsSetting] == asNamespace {
		d.Grant = access.Grant{Kind: access.NamespaceGrant}
	}
	return d, checked, c.checkUse(ctx, &d, config, checked)
}

// checkUse refuses at once what the tasks would fail for.
func (c Connectors) checkUse(ctx context.Context, d *definition, config plugin.Config, found problems) error {
	n := c.service.namespace(d.Owner)
	if n == nil {
		return cluster.ErrUnknownNamespace
	}
	acting := c.service.broker.Granted(n, d.Grant)
	if d.Grant.Kind == access.NamespaceGrant {
		// Whoever may assign roles could have the identity's anyway.
		if err := c.session.Authorize(access.ManageRules, ""); err != nil {
			return fmt.Errorf("%s=%s is for those who may assign roles: %w", runAsSetting, asNamespace, err)
		}
		if n.Access.Principal == "" {
			found.note(runAsSetting, "the namespace has no identity")
			return nil
		}
	}
	for _, topic := range config.List(topicsSetting) {
		if err := acting.Authorize(access.Consume, topic); err != nil {
			return fmt.Errorf("the connector could not read the topic %s: %w", topic, err)
		}
	}
	if wanted := newTopic("connect-check", config); d.Kind == api.Source && len(wanted.Settings) > 0 {
		_, err := c.service.cluster.CreateTopic(ctx, cluster.NewTopic{Namespace: n.Name, Name: wanted.Name, Partitions: 1, Settings: cluster.SetAll(wanted.Settings)}, true)
		if errors.Is(err, cluster.ErrInvalidConfig) {
			found.note(creationPrefix+"*", "%s", err)
		}
	}
	return nil
}

func (s *Service) namedClass(name string) (*class, error) {
	if name = strings.TrimSpace(name); name == "" {
		return nil, refuse(cluster.ErrInvalid, "Connector config contains no connector type; set %s", classSetting)
	}
	if c := s.class(name); c != nil {
		return c, nil
	}
	var names []string
	for _, c := range s.classes {
		names = append(names, c.Class)
	}
	return nil, refuse(cluster.ErrInvalid, "Failed to find any class that implements Connector and which name matches %.200s, available connectors are: %s", name, strings.Join(names, ", "))
}

type checkRequest struct {
	Namespace string     `json:"namespace"`
	Class     string     `json:"class"`
	Config    api.Config `json:"config"`
}

// checkOn asks the node that has the files, or with 0 this one, since each has its own allowed folders.
func (s *Service) checkOn(ctx context.Context, node int32, q checkRequest) (problems, error) {
	if node == 0 || node == s.cluster.Self() {
		return s.checkHere(q)
	}
	if _, isMember := s.cluster.View().Member(node); !isMember {
		return problems{nodeSetting: {fmt.Sprintf("the cluster has no node %d", node)}}, nil
	}
	found, err := transport.Call[checkRequest, problems](ctx, s.cluster.Network(), node, checkCall, q)
	if err != nil {
		return nil, fmt.Errorf("%w: node %d, which has the files, must check the settings: %s", transport.ErrNoAnswer, node, err.Error())
	}
	return found, nil
}

func (s *Service) checkHere(q checkRequest) (problems, error) {
	c, err := s.namedClass(q.Class)
	if err != nil {
		return nil, err
	}
	_, _, found := s.prepare(c, q.Namespace, q.Config)
	return found, nil
}
