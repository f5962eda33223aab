package admin

import (
	"cmp"
	"encoding"
	"encoding/json"
	"path"
	"reflect"
	"strings"
	"time"
)

// schemaSet turns Go types into the JSON Schemas of their encodings. A field is required unless
// it is omitted when empty. Its tags doc and enum give its description and its values,
// and null:"never" says that a pointer only tells a missing field from a zero.
type schemaSet struct {
	named object
	names map[reflect.Type]string
}

func newSchemaSet() *schemaSet { return &schemaSet{object{}, map[reflect.Type]string{}} }

func (s *schemaSet) content(body any) object {
	return object{"application/json": object{"schema": s.of(reflect.TypeOf(body))}}
}

func (s *schemaSet) of(t reflect.Type) object {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return s.of(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case kind == reflect.Interface, t.Implements(reflect.TypeFor[json.Marshaler]()):
		return object{}
	case kind == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return object{"type": "string"}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Float32, kind == reflect.Float64:
		return object{"type": "number"}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return object{"type": "string", "contentEncoding": "base64"}
	case kind == reflect.Slice, kind == reflect.Array:
		return object{"type": "array", "items": s.of(t.Elem())}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case kind != reflect.Struct:
		return object{"type": "integer", "format": "int64"}
	case t.Name() == "":
		return s.fields(t)
	}
	return object{"$ref": "#/components/schemas/" + s.name(t)}
}

// name adds a struct to the set.
func (s *schemaSet) name(t reflect.Type) string {
	if name, known := s.names[t]; known {
		return name
	}
	name, from := capitalized(strings.Join(pathWord.FindAllString(t.Name(), -1), "")), path.Base(t.PkgPath())
	if s.named[name] != nil || from != "admin" && from != "cluster" {
		name = capitalized(from) + name
	}
	s.names[t], s.named[name] = name, object{} // first, since a type may hold itself
	s.named[name] = s.fields(t)
	return name
}

func (s *schemaSet) fields(t reflect.Type) object {
	properties := object{}
	var required []string
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || !field.IsExported() || name == "-" {
			continue
		}
		name = cmp.Or(name, field.Name)
		property, tag := s.of(field.Type), cmp.Or(storedFields[t.Name()+"."+name], field.Tag)
		if values := tag.Get("enum"); values != "" {
			value, isList := property["items"].(object)
			if !isList {
				value = property
			}
			value["enum"] = strings.Split(values, ",")
		}
		if doc := tag.Get("doc"); doc != "" {
			property["description"] = doc
		}
		if properties[name] = property; strings.Contains(options, "omit") {
			continue
		}
		required = append(required, name)
		if kind, plain := property["type"]; plain && field.Type.Kind() == reflect.Pointer && tag.Get("null") != "never" {
			property["type"] = []any{kind, "null"}
		}
	}
	schema := object{"type": "object", "properties": properties}
	if required != nil {
		schema["required"] = required
	}
	return schema
}

// storedFields has the tags of package cluster's types, which know nothing of this API.
var storedFields = map[string]reflect.StructTag{
	"Status.controller":             `doc:"The node that leads the metadata, or -1."`,
	"Status.partitions":             `doc:"The internal ones too."`,
	"Status.under_replicated":       `doc:"Fewer copies are in sync than the topic asks for."`,
	"Status.catching_up":            `doc:"A copy on a node that is up is not in sync."`,
	"Status.queued":                 `doc:"Moves that have not begun."`,
	"Status.not_preferred":          `doc:"Led by another copy than the preferred one."`,
	"Status.copy_bytes":             `doc:"The size of the copies being made at present."`,
	"Status.settled":                `doc:"Nothing is left to move or copy among the nodes that are up."`,
	"Status.attention":              `doc:"At most 100, the leaderless first."`,
	"NodeStatus.state":              `enum:"up,stopping,down"`,
	"NodeStatus.faulty":             `doc:"Lost or damaged copies that are not replaced yet."`,
	"NodeStatus.damage":             `doc:"The first harm found in each damaged copy; at most 100."`,
	"NodeStatus.version":            `doc:"Left out for a node that is down, or runs the first release."`,
	"Damage.resume_offset":          `doc:"The next offset after first_offset at which a reader may succeed."`,
	"TopicName.namespace":           `doc:"Empty for an internal topic."`,
	"PartitionStatus.namespace":     `doc:"Empty for an internal topic."`,
	"PartitionStatus.leader":        `doc:"-1 for none."`,
	"Recovery.lost":                 `doc:"The nodes that will never return. All others must be up."`,
	"Recovered.metadata_from":       `doc:"Set if the metadata had no majority; its latest changes may be missing."`,
	"RecoveredPartition.namespace":  `doc:"Empty for an internal topic."`,
	"RecoveredPartition.from":       `doc:"The node with the most complete copy; with -1 it starts empty."`,
	"RecoveredPartition.end_offset": `doc:"Events from here on may be missing."`,
	"RecoveredPartition.complete":   `doc:"No acknowledged event is missing."`,
}
