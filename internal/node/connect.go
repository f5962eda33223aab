package node

func (n *Node) openConnect() error { return nil }
