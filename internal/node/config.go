package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/service/capture"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/reach"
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
	// Hubs are created at the start. Unless it is nil, Dev lets Event Hubs clients create no others.
	Hubs []Hub
	// Listeners is StandardListeners if nil.
	Listeners []Listener
	// TLSCert and TLSKey are PEM files on the real disk. Without them the node
	// keeps its own certificate authority in DataDir.
	TLSCert, TLSKey string
	// TLSClientCA, if set, is a PEM file of the authorities whose client certificates are verified.
	TLSClientCA string
	// TrustedProxies may tell a client's address in a PROXY header.
	TrustedProxies    []netip.Prefix
	DefaultPartitions int32
	Memory            int64
	// OffsetRetention is how long a group's offsets outlast their use, 7 days unless set.
	OffsetRetention time.Duration
	// InitialRebalanceDelay is how long an empty classic group waits for more members after each that joins.
	InitialRebalanceDelay time.Duration
	// ScrubRate and ScrubInterval are those of cluster.Options.
	ScrubRate     int64
	ScrubInterval time.Duration

	Login   broker.LoginOptions
	Units   broker.UnitOptions
	Audit   broker.AuditOptions
	Capture capture.Config
	// Reach names the folders and hosts that connectors and mirrors may use.
	Reach reach.Policy
	// Connectors are classes beyond the built-in ones.
	Connectors []*plugin.Plugin

	// ClusterSecret is the text that the nodes share. It and a Cluster listener need each other.
	ClusterSecret []byte
	// Peers are the cluster ports of all the founders, and Join those of any members.
	// A node that has data needs neither.
	Peers, Join []string
	Rack        string
	// RebuildRate bounds the bytes per second that the node sends to new copies.
	RebuildRate int64
	// RepairAfter is how long a node is down before its copies are made again elsewhere.
	RepairAfter time.Duration
	// Dial reaches other nodes in place of TCP. Listening hears of each port as it opens.
	Dial      func(ctx context.Context, address string) (net.Conn, error)
	Listening func(name string, address net.Addr)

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
	c.Reach.Loopback, c.Reach.DataDir = c.Dev, c.DataDir
	if c.Listeners == nil {
		c.Listeners = StandardListeners()
	}
	c.Bind = cmp.Or(c.Bind, loopback).Unmap()
	c.DefaultPartitions = cmp.Or(c.DefaultPartitions, 1)
	c.Memory = cmp.Or(c.Memory, DefaultMemory)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.RepairAfter = cmp.Or(c.RepairAfter, cluster.DefaultRepairAfter)

	hasPort := slices.ContainsFunc(c.Listeners, func(l Listener) bool { return l.Protocol == Cluster })
	switch {
	case len(c.Peers) > 0 && len(c.Join) > 0:
		return errors.New("peers founds a cluster and join enters one; give only one of them")
	case c.ClusterSecret == nil && (hasPort || len(c.Peers)+len(c.Join) > 0):
		return errors.New("a cluster needs cluster-secret-file; make one with: openssl rand -hex 32")
	case c.ClusterSecret != nil && !hasPort:
		return errors.New("cluster-secret-file is set, but cluster-port is off")
	case c.DefaultPartitions < 1 || c.DefaultPartitions > cluster.MaxPartitionsPerTopic:
		return fmt.Errorf("default-partitions is %d, and must be from 1 to %d", c.DefaultPartitions, cluster.MaxPartitionsPerTopic)
	case c.Memory < MinMemory:
		return fmt.Errorf("memory is %d bytes, and must be at least %s", c.Memory, humanize.IBytes(MinMemory))
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("tls-cert and tls-key must be given together")
	}
	return nil
}
