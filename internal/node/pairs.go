package node

func (n *Node) openPairs() error { return nil }
