package node

import "caudal/internal/endpoint/bridge"

func (n *Node) openBridge() {
	b := &bridge.Bridge{Gate: n.gate, Budget: n.budget, Version: Version(), Stopping: n.stopping.Load, Logger: n.config.Logger}
	n.mount(b.Routes())
}
