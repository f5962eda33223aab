package tables

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"caudal/internal/service/connect/plugin"
)

// keyOf gives the fields of the row's key.
func (s *sink) keyOf(r *plugin.Record, c *change, row []field) (key []field, err error) {
	switch {
	case s.keyMode == "none":
		return nil, nil
	case s.keyMode == "kafka":
		return []field{{name: "__connect_topic", value: r.Topic}, {name: "__connect_partition", value: int64(r.Partition)}, {name: "__connect_offset", value: r.Offset}}, nil
	// An old row may have made-up values in all but its key.
	case s.keyMode == "record_key", c.op == deleteRow && r.Key.Value != nil:
		if row, err = s.recordKey(r.Key, c); err != nil {
			return nil, err
		}
	}
	if s.keyFields == nil {
		key = row
	}
	for _, name := range s.keyFields {
		f := find(row, name)
		if f == nil {
			return nil, fmt.Errorf("it lacks the key's field %q", name)
		}
		key = append(key, *f)
	}
	for _, f := range key {
		if f.value == nil {
			return nil, fmt.Errorf("the key's field %.80q is null", f.name)
		}
	}
	return key, nil
}

func (s *sink) recordKey(data plugin.Data, c *change) ([]field, error) {
	// Keys are read as text unless a converter is named, since a sink that has no use for them must not reject any.
	if text, isText := data.Value.(string); isText && strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&data.Value); err != nil {
			return nil, err
		}
	}
	value, schema, err := s.schemas.open(data)
	object, isObject := value.(map[string]any)
	switch {
	case err != nil:
		return nil, err
	case value == nil || isObject && len(object) == 0:
		return nil, errors.New("it has no key")
	case isObject:
		return fieldsOf(object, schema)
	case len(s.keyFields) != 1:
		return nil, errors.New("its key is one value, so primary.key.fields must name one column")
	}
	if c.style == unknown {
		c.style = plain // Debezium's keys are objects.
	}
	return []field{{s.keyFields[0], value, schema}}, nil
}
