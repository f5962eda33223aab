package node

func (n *Node) openBridge() error { return nil }
