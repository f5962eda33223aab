package node

func (n *Node) openConsole() error { return nil }
