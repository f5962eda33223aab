package node

import "caudal/internal/endpoint/console"

func (n *Node) openConsole() {
	n.mount(console.Routes())
}
