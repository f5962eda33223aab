package node

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"caudal/internal/access"
	"caudal/internal/storage/vfs"
)

// InfoFile appears in the data folder once every listener is serving.
const InfoFile = "node.json"

// Info is the content of InfoFile: how a program on this machine reaches the node.
type Info struct {
	NodeID int32 `json:"node_id"`
	// Listeners maps each listener's name to its local address.
	Listeners        map[string]string `json:"listeners"`
	ConnectionString string            `json:"connection_string"`
	CAFile           string            `json:"ca_file"`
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
	credential := n.endpoint()
	credential.KeyName, credential.Key = n.broker.RootKey()
	info := Info{
		NodeID:           nodeID,
		Listeners:        make(map[string]string),
		ConnectionString: credential.String(),
		CAFile:           n.identity.CAFile,
		TLSName:          n.identity.Name,
	}
	for _, p := range n.ports {
		info.Listeners[p.Name] = n.localAddress(p)
	}
	return info
}

func (n *Node) writeInfo() error {
	n.infoMu.Lock()
	defer n.infoMu.Unlock()
	data, err := json.MarshalIndent(n.Info(), "", "  ")
	if err != nil {
		return err
	}
	return vfs.WriteAtomic(n.config.FS, filepath.Join(n.config.DataDir, InfoFile), append(data, '\n'))
}

// refreshInfo keeps the commands that use the data folder working once the root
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
	s := access.ConnectionString{Host: "localhost", Emulator: hasPlain && (n.config.Dev || !hasTLS)}
	if p, ok := n.findPort(HTTP, !s.Emulator); ok {
		s.Host, s.HTTPPort = p.AdvertisedHost, p.AdvertisedPort
	}
	if p, ok := n.findPort(Kafka, !s.Emulator); ok {
		s.Host, s.KafkaPort = p.AdvertisedHost, p.AdvertisedPort
	}
	return s
}
