package send

import (
	"fmt"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
	"caudal/internal/event"
	"caudal/internal/record"
)

const anyPartition = -1

// packing gathers a request's events into one batch for each partition.
type packing struct {
	broker    *broker.Broker
	hub       *cluster.Topic
	partition int32 // that the path names
	publisher string
	now       int64
	size      int

	sections sections
	batches  map[int32]*event.Batcher
	// last is the partition of the event before, which one without a key follows.
	last int32
	// published says that the broker has the batches, and counts their failures.
	published bool
}

// countFailure takes the outcome of the request's packing.
func (p *packing) countFailure(session *broker.Session, err error) {
	if err != nil && !p.published {
		session.CountRefused(broker.TopicRef{ID: p.hub.ID}, err)
	}
}

func (p *packing) add(e *sent) error {
	var key []byte
	switch own := e.BrokerProperties.PartitionKey; {
	case p.publisher != "" && own != "" && own != p.publisher:
		return fmt.Errorf("%w: a publisher's partition key is its name", event.ErrInvalid)
	case p.publisher != "":
		key = []byte(p.publisher)
	case own != "":
		key = []byte(own)
	}
	switch {
	case p.partition != anyPartition:
		p.last = p.partition
	case key != nil || p.batches == nil:
		p.last = p.broker.Place(p.hub, key)
	}
	if p.batches == nil {
		p.batches = map[int32]*event.Batcher{}
	}
	if p.batches[p.last] == nil {
		p.batches[p.last] = event.NewBatcher(p.hub.Config.AzureInterop, p.size, broker.MaxMessageSize(p.hub), p.now)
		p.size = 0 // Most requests fill one batch, and the others grow as they must.
	}
	message := p.sections.message(e)
	return p.batches[p.last].Add(&message, key)
}

// publish starts to append the batches.
func (p *packing) publish(session *broker.Session, f *web.Flight) error {
	packed := make(map[int32]record.Batch, len(p.batches))
	for index, batcher := range p.batches {
		packed[index] = batcher.Batch()
		if len(p.batches) > 1 { // One event's refusal must leave them all unwritten.
			if err := session.CheckSchema(p.hub, packed[index]); err != nil {
				return err
			}
		}
	}
	p.published = true
	for index, batch := range packed {
		a := f.Add(batch)
		if err := session.Publish(broker.TopicRef{ID: p.hub.ID}, index, a); err != nil {
			f.Done()
			return err
		}
	}
	return nil
}
