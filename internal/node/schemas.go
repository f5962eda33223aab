package node

func (n *Node) openSchemas() error { return nil }
