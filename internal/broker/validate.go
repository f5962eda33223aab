package broker

import (
	"caudal/internal/cluster"
	"caudal/internal/record"
)

// A BatchCheck reports why a well-formed batch does not match its topic's schemas.
type BatchCheck func(*cluster.Topic, record.Batch) error

// CheckBatchesWith must come before Serve.
func (b *Broker) CheckBatchesWith(check BatchCheck) { b.batchCheck = check }

// CheckSchema is the check that Publish makes. A request of several batches
// calls it first, so that one event's refusal leaves all of them unwritten.
func (s *Session) CheckSchema(t *cluster.Topic, batch record.Batch) error {
	return s.broker.checkSchema(t, batch)
}

func (b *Broker) checkSchema(t *cluster.Topic, batch []byte) error {
	if c := &t.Config.Schema; !c.Key.Required && !c.Value.Required {
		return nil
	}
	return b.batchCheck(t, batch)
}
