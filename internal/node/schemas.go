package node

import (
	"caudal/internal/endpoint/registry"
	"caudal/internal/service/schema"
)

func (n *Node) openSchemas() {
	n.schemas = schema.Open(n.broker)
	n.mount((&registry.Server{Gate: n.gate, Schemas: n.schemas, Budget: n.budget, Logger: n.config.Logger}).Routes())
}
