package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"caudal/internal/certs"
	"caudal/internal/cluster"
	"caudal/internal/replica/transport"
	"caudal/internal/storage"
)

const (
	handOverTimeout = 3 * time.Second
	// lingerTime lets clients hear of the new leaders from this node, over
	// connections that still work.
	lingerTime = 500 * time.Millisecond
)

// openCluster opens the store, and founds, joins or returns to a cluster.
func (n *Node) openCluster(ctx context.Context) (err error) {
	c := n.config
	o := cluster.Options{
		Storage:   storage.Options{FS: c.FS, Dir: c.DataDir, Memory: c.Memory / 2, Logger: c.Logger},
		Transport: transport.Options{Logger: c.Logger, Dial: c.Dial},
		Self:      cluster.Description{Rack: c.Rack, Listeners: map[string]cluster.Endpoint{}},
		Seeds:     slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Peers, c.Join)))), Founding: len(c.Peers) > 0,
		Authority: n.authority, Adopt: n.adoptAuthority,
		RebuildRate: c.RebuildRate, RepairAfter: c.RepairAfter, Logger: c.Logger,
		ScrubRate: c.ScrubRate, ScrubInterval: c.ScrubInterval, Release: Version(),
	}
	for _, p := range n.ports {
		if p.Protocol != Cluster {
			o.Self.Listeners[p.Name] = cluster.Endpoint{Host: p.AdvertisedHost, Port: int32(p.AdvertisedPort)}
			continue
		}
		o.Transport.Listener, o.Transport.Address, o.Self.Address = p.socket, p.Advertised(), p.Advertised()
		if o.Transport.Secret, err = transport.ParseSecret(c.ClusterSecret); err != nil {
			return err
		}
	}
	if n.cluster, err = cluster.Open(ctx, o); err != nil {
		return err
	}
	n.onClose(n.cluster.Close)
	return nil
}

// Cluster is the node's view of its cluster.
func (n *Node) Cluster() *cluster.Cluster { return n.cluster }

func (n *Node) tlsFolder() string { return filepath.Join(n.config.DataDir, "tls") }

func (n *Node) authority() ([]byte, error) {
	if n.config.TLSCert != "" {
		return nil, nil
	}
	return certs.ExportAuthority(n.config.FS, n.tlsFolder())
}

// adoptAuthority lets clients trust every node through one file.
func (n *Node) adoptAuthority(authority []byte) error {
	if n.config.TLSCert != "" {
		return nil
	}
	if err := certs.ImportAuthority(n.config.FS, n.tlsFolder(), authority); err != nil {
		return fmt.Errorf("adopt the cluster's certificate authority: %w", err)
	}
	return n.loadIdentity()
}

// handOverOnClose makes giving up leadership the first step of Close.
func (n *Node) handOverOnClose() error {
	n.onClose(func() error {
		if len(n.cluster.Live()) < 2 || n.cluster.Err() != nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
		defer cancel()
		if err := n.cluster.Drain(ctx); errors.Is(err, context.DeadlineExceeded) {
			n.config.Logger.Warn("some partitions have no new leader yet, and will elect one")
		}
		if len(n.cluster.Live()) > 1 {
			time.Sleep(lingerTime)
		}
		return nil
	})
	return nil
}
