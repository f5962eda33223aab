package admin

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"caudal/internal/cluster"
)

func TestOpenAPIIsInStep(t *testing.T) {
	var document struct {
		Paths      map[string]map[string]any
		Components struct {
			Schemas map[string]struct {
				Required   []string
				Properties map[string]any
			}
		}
	}
	if err := json.Unmarshal(openAPI, &document); err != nil {
		t.Fatal(err)
	}
	same := func(what string, code, documented []string) {
		t.Helper()
		slices.Sort(code)
		slices.Sort(documented)
		if !slices.Equal(code, documented) {
			t.Errorf("%s:\n      code %q\ndocumented %q", what, code, documented)
		}
	}

	var served, documented []string
	for path, byMethod := range routes() {
		for method := range byMethod {
			served = append(served, method+" "+path)
		}
	}
	for path, item := range document.Paths {
		delete(item, "parameters")
		for method := range item {
			documented = append(documented, strings.ToUpper(method)+" "+path)
		}
	}
	same("routes", served, documented)

	var names []string
	for _, body := range []any{
		Node{}, Listener{}, Session{}, Topic{}, Partition{}, Rule{}, Key{}, ConsumerGroup{}, Failure{},
		Replication{}, Decommissioning{}, Rebalancing{}, cluster.Status{}, cluster.NodeStatus{}, cluster.TopicName{}, cluster.PartitionStatus{},
		cluster.Recovery{}, cluster.Recovered{}, cluster.RecoveredPartition{},
	} {
		kind := reflect.TypeOf(body)
		var fields, required []string
		for _, field := range reflect.VisibleFields(kind) {
			if field.Anonymous {
				continue
			}
			name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
			if fields = append(fields, name); !optional {
				required = append(required, name)
			}
		}
		schema := document.Components.Schemas[kind.Name()]
		same("fields of "+kind.Name(), fields, slices.Collect(maps.Keys(schema.Properties)))
		same("required fields of "+kind.Name(), required, schema.Required)
		names = append(names, kind.Name())
	}
	same("schemas", names, slices.Collect(maps.Keys(document.Components.Schemas)))
}

// Routes lists each route's method and path for the tests outside the package.
func Routes() (all [][2]string) {
	for path, byMethod := range routes() {
		for method := range byMethod {
			all = append(all, [2]string{method, path})
		}
	}
	return all
}
