package node

func (n *Node) openARM() error { return nil }
