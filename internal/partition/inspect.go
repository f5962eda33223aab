package partition

import (
	"caudal/internal/replica"
	"caudal/internal/storage"
)

// Inspect recovers a partition from a log of storage.Inspect. It offers Status, Bytes and Scan.
func Inspect(log *storage.Log) (*Partition, error) {
	p := new(Partition)
	return p, replica.Recover(log, (*machine)(p))
}
