package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"caudal/internal/cluster"
	"caudal/internal/storage/vfs"
)

// Limits of Config.Memory.
const (
	DefaultMemory = 256 << 20
	MinMemory     = 32 << 20
)

// Config says how to run a node. Only DataDir is required.
type Config struct {
	DataDir string
	// FS holds DataDir. It is the real disk if nil.
	FS vfs.FS
	// Dev admits anonymous clients and creates topics on first use.
	Dev bool
	// Bind is the address of every listener, 127.0.0.1 unless set.
	Bind netip.Addr
	// Advertise is the host that clients are sent to, for listeners that name
	// none. It is Bind unless set, or this machine's name if Bind is a wildcard.
	Advertise string
	// Listeners is StandardListeners if nil.
	Listeners []Listener
	// TLSCert and TLSKey are PEM files on the real disk. Without them the node
	// keeps its own certificate authority in DataDir.
	TLSCert, TLSKey   string
	DefaultPartitions int32
	Memory            int64
	// Logger receives nothing if nil.
	Logger *slog.Logger
}

// complete fills in the defaults and checks the result.
func (c *Config) complete() error {
	if c.DataDir == "" {
		return errors.New("no data folder is set")
	}
	if c.FS == nil {
		c.FS = vfs.OS
	}
	if c.FS == vfs.OS {
		// node.json names files in the folder to programs that run elsewhere.
		absolute, err := filepath.Abs(c.DataDir)
		if err != nil {
			return fmt.Errorf("find data folder %s: %w", c.DataDir, err)
		}
		c.DataDir = absolute
	}
	if c.Listeners == nil {
		c.Listeners = StandardListeners()
	}
	c.Bind = cmp.Or(c.Bind, loopback).Unmap()
	c.DefaultPartitions = cmp.Or(c.DefaultPartitions, 1)
	c.Memory = cmp.Or(c.Memory, DefaultMemory)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))

	switch {
	case c.DefaultPartitions < 1 || c.DefaultPartitions > cluster.MaxPartitionsPerTopic:
		return fmt.Errorf("default-partitions is %d, and must be from 1 to %d", c.DefaultPartitions, cluster.MaxPartitionsPerTopic)
	case c.Memory < MinMemory:
		return fmt.Errorf("memory is %d bytes, and must be at least %s", c.Memory, humanize.IBytes(MinMemory))
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("tls-cert and tls-key must be given together")
	}
	return nil
}
