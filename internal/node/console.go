package node

import "caudal/internal/endpoint/console"

func (n *Node) openConsole() error {
	n.mount(console.Routes())
	return nil
}
