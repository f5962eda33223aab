package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
	"caudal/internal/textfile"
)

const maxSetUpBytes = 1 << 20

// In a declared set-up, what is left out is left alone. A list that is nil was left out.
type setUp struct {
	Namespaces []declaredNamespace `json:"namespaces"`
}

type declaredNamespace struct {
	origin
	Name string `json:"name"`
	admin.NamespaceChange
	Identity *bool          `json:"identity"`
	Hubs     []declaredHub  `json:"hubs"`
	Rules    []declaredRule `json:"rules"`
	Roles    []declaredRole `json:"roles"`
}

type declaredHub struct {
	origin
	Name       string            `json:"name"`
	Partitions *int32            `json:"partitions"`
	Retention  *string           `json:"retention"`
	Settings   map[string]string `json:"settings"`
	Groups     []declaredGroup   `json:"consumer_groups"`
	Rules      []declaredRule    `json:"rules"`
}

type declaredGroup struct {
	origin
	Name string `json:"name"`
	admin.ConsumerGroupChange
}

type declaredRule struct {
	origin
	Name   string   `json:"name"`
	Rights []string `json:"rights"`
}

type declaredRole struct {
	origin
	Assignee string `json:"assignee"`
	Kind     string `json:"kind"`
	Role     string `json:"role"`
	Hub      string `json:"hub"`
	Group    string `json:"consumer_group"`
	Storage  string `json:"storage"`
}

// readSetUp reads YAML documents or JSON, checks all that needs no server, and spells the values as a server stores them.
func readSetUp(r io.Reader) (namespaces []declaredNamespace, _ error) {
	data, err := textfile.ReadFrom(r, maxSetUpBytes)
	if err != nil {
		return nil, err
	}
	var reader yamlReader
	for decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(data))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, yamlFault(err)
		}
		var declared setUp
		if err := reader.read(document.Content[0], "the file", reflect.ValueOf(&declared).Elem()); err != nil {
			return nil, err
		}
		namespaces = append(namespaces, declared.Namespaces...)
	}
	if len(namespaces) == 0 {
		return nil, errors.New(`it declares nothing under "namespaces"`)
	}
	return namespaces, checkEach(namespaces, "namespace", (*declaredNamespace).check)
}

// checkEach also refuses two items of which check returns the same name.
func checkEach[T any, P interface {
	*T
	place() *origin
}](items []T, noun string, check func(P) (name string, err error)) error {
	lines := map[string]int{}
	for i := range items {
		at := P(&items[i]).place()
		name, err := check(&items[i])
		if _, placed := errors.AsType[lineError](err); placed {
			return err
		}
		if first := lines[name]; err == nil && first != 0 {
			err = fmt.Errorf("this %s is declared on line %d already", noun, first)
		}
		if err != nil {
			return at.fault("name", err)
		}
		lines[name] = at.line
	}
	return nil
}

func (n *declaredNamespace) check() (_ string, err error) {
	if n.Name, err = parseNamespace(n.Name); err != nil {
		return "", err
	}
	for i := range n.Hosts {
		n.Hosts[i] = cluster.PlainHost(n.Hosts[i])
	}
	return n.Name, cmp.Or(
		n.fault("sku", admin.NamespaceChange{SKU: n.SKU}.Apply(new(cluster.Namespace))),
		n.fault("allowed_ips", admin.NamespaceChange{AllowedIPs: n.AllowedIPs}.Apply(new(cluster.Namespace))),
		checkEach(n.Hubs, "hub", (*declaredHub).check),
		checkEach(n.Rules, "rule", (*declaredRule).check),
		checkEach(n.Roles, "role", (*declaredRole).check),
	)
}

func (h *declaredHub) check() (string, error) {
	if err := cluster.CheckTopicName(h.Name); err != nil {
		return "", err
	}
	if p := h.Partitions; p != nil && (*p < 1 || *p > cluster.MaxPartitionsPerTopic) {
		return "", h.fault("partitions", fmt.Errorf("partitions must be from 1 to %d", cluster.MaxPartitionsPerTopic))
	}
	given := topicSettings{configs: map[string]*string{}}
	for name, value := range h.Settings {
		given.configs[name] = &value
	}
	if h.Retention != nil {
		if err := given.setRetention(*h.Retention); err != nil {
			return "", h.fault("retention", fmt.Errorf("retention: %w", err))
		}
	}
	h.Settings = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given.configs)) {
		value, err := cluster.ParseSetting(name, *given.configs[name])
		if err != nil {
			return "", h.fault("settings", err)
		}
		h.Settings[name] = value
	}
	return strings.ToLower(h.Name), cmp.Or(checkEach(h.Groups, "consumer group", (*declaredGroup).check), checkEach(h.Rules, "rule", (*declaredRule).check))
}

func (g *declaredGroup) check() (string, error) {
	return strings.ToLower(g.Name), cluster.CheckConsumerGroupName(g.Name)
}

func (r *declaredRule) check() (string, error) {
	if r.Name == "" {
		return "", errors.New("a rule needs a name")
	}
	rights, err := cluster.ParseRights(r.Rights)
	if err == nil && rights == 0 {
		err = errors.New("a rule needs rights, such as [Send, Listen]")
	}
	if rights&cluster.Manage != 0 {
		rights |= cluster.Send | cluster.Listen
	}
	r.Rights = rights.Names()
	return r.Name, r.fault("rights", err)
}

func (r *declaredRole) check() (_ string, err error) {
	if (r.Assignee == "") == (r.Storage == "") {
		return "", errors.New("a role needs an assignee, or storage, which goes to the namespace's own identity")
	}
	r.Kind, r.Storage = strings.ToLower(r.Kind), strings.ToLower(r.Storage)
	if r.Role, err = cluster.ParseRole(r.Role); err != nil {
		return "", r.fault("role", err)
	}
	role := cluster.RoleAssignment{Assignee: cmp.Or(r.Assignee, "itself"), Kind: r.Kind, Role: r.Role, Topic: r.Hub, Group: r.Group, Storage: r.Storage}
	return r.String(), (&cluster.Namespace{Access: cluster.Access{Roles: []cluster.RoleAssignment{role}}}).CheckAlone()
}

func (r declaredRole) String() string {
	text := r.Role + " for " + cmp.Or(r.Assignee, "its own identity")
	if scope := strings.Trim(r.Hub+"/"+r.Group+"/"+r.Storage, "/"); scope != "" {
		text += " on " + scope
	}
	return text
}
