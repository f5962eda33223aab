package node

import "caudal/internal/service/mirror"

// mostMirrorMemory keeps a disk busy. More would only make the queue longer.
const mostMirrorMemory = 16 << 20

func (n *Node) openMirrors() {
	c := n.config
	n.mirrors = mirror.Open(mirror.Options{Broker: n.broker, Reach: c.Reach, Memory: min(c.Memory/8, mostMirrorMemory), Logger: c.Logger})
	n.onClose(func() error { n.mirrors.Close(); return nil })
}
