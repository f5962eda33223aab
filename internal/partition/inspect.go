package partition

import (
	"caudal/internal/replica"
	"caudal/internal/storage"
	"caudal/internal/storage/segment"
)

// Inspect recovers a partition from a log of storage.Inspect. It offers Status, Bytes, Scan and Aborted.
func Inspect(log *storage.Log) (*Partition, error) {
	p := new(Partition)
	return p, replica.Recover(log, (*machine)(p))
}

// CheckState reports why this release could not open a partition with an image's state.
func CheckState(state []byte) error { return new(machine).Restore(state) }

// Rolling says how a partition with these settings divides its log.
func (c Config) Rolling() segment.Rolling { return c.rolling() }
