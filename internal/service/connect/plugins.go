package connect

import (
	"caudal/internal/service/connect/file"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/changes"
	"caudal/internal/service/connect/postgres/tables"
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
