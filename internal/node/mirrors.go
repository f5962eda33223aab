package node

func (n *Node) openMirrors() error { return nil }
