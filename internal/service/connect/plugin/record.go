package plugin

import (
	"encoding/json"
	"time"

	"caudal/internal/record"
)

// Header is one of a record's headers. Keys may repeat.
type Header = record.Header

// Record is one event.
type Record struct {
	Topic string
	// Partition and Offset say where a sink's record is stored. A source leaves them out: its records
	// are placed by their keys, with the topic's hash, and those without a key all go to one partition.
	Partition int32
	Offset    int64
	// Time is now if a source leaves it out.
	Time       time.Time
	Key, Value Data
	Headers    []Header
}

// Data is a key or a value. The zero Data is null, which for a value is a tombstone.
type Data struct {
	// Value is made of nil, bool, string, []byte, json.Number, int64, float64, time.Time, []any and map[string]any.
	//
	// For a sink, the converter decides: ByteArrayConverter gives []byte, StringConverter a string, JsonConverter what
	// encoding/json does but with json.Number, and a registry's converter has int64, float64, []byte and time.Time.
	// A source may also give a json.RawMessage, which a JSON converter writes without parsing it.
	Value any
	// Schema is Connect's schema of Value, as in the envelope {"schema":…,"payload":…}, or nil.
	// The converter writes or strips the envelope, so Value is always the payload alone.
	Schema json.RawMessage
	// Bytes are a sink's data as they are stored, and nil once a transform has changed them.
	Bytes []byte
}
