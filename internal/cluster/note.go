package cluster

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"caudal/internal/storage/vfs"
)

// noteFile repeats who the node is and where its cluster is, for when the store
// cannot tell. Nothing else depends on it, and a sound node writes it anew.
const noteFile = "cluster.json"

type note struct {
	Version int              `json:"version"`
	Cluster ID               `json:"cluster_id"`
	Node    int32            `json:"node_id"`
	Members map[int32]string `json:"members"`
}

// others lists the addresses of the other members.
func (n note) others() (addresses []string) {
	for _, id := range slices.Sorted(maps.Keys(n.Members)) {
		if id != n.Node && n.Members[id] != "" {
			addresses = append(addresses, n.Members[id])
		}
	}
	return addresses
}

// readNote returns the zero note for a file that is missing or unreadable.
func (c *Cluster) readNote() (n note) {
	data, err := vfs.ReadFile(c.options.Storage.FS, filepath.Join(c.options.Storage.Dir, noteFile))
	if err != nil || decode(data, &n, &n.Version) != nil {
		return note{}
	}
	return n
}

// writeNote spares a node that has always been alone the write.
func (c *Cluster) writeNote(n note) error {
	stored := c.readNote()
	if stored.Node == 0 && len(n.Members) == 1 || stored.Cluster == n.Cluster && stored.Node == n.Node && maps.Equal(stored.Members, n.Members) {
		return nil
	}
	n.Version = formatVersion
	data, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return vfs.WriteAtomic(c.options.Storage.FS, filepath.Join(c.options.Storage.Dir, noteFile), append(data, '\n'))
}
