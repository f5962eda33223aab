package amqp

import (
	"context"
	"fmt"
	"math"

	"caudal/internal/event"
	"caudal/internal/event/amqptype"
	"caudal/internal/partition"
	"caudal/internal/record"
)

const idempotentCapability = "com.microsoft:idempotent-producer"

// producer is the identity of an idempotent sender. It is one of Kafka's: the
// partition stores a batch once, however often it comes.
type producer struct {
	id    int64
	epoch int16
	// last is the sequence number after which the client goes on.
	last int32
}

// openProducer resumes the producer that a link's properties name, or makes a new one.
func (l *link) openProducer(ctx context.Context, properties amqptype.Value) (p *producer, err error) {
	id, resumes := properties.Get(event.ProducerID).Int()
	epoch, hasEpoch := properties.Get(event.ProducerEpoch).Int()
	last, hasLast := properties.Get(event.ProducerSequence).Int()
	switch {
	case l.address.partition == anyPartition:
		return nil, fmt.Errorf("%w: an idempotent producer must send to one partition", errNotAllowed)
	case id < 0 || epoch < 0 || epoch > math.MaxInt16 || last < -1 || last > math.MaxInt32:
		return nil, fmt.Errorf("%w: producer %d cannot have epoch %d and sequence number %d", errArgument, id, epoch, last)
	}
	p = &producer{id: id, epoch: int16(epoch), last: -1}
	if !resumes {
		p.id, err = l.auth.Load().NewProducerID(ctx)
		return p, err
	}
	stored, err := l.auth.Load().Producer(ctx, l.ref(), l.address.partition, id)
	switch {
	case err != nil || !stored.Known || hasEpoch && p.epoch > stored.Epoch:
		return p, err
	case hasEpoch && p.epoch < stored.Epoch:
		return nil, fmt.Errorf("%w: producer %d has reached epoch %d", partition.ErrStaleProducerEpoch, id, stored.Epoch)
	}
	p.epoch, p.last = stored.Epoch, stored.LastSequence
	if hasLast {
		// A client that missed an answer must send that batch under its old numbers.
		p.last = int32(last)
	}
	return p, nil
}

// describe returns what the server's attach says of the producer.
func (p *producer) describe() (capabilities, properties amqptype.Value) {
	e, entries := amqptype.Encoder(nil).Map()
	e = e.Symbol(event.ProducerID).Long(p.id).Symbol(event.ProducerEpoch).Short(p.epoch).Symbol(event.ProducerSequence).Int(p.last)
	return amqptype.Value(amqptype.Encoder(nil).Symbols(idempotentCapability)), amqptype.Value(e.End(entries, 6))
}

// stamp numbers a batch from the annotations of its first event.
func (p *producer) stamp(batch record.Batch, annotations amqptype.Value) error {
	sequence, ok := annotations.Get(event.ProducerSequence).Int()
	if !ok || sequence < 0 || sequence > math.MaxInt32 {
		return fmt.Errorf("%w: on an idempotent link it needs the annotation %s", event.ErrInvalid, event.ProducerSequence)
	}
	batch.SetProducer(p.id, p.epoch, int32(sequence))
	return nil
}
