package vfs

// SyncWhole implements WholeSyncer.
func (m *Mem) SyncWhole(dir string, write func() error) error {
	if err := write(); err != nil {
		return err
	}
	return m.change(OpSync, dir, func() error {
		m.root.syncTree()
		return nil
	})
}

func (n *inode) syncTree() {
	if !n.isFolder() {
		n.syncData()
		return
	}
	n.syncNames()
	for _, child := range n.names {
		child.syncTree()
	}
}
