package tables

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/datum"
)

type operation uint8

const (
	passOver operation = iota
	writeRow
	deleteRow
	truncateTable
)

// maxColumns is PostgreSQL's limit for a table.
const maxColumns = 1600

// change is what one record asks of a table.
type change struct {
	op   operation
	from origin
	// fields begin with the key's.
	fields []field
	keys   int
	style  style
}

// style says how values without a schema are meant.
type style uint8

const (
	// unknown is that of a tombstone that is the first record of its topic that the task sees.
	unknown  style = iota
	plain          // as they read
	captured       // in Debezium's forms
)

type field struct {
	name   string
	value  any
	schema *datum.Schema
}

// changeOf reads a record. Its error is the reason to reject it.
func (s *sink) changeOf(r *plugin.Record) (c change, err error) {
	c = change{op: writeRow, from: origin{topic: r.Topic}}
	value, schema, err := s.schemas.open(r.Value)
	if err != nil {
		return c, err
	}
	row, isObject := value.(map[string]any)
	switch {
	case value == nil:
		c.op = deleteRow
	case !isObject:
		return c, errors.New("its value is not an object, whose fields would be the columns")
	case isChangeEvent(row):
		s.styles[r.Topic] = captured
		if row, schema, err = c.unwrap(row, schema); err != nil {
			return c, err
		}
	default:
		s.styles[r.Topic] = plain
	}
	c.style = s.styles[r.Topic]
	switch c.op {
	case truncateTable:
		return c, c.permit("truncate", s.truncates)
	case deleteRow:
		if err := c.permit("delete", s.deletes); err != nil || c.op == passOver {
			return c, err
		}
		if value == nil && strings.Contains(s.format.schema+s.format.table, "${source.") {
			c.op = passOver // A tombstone names no table, and the delete before it has done its work.
			return c, nil
		}
	}
	fields, err := fieldsOf(row, schema)
	if err != nil {
		return c, err
	}
	if c.fields, err = s.keyOf(r, &c, fields); err != nil {
		return c, err
	}
	c.keys = len(c.fields)
	for _, f := range fields {
		if c.op == writeRow && s.writes(f.name) && find(c.fields[:c.keys], f.name) == nil {
			c.fields = append(c.fields, f)
		}
	}
	return c, nil
}

func (o *options) writes(name string) bool {
	return !slices.Contains(o.excluded, name) && (o.included == nil || slices.Contains(o.included, name))
}

func isChangeEvent(value map[string]any) bool {
	_, hasOp := value["op"].(string)
	source, _ := value["source"].(map[string]any)
	return hasOp && source["connector"] != nil
}

// unwrap returns the row that a change event is about.
func (c *change) unwrap(event map[string]any, schema *datum.Schema) (map[string]any, *datum.Schema, error) {
	source, _ := event["source"].(map[string]any)
	c.from.schema, _ = source["schema"].(string)
	c.from.table, _ = source["table"].(string)
	side := "after"
	switch event["op"] {
	case "c", "r", "u":
	case "d":
		c.op, side = deleteRow, "before"
	case "t":
		c.op = truncateTable
	default:
		return nil, nil, fmt.Errorf("it is a change event with the operation %.20q, which is none of c, r, u, d and t", event["op"])
	}
	row, isObject := event[side].(map[string]any)
	if !isObject && c.op == writeRow {
		return nil, nil, errors.New(`it is a change event without a row in "after"`)
	}
	return row, schema.Member(side), nil
}

func (c *change) permit(what, enabled string) error {
	switch enabled {
	case "":
		return fmt.Errorf("it is a %[1]s; set %[1]s.enabled to true to apply those, or to false to pass over them", what)
	case "false":
		c.op = passOver
	}
	return nil
}

// fieldsOf lists an object's fields in its schema's order, and then by name.
func fieldsOf(object map[string]any, schema *datum.Schema) ([]field, error) {
	if len(object) > maxColumns {
		return nil, fmt.Errorf("it has %d fields, and a table has at most %d columns", len(object), maxColumns)
	}
	fields := make([]field, 0, len(object))
	for i := 0; schema != nil && i < len(schema.Fields); i++ {
		member := &schema.Fields[i]
		if value, given := object[member.Field]; given {
			fields = append(fields, field{member.Field, value, member})
		}
	}
	if described := fields; len(described) < len(object) {
		for _, name := range slices.Sorted(maps.Keys(object)) {
			if find(described, name) == nil {
				fields = append(fields, field{name: name, value: object[name]})
			}
		}
	}
	return fields, nil
}

func find(fields []field, name string) *field {
	for i := range fields {
		if fields[i].name == name {
			return &fields[i]
		}
	}
	return nil
}
