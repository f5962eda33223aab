package arm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"caudal/internal/cluster"
)

// Provider is the resources' provider, as their ids name it.
const Provider = "Microsoft.EventHub"

// Any, as a path's subscription or resource group, matches all of them and stores none.
const Any = "-"

// These are shown for a namespace that was given none.
const (
	noSubscription  = "00000000-0000-0000-0000-000000000000"
	noResourceGroup = "default"
	noLocation      = "local"
)

// NamespaceID is a namespace's resource id.
func NamespaceID(subscription, resourceGroup, name string) string {
	return "/subscriptions/" + cmp.Or(subscription, noSubscription) + "/resourceGroups/" + cmp.Or(resourceGroup, noResourceGroup) +
		"/providers/" + Provider + "/namespaces/" + name
}

// resource is the envelope of all but a list.
type resource[P any] struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	Type       string   `json:"type"`
	Location   string   `json:"location"`
	SystemData readOnly `json:"systemData,omitempty"`
	Properties P        `json:"properties"`
}

// readOnly is a property that a client may send back as it got it, and that is then ignored.
type readOnly = any

// wrap puts properties in their envelope. below is the path from the namespace: collections and names in turn.
func wrap[P any](n *cluster.Namespace, properties P, below ...string) resource[P] {
	r := resource[P]{
		ID: NamespaceID(n.Subscription, n.ResourceGroup, n.Name), Name: n.Name, Type: Provider + "/namespaces",
		Location: cmp.Or(n.Location, noLocation), Properties: properties,
	}
	for pair := range slices.Chunk(below, 2) {
		r.ID, r.Type, r.Name = r.ID+"/"+pair[0]+"/"+pair[1], r.Type+"/"+pair[0], pair[1]
	}
	return r
}

// page answers with the part of a list that $skip and $top ask for.
func page[T, R any](c *call, items []T, show func(T) R) (any, error) {
	bounds := map[string]int{"$skip": 0, "$top": len(items)}
	for name := range bounds {
		if text := c.URL.Query().Get(name); text != "" {
			n, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return nil, fmt.Errorf("%w: %s must be a whole number from 0", cluster.ErrInvalid, name)
			}
			bounds[name] = int(n)
		}
	}
	items = items[min(bounds["$skip"], len(items)):]
	shown := []R{}
	for _, item := range items[:min(bounds["$top"], len(items))] {
		shown = append(shown, show(item))
	}
	return map[string][]R{"value": shown}, nil
}

// only refuses a property unless it is missing or has the one value that describes Caudal.
func only[T string | bool](name string, given *T, is T, reason string) error {
	if given == nil || strings.EqualFold(fmt.Sprint(*given), fmt.Sprint(is)) {
		return nil
	}
	return fmt.Errorf("%w: %s can only be %v, since %s", cluster.ErrInvalid, name, is, reason)
}

// none refuses a list that is not empty.
func none(name string, given []any, reason string) error {
	if len(given) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s must be empty, since %s", cluster.ErrInvalid, name, reason)
}

// enum maps Azure's words for a property to what they stand for.
type enum[T comparable] map[string]T

// parse ignores letter case, as Azure does.
func (e enum[T]) parse(name, given string) (value T, err error) {
	for word, value := range e {
		if strings.EqualFold(word, given) {
			return value, nil
		}
	}
	return value, fmt.Errorf("%w: %s must be %s, not %.40q", cluster.ErrInvalid, name, strings.Join(slices.Sorted(maps.Keys(e)), " or "), given)
}

// parseGiven is parse for a property that may be missing.
func (e enum[T]) parseGiven(name string, given *string) (*T, error) {
	if given == nil {
		return nil, nil
	}
	value, err := e.parse(name, *given)
	return &value, err
}

// word returns nil if Azure has none.
func (e enum[T]) word(value T) *string {
	for word := range e {
		if e[word] == value {
			return &word
		}
	}
	return nil
}
