package connect

import (
	"caudal/internal/service/connect/plugin"
)

// Builtin lists the connectors that every node has.
func Builtin() []*plugin.Plugin {
	return []*plugin.Plugin{}
}

// transformSettings define a connector's filters and transforms.
var transformSettings []plugin.Setting

// newTransform returns nil for a connector that has none. Its errors are made of plugin.Invalid.
var newTransform = func(plugin.Config) (plugin.Transform, error) { return nil, nil }
