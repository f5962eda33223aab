package node

import "caudal/internal/endpoint/arm"

func (n *Node) openARM() {
	scheme := "https"
	port, secure := n.findPort(HTTP, true)
	if !secure {
		scheme = "http"
		port, _ = n.findPort(HTTP, false) // Without either, no request arrives.
	}
	n.mount((&arm.Adapter{
		Broker: n.broker, Gate: n.gate, Schemas: n.schemas, Pairs: n.pairs, Endpoint: n.endpoint(),
		WebScheme: scheme, WebPort: port.AdvertisedPort, KeyRenewed: n.refreshInfo, Logger: n.config.Logger,
	}).Routes())
}
