package node

import (
	endpoint "caudal/internal/endpoint/connect"
	"caudal/internal/service/connect"
)

func (n *Node) openConnect() {
	c := n.config
	n.connect = connect.Open(connect.Options{
		Broker: n.broker, Schemas: n.schemas, Reach: c.Reach, Plugins: append(connect.Builtin(), c.Connectors...), Logger: c.Logger,
	})
	n.onClose(func() error { n.connect.Close(); return nil })
	n.mount((&endpoint.Server{Gate: n.gate, Service: n.connect, Version: Version(), Logger: c.Logger}).Routes())
}
