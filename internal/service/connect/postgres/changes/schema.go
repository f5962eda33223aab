package changes

import (
	"encoding/json"

	"caudal/internal/service/connect/postgres/datum"
)

func required(kind, name string) datum.Schema { return datum.Schema{Type: kind, Field: name} }

func optional(kind, name string) datum.Schema {
	return datum.Schema{Type: kind, Field: name, Optional: true}
}

func sourceSchema() datum.Schema {
	snapshot := optional("string", "snapshot")
	snapshot.Name, snapshot.Version, snapshot.Default = datum.EnumName, 1, "false"
	snapshot.Parameters = map[string]string{"allowed": "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"}
	return datum.Schema{Type: "struct", Name: "io.debezium.connector.postgresql.Source", Version: 1, Field: "source", Fields: []datum.Schema{
		required("string", "version"), required("string", "connector"), required("string", "name"), required("int64", "ts_ms"),
		snapshot, required("string", "db"), optional("string", "sequence"), optional("int64", "ts_us"), optional("int64", "ts_ns"),
		required("string", "schema"), required("string", "table"), optional("int64", "txId"), optional("int64", "lsn"),
		optional("int64", "xmin"), optional("string", "origin"), optional("int64", "origin_lsn"),
	}}
}

func transactionSchema() datum.Schema {
	return datum.Schema{Type: "struct", Name: "event.block", Version: 1, Optional: true, Field: "transaction", Fields: []datum.Schema{
		required("string", "id"), required("int64", "total_order"), required("int64", "data_collection_order"),
	}}
}

// writeSchemas encodes the schemas once for all of the table's events.
func (t *table) writeSchemas() {
	key := datum.Schema{Type: "struct", Name: t.topic + ".Key"}
	for _, i := range t.key {
		key.Fields = append(key.Fields, t.columns[i].Schema)
	}
	before := datum.Schema{Type: "struct", Name: t.topic + ".Value", Optional: true, Field: "before"}
	for _, c := range t.columns {
		if c.captured {
			before.Fields = append(before.Fields, c.Schema)
		}
	}
	after := before
	after.Field = "after"
	envelope := datum.Schema{Type: "struct", Name: t.topic + ".Envelope", Version: 2, Fields: []datum.Schema{
		before, after, sourceSchema(), transactionSchema(),
		required("string", "op"), optional("int64", "ts_ms"), optional("int64", "ts_us"), optional("int64", "ts_ns"),
	}}
	t.keySchema, _ = json.Marshal(key) // They are made of strings and integers.
	t.valueSchema, _ = json.Marshal(envelope)
}
