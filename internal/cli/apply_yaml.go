package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// lineError is a fault at a line of a declared set-up.
type lineError struct {
	line int
	err  error
}

func (e lineError) Error() string { return e.err.Error() }
func (e lineError) Unwrap() error { return e.err }

// origin is embedded in a struct that wants to know where it and its keys are written.
type origin struct {
	line  int
	lines map[string]int
}

func (p *origin) place() *origin { return p }

// fault places an error at the line of a key, or else at the struct's own.
func (p *origin) fault(key string, err error) error {
	if err == nil {
		return nil
	}
	return lineError{cmp.Or(p.lines[key], p.line), err}
}

// maxValues bounds what a file's aliases can multiply to.
const maxValues = 1 << 17

// yamlReader fills Go values from YAML by their json tags. Unlike the library's own decoder it
// takes a key in any letter case, keeps positions, and words its errors for who wrote the file.
type yamlReader struct{ values int }

var yamlSwitch = oneOf(map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false})

func (y *yamlReader) read(node *yaml.Node, what string, into reflect.Value) (err error) {
	if y.values++; y.values > maxValues {
		return lineError{node.Line, fmt.Errorf("the file comes to more than %d values", maxValues)}
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	wrong := func(want string) error { return lineError{node.Line, fmt.Errorf("%s must be %s", what, want)} }
	switch kind := into.Kind(); {
	case node.ShortTag() == "!!null" && (kind == reflect.Pointer || kind == reflect.String):
		// A template's unset variable must not lift a limit, or widen a role to the namespace.
		return wrong("given a value, or left out")
	case node.ShortTag() == "!!null":
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return y.read(node, what, into.Elem())
	case kind == reflect.Slice && node.Kind != yaml.SequenceNode:
		return wrong("a list, such as [a, b]")
	case kind == reflect.Slice:
		into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
		for i := 0; i < len(node.Content) && err == nil; i++ {
			if node.Content[i].ShortTag() == "!!null" {
				return lineError{node.Content[i].Line, fmt.Errorf("an item of %s is empty", what)}
			}
			err = y.read(node.Content[i], "an item of "+what, into.Index(i))
		}
	case kind == reflect.Struct && node.Kind == yaml.ScalarNode && into.FieldByName("Name").IsValid():
		into.FieldByName("Name").SetString(node.Value) // A name alone will do.
		into.Addr().Interface().(interface{ place() *origin }).place().line = node.Line
	case (kind == reflect.Struct || kind == reflect.Map) && node.Kind != yaml.MappingNode:
		return wrong("keys with values")
	case kind == reflect.Struct || kind == reflect.Map:
		return y.readKeys(node, what, into)
	case node.Kind != yaml.ScalarNode:
		return wrong("a single value")
	case kind == reflect.String:
		into.SetString(node.Value)
	case kind == reflect.Bool:
		on, err := yamlSwitch(strings.TrimSpace(node.Value))
		if into.SetBool(on); err != nil {
			return wrong(fmt.Sprintf("true or false, not %.40q", node.Value))
		}
	default:
		number, err := strconv.ParseInt(strings.TrimSpace(node.Value), 10, 32)
		if into.SetInt(number); err != nil {
			return wrong(fmt.Sprintf("a whole number, not %.40q", node.Value))
		}
	}
	return err
}

func (y *yamlReader) readKeys(node *yaml.Node, what string, into reflect.Value) error {
	var values map[string]yaml.Node // The library merges "<<" and finds repeated keys.
	if err := node.Decode(&values); err != nil {
		return yamlFault(err)
	}
	at := origin{node.Line, map[string]int{}}
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
	}
	for _, key := range slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(values[a].Line-values[b].Line, strings.Compare(a, b)) }) {
		value := values[key]
		if into.Kind() == reflect.Map {
			item := reflect.New(into.Type().Elem()).Elem()
			if err := y.read(&value, key, item); err != nil {
				return err
			}
			into.SetMapIndex(reflect.ValueOf(key), item)
			continue
		}
		line := lineOfKey(node, key, value.Line)
		name, field, err := findField(into, key)
		if err == nil && at.lines[name] != 0 {
			err = fmt.Errorf("has %s twice", name)
		}
		if err != nil {
			return lineError{line, fmt.Errorf("%s %w", what, err)}
		}
		at.lines[name] = line
		if err := y.read(&value, name, field); err != nil {
			return err
		}
	}
	if placed, ok := into.Addr().Interface().(interface{ place() *origin }); ok {
		*placed.place() = at
	}
	return nil
}

// lineOfKey falls back for a key that was merged in.
func lineOfKey(mapping *yaml.Node, key string, fallback int) int {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[0].Line
		}
	}
	return fallback
}

func findField(into reflect.Value, key string) (name string, _ reflect.Value, _ error) {
	var names []string
	for _, field := range reflect.VisibleFields(into.Type()) {
		if name, _, _ = strings.Cut(field.Tag.Get("json"), ","); name == "" {
			continue
		}
		if bareKey(name) == bareKey(key) {
			return name, into.FieldByIndex(field.Index), nil
		}
		names = append(names, name)
	}
	return "", into, fmt.Errorf("has the unknown key %.60q; the keys are %s", key, strings.Join(names, ", "))
}

// yamlFault takes the line out of the library's message.
func yamlFault(err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if several, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = several.Errors[0]
	}
	var line int
	if _, err := fmt.Sscanf(text, "line %d:", &line); err == nil {
		_, text, _ = strings.Cut(text, ": ")
	}
	if strings.Contains(text, "cannot start any token") {
		text += "; indent with spaces, not tabs, and quote text that starts with ` or @"
	}
	return lineError{line, errors.New("bad YAML: " + text)}
}
