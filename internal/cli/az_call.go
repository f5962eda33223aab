package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"caudal/internal/endpoint/arm"
)

// azCall is one run of a command, on one resource.
type azCall struct {
	*client
	ctx  context.Context
	cmd  *cobra.Command
	kind azKind
	id   resourceID
	body azBody
	tags map[string]string // that --set adds to those which it has
}

// complete checks that the id has its parts, and fills in the namespace.
func (a *azCall) complete(v azVerb) (err error) {
	switch {
	case !v.unnamed && !v.anyNamespace && a.id[a.kind.key()] == "":
		return azMisuse("missing --name")
	case a.kind.inHub && a.id[inHubs] == "":
		return azMisuse("missing --eventhub-name")
	}
	if a.id[inNamespaces] = cmp.Or(a.id[inNamespaces], a.namespace); a.id[inNamespaces] != "" {
		return nil
	}
	// The operator's stand-in, default, is in every resource group, so a command for another would strike it.
	if onAll := v.unnamed && a.kind.key() == inNamespaces; !onAll && a.server.operator != nil && a.id[inGroups]+a.id[inSubscriptions] != "" {
		return azMisuse("missing --namespace-name, which --resource-group and --subscription need")
	}
	a.id[inNamespaces], err = a.ownNamespace(a.ctx)
	if err == nil && a.server.operator != nil && a.kind.key() == inHubs && (v.use == "show" || v.use == "update") {
		return a.findHub()
	}
	return err
}

func (a *azCall) part(collection string) string {
	return url.PathEscape(cmp.Or(a.id[collection], arm.Any))
}

func (a *azCall) collectionPath() string {
	path := arm.NamespaceID(a.part(inSubscriptions), a.part(inGroups), "")
	if a.kind.key() == inNamespaces {
		return strings.TrimSuffix(path, "/")
	}
	if path += a.part(inNamespaces); a.kind.inHub {
		path += "/eventhubs/" + a.part(inHubs)
	}
	return path + "/" + a.kind.collection
}

func (a *azCall) path() string { return a.collectionPath() + "/" + a.part(a.kind.key()) }

// explain says which namespace a failure is in, since that may not be the one that was meant.
func (a *azCall) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("namespace %q: %w", a.id[inNamespaces], err)
}

// send returns a resource in az's shape.
func (a *azCall) send(method, path string, body any) (map[string]any, error) {
	var resource map[string]any
	if err := a.request(a.ctx, method, path, body, &resource); err != nil {
		return nil, a.explain(err)
	}
	flatten(resource)
	return resource, nil
}

// flatten lifts each "properties" into the object that holds it, and names the resource group.
func flatten(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			flatten(item)
		}
	case map[string]any:
		if properties, ok := value["properties"].(map[string]any); ok {
			delete(value, "properties")
			maps.Copy(value, properties)
			if id, _, err := parseResourceID(fmt.Sprint(value["id"])); err == nil {
				value["resourceGroup"] = id[inGroups]
			}
		}
		for _, inner := range value {
			flatten(inner)
		}
	}
}

func (a *azCall) show() (any, error) { return a.send(http.MethodGet, a.path(), nil) }

func (a *azCall) create() (any, error) { return a.send(http.MethodPut, a.path(), a.body) }

// update is create for what exists, since a PUT leaves alone what it does not name.
func (a *azCall) update() (any, error) {
	shown, err := a.send(http.MethodGet, a.path(), nil)
	if err != nil || len(a.body)+len(a.tags) == 0 {
		return shown, err
	}
	body := maps.Clone(a.body)
	if len(a.tags) > 0 {
		tags, given := body["tags"].(map[string]string)
		if !given {
			if err := convert(shown["tags"], &tags); err != nil {
				return nil, err
			}
		}
		maps.Copy(tags, a.tags)
		body["tags"] = tags
	}
	return a.send(http.MethodPut, a.path(), body)
}

func (a *azCall) delete() (any, error) {
	return nil, a.explain(a.request(a.ctx, http.MethodDelete, a.path(), nil, nil))
}

func (a *azCall) list() (any, error) {
	query := url.Values{}
	for name, value := range a.body {
		query.Set(name, fmt.Sprint(value))
	}
	list, err := a.send(http.MethodGet, a.collectionPath()+"?"+query.Encode(), nil)
	return list["value"], err
}
