package cluster

// SchemaConfig says which schema a topic's events must match.
type SchemaConfig struct{ Required bool }

var schemaSettings []*Setting
