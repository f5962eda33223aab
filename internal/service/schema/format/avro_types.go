package format

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type avroKind uint8

const (
	avroNull avroKind = iota
	avroBoolean
	avroInt
	avroLong
	avroFloat
	avroDouble
	avroBytes
	avroString // the last primitive
	avroArray
	avroMap
	avroUnion
	avroRecord // the first with a name
	avroEnum
	avroFixed
)

var avroKindNames = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string", "array", "map", "union", "record", "enum", "fixed"}

type avroType struct {
	kind    avroKind
	name    string // in full
	aliases []string

	fields   []avroField
	elem     *avroType
	branches []*avroType
	symbols  []string
	// hasDefault is an enum's.
	hasDefault bool
	size       int64

	logical          string
	precision, scale int64
}

type avroField struct {
	name       string
	aliases    []string
	of         *avroType
	hasDefault bool
	fallback   any // the default
}

func (t *avroType) String() string { return strings.TrimSpace(avroKindNames[t.kind] + " " + t.name) }

// avroNames holds the types that are defined so far, by full name.
type avroNames map[string]*avroType

// read returns a type, and its document with full names and bare primitives.
// It lets pass what the library will refuse.
func (names avroNames) read(document any, namespace string) (*avroType, any, error) {
	switch d := document.(type) {
	case string:
		if kind := slices.Index(avroKindNames[:avroString+1], d); kind >= 0 {
			return &avroType{kind: avroKind(kind)}, d, nil
		}
		for _, name := range []string{qualify(d, namespace), d} {
			if t := names[name]; t != nil {
				return t, name, nil
			}
		}
		return nil, nil, fmt.Errorf("the type %.100q is not defined before its use, nor by a reference", d)
	case []any:
		union := &avroType{kind: avroUnion, branches: make([]*avroType, len(d))}
		for i := range d {
			var err error
			if union.branches[i], d[i], err = names.read(d[i], namespace); err != nil {
				return nil, nil, err
			}
		}
		return union, d, nil
	case map[string]any:
		return names.readObject(d, namespace)
	}
	return nil, nil, errors.New("a type is missing, or is not a name, a list or an object")
}

func (names avroNames) readObject(d map[string]any, namespace string) (t *avroType, _ any, err error) {
	switch d["type"] {
	case "array":
		t = &avroType{kind: avroArray}
		t.elem, d["items"], err = names.read(d["items"], namespace)
	case "map":
		t = &avroType{kind: avroMap}
		t.elem, d["values"], err = names.read(d["values"], namespace)
	case "record", "error":
		t = &avroType{kind: avroRecord}
		if namespace, err = names.define(t, d, namespace); err == nil {
			err = names.readFields(t, d["fields"], namespace)
		}
	case "enum":
		t = &avroType{kind: avroEnum, symbols: texts(d["symbols"]), hasDefault: d["default"] != nil}
		_, err = names.define(t, d, namespace)
	case "fixed":
		t = &avroType{kind: avroFixed, size: whole(d["size"])}
		_, err = names.define(t, d, namespace)
	default:
		if t, d["type"], err = names.read(d["type"], namespace); err != nil || len(d) == 1 {
			return t, d["type"], err
		}
		if t.kind > avroString {
			return t, d, nil // The attributes of a use do not change the type.
		}
	}
	t.logical, _ = d["logicalType"].(string)
	t.precision, t.scale = whole(d["precision"]), whole(d["scale"])
	return t, d, err
}

// define names t, and returns its namespace.
func (names avroNames) define(t *avroType, d map[string]any, namespace string) (string, error) {
	if own, ok := d["namespace"].(string); ok {
		namespace = own
	}
	name, _ := d["name"].(string)
	t.name, t.aliases = qualify(name, namespace), texts(d["aliases"])
	switch {
	case name == "":
		return "", fmt.Errorf("a %s has no name", t)
	case len(t.name) > maxName:
		return "", fmt.Errorf("the name %.50q… is longer than %d bytes", t.name, maxName)
	case names[t.name] != nil:
		return "", fmt.Errorf("the type %q is defined twice", t.name)
	}
	names[t.name], d["name"] = t, t.name
	dot := strings.LastIndexByte(t.name, '.')
	if dot >= 0 {
		delete(d, "namespace")
	} else {
		d["namespace"] = "" // or it would take that of the type around it
	}
	return t.name[:max(dot, 0)], nil
}

func (names avroNames) readFields(t *avroType, document any, namespace string) (err error) {
	fields, _ := document.([]any)
	for _, field := range fields {
		d, ok := field.(map[string]any)
		if !ok {
			return fmt.Errorf("a field of %s is not an object", t)
		}
		f := avroField{aliases: texts(d["aliases"])}
		f.name, _ = d["name"].(string)
		f.fallback, f.hasDefault = d["default"]
		if f.of, d["type"], err = names.read(d["type"], namespace); err != nil {
			return at(f.name, err)
		}
		f.of.lift(d, d["type"])
		t.fields = append(t.fields, f)
	}
	return nil
}

// lift takes a logical type that stands beside a field's type for that type's own, as the library does.
func (t *avroType) lift(field map[string]any, document any) {
	logical, _ := field["logicalType"].(string)
	if branches, isUnion := document.([]any); isUnion {
		first := slices.IndexFunc(t.branches, func(branch *avroType) bool { return branch.kind != avroNull })
		if first < 0 {
			return
		}
		t, document = t.branches[first], branches[first]
	}
	declared, _ := document.(map[string]any)
	if logical == "" || t.kind > avroString && declared["type"] != "fixed" {
		return
	}
	if t.logical = cmp.Or(t.logical, logical); t.logical != "decimal" {
		return
	}
	if declared["precision"] == nil {
		t.precision = whole(field["precision"])
	}
	if declared["scale"] == nil {
		t.scale = whole(field["scale"])
	}
}

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func texts(document any) (list []string) {
	items, _ := document.([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			list = append(list, text)
		}
	}
	return list
}

// whole is 0 for what is not a whole number.
func whole(document any) int64 {
	n, _ := json.Number(fmt.Sprint(document)).Int64()
	return n
}
