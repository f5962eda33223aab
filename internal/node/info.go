package node

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/storage/vfs"
)

// InfoFile appears in the data folder once every listener is serving.
const InfoFile = "node.json"

const usualAMQPTLSPort = 5671

// Info is the content of InfoFile: how a program on this machine reaches the node.
type Info struct {
	NodeID int32 `json:"node_id"`
	// Listeners maps each listener's name to its local address.
	Listeners map[string]string `json:"listeners"`
	// Advertised maps it to the address that clients are sent to.
	Advertised       map[string]string `json:"advertised"`
	ConnectionString string            `json:"connection_string"`
	CAFile           string            `json:"ca_file"`
	// OperatorConnectionString is for work on the cluster as a whole, and for nothing else.
	OperatorConnectionString string `json:"operator_connection_string,omitempty"`
	// TLSName is a name in the node's certificate. It is set only for a given
	// certificate, which need not cover the local address.
	TLSName string `json:"tls_name,omitempty"`
}

// ReadInfo reads the InfoFile of a data folder on the real disk.
func ReadInfo(dataDir string) (Info, error) {
	name := filepath.Join(dataDir, InfoFile)
	data, err := os.ReadFile(name)
	if err != nil {
		return Info{}, err
	}
	var info Info
	if err := json.Unmarshal(data, &info); err != nil {
		return Info{}, fmt.Errorf("read %s: %w", name, err)
	}
	return info, nil
}

// Info returns what the node wrote to its InfoFile.
func (n *Node) Info() Info {
	credential, operator := n.endpoint(), n.endpoint()
	operator.KeyName, operator.Key = cluster.OperatorRule.Name, n.cluster.View().Operator().Keys[cluster.PrimaryKey]
	credential.KeyName, credential.Key = n.broker.RootKey()
	info := Info{
		NodeID:                   n.cluster.Self(),
		Listeners:                make(map[string]string),
		Advertised:               make(map[string]string),
		ConnectionString:         credential.String(),
		CAFile:                   n.identity.CAFile,
		TLSName:                  n.identity.Name,
		OperatorConnectionString: operator.String(),
	}
	for _, p := range n.ports {
		info.Listeners[p.Name], info.Advertised[p.Name] = n.localAddress(p), p.Advertised()
	}
	return info
}

// publishInfo writes the file, and keeps it true when a key is renewed through another node.
func (n *Node) publishInfo() error {
	changed, stop := make(chan struct{}, 1), make(chan struct{})
	n.cluster.Watch(changed)
	if err := n.writeInfo(); err != nil {
		return err
	}
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-changed:
				n.refreshInfo()
			case <-stop:
				return
			}
		}
	})
	n.onClose(func() error { close(stop); watching.Wait(); return nil })
	return nil
}

// writeInfo does nothing unless a key has changed.
func (n *Node) writeInfo() error {
	n.infoMu.Lock()
	defer n.infoMu.Unlock()
	info := n.Info()
	keys := info.ConnectionString + info.OperatorConnectionString
	if keys == n.infoKeys {
		return nil
	}
	n.infoKeys = keys
	data, err := json.MarshalIndent(info, "", "  ")
	if err != nil {
		return err
	}
	return vfs.WriteAtomic(n.config.FS, filepath.Join(n.config.DataDir, InfoFile), append(data, '\n'))
}

// refreshInfo keeps the commands that use the data folder working once a
// key has been renewed.
func (n *Node) refreshInfo() {
	if err := n.writeInfo(); err != nil {
		n.config.Logger.Error("could not rewrite "+InfoFile+", whose key may be out of date until the next start", "error", err)
	}
}

// endpoint points at the TLS ports, or at the plain ones where they are all
// there is or the node is for development.
func (n *Node) endpoint() access.ConnectionString {
	_, hasPlain := n.findPort(Kafka, false)
	_, hasTLS := n.findPort(Kafka, true)
	if !hasPlain && !hasTLS {
		_, hasPlain = n.findPort(AMQP, false)
		_, hasTLS = n.findPort(AMQP, true)
	}
	s := access.ConnectionString{Host: "localhost", Emulator: hasPlain && (n.config.Dev || !hasTLS)}
	if p, ok := n.findPort(HTTP, !s.Emulator); ok {
		s.Host, s.HTTPPort = p.AdvertisedHost, p.AdvertisedPort
	}
	if p, ok := n.findPort(Kafka, !s.Emulator); ok {
		s.Host, s.KafkaPort = p.AdvertisedHost, p.AdvertisedPort
	}
	// The Java SDK refuses a string with those two, so an AMQP port tells of them instead.
	if p, ok := n.findPort(AMQP, !s.Emulator); ok {
		s.Host, s.KafkaPort, s.HTTPPort = p.AdvertisedHost, 0, 0
		// With TLS, the Go SDK fails on an Endpoint that names a port, even the usual one.
		if !p.TLS || p.AdvertisedPort != usualAMQPTLSPort {
			s.Port = p.AdvertisedPort
		}
	}
	return s
}
