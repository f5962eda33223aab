package cluster

// Version is the same on every node for the same metadata, and changes with it.
func (v *View) Version() uint64 { return v.index }
