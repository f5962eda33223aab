package broker

import (
	"caudal/internal/cluster"
	"caudal/internal/record"
)

// A BatchCheck reports why a well-formed batch does not match its topic's schema.
type BatchCheck func(*cluster.Topic, record.Batch) error

// CheckBatchesWith must come before Serve.
func (b *Broker) CheckBatchesWith(check BatchCheck) { b.batchCheck = check }

func (b *Broker) checkSchema(t *cluster.Topic, batch []byte) error {
	if !t.Config.Schema.Required {
		return nil
	}
	return b.batchCheck(t, batch)
}
