package node

func (n *Node) openCapture() error { return nil }
