package node

import (
	"path/filepath"

	"caudal/internal/service/capture"
	"caudal/internal/storage/vfs"
)

func (n *Node) openCapture() {
	c := n.config
	options := capture.Options{Config: c.Capture, Broker: n.broker, Schemas: n.schemas, Dev: c.Dev, Logger: c.Logger}
	if c.FS == vfs.OS {
		options.Folder = filepath.Join(c.DataDir, "capture")
	}
	n.capture = capture.Open(options)
	n.onClose(func() error { n.capture.Close(); return nil })
}
