package node

func (n *Node) openMetrics() error { return nil }
