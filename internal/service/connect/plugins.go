package connect

import (
	"caudal/internal/service/connect/file"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/changes"
	"caudal/internal/service/connect/postgres/tables"
	"caudal/internal/service/connect/transform"
	"caudal/internal/service/connect/webhook"
)

// Builtin lists the connectors that every node has.
func Builtin() []*plugin.Plugin {
	return []*plugin.Plugin{
		file.Source, file.Sink,
		webhook.Sink,
		changes.Plugin(), tables.Plugin(),
	}
}

// transformSettings define a connector's filters and transforms.
var transformSettings = transform.Settings

// newTransform returns nil for a connector that has none. Its errors are made of plugin.Invalid.
var newTransform = transform.New
