package tables

import (
	"encoding/json"
	"fmt"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/datum"
)

// maxCachedSchemaBytes is far more than a few dozen tables need.
const maxCachedSchemaBytes = 4 << 20

// schemaCache spares parsing the same schema for every event.
type schemaCache struct {
	parsed map[string]*datum.Schema
	bytes  int
}

// open gives a key's or a value's payload, and its schema if it has one.
// It takes off Connect's envelope if the converter has not, since no table wants that for its columns.
func (c *schemaCache) open(data plugin.Data) (_ any, _ *datum.Schema, err error) {
	if envelope, _ := data.Value.(map[string]any); data.Schema == nil && len(envelope) == 2 {
		schema, _ := envelope["schema"].(map[string]any)
		if payload, enveloped := envelope["payload"]; enveloped && schema["type"] != nil {
			data.Value = payload
			if data.Schema, err = json.Marshal(schema); err != nil {
				return nil, nil, err
			}
		}
	}
	if data.Schema == nil {
		return data.Value, nil, nil
	}
	schema := c.parsed[string(data.Schema)]
	if schema == nil {
		schema = &datum.Schema{}
		if err := json.Unmarshal(data.Schema, schema); err != nil {
			return nil, nil, fmt.Errorf("its schema is not one of Connect's: %w", err)
		}
		if c.parsed == nil || c.bytes > maxCachedSchemaBytes {
			*c = schemaCache{parsed: map[string]*datum.Schema{}}
		}
		c.parsed[string(data.Schema)] = schema
		c.bytes += len(data.Schema)
	}
	return data.Value, schema, nil
}
