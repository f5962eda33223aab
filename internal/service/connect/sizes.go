package connect

import (
	"caudal/internal/record"
	"caudal/internal/service/connect/plugin"
)

// storedSize is at least what a record adds to a batch.
func storedSize(r *record.Record) int {
	const framing, headerFraming = 40, 10
	size := framing + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerFraming + len(h.Key) + len(h.Value)
	}
	return size
}

// decodedSize is about the memory that a record takes, which a transform or a schema can make far more than was stored.
func decodedSize(r *plugin.Record) int {
	return storedSize(&record.Record{Headers: r.Headers}) + len(r.Topic) + valueSize(r.Key.Value) + valueSize(r.Value.Value)
}

func valueSize(value any) int {
	size := 16 // of any item
	switch value := value.(type) {
	case string:
		size += len(value)
	case []byte:
		size += len(value)
	case []any:
		for _, item := range value {
			size += valueSize(item)
		}
	case map[string]any:
		for name, item := range value {
			size += len(name) + valueSize(item)
		}
	}
	return size
}
