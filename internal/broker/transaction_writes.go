package broker

import (
	"context"
	"fmt"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/txn"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/replica"
)

var errMixedProducers = fmt.Errorf("%w: the request has batches of several producers", txn.ErrWrongProducer)

// Write is one batch of a transactional producer.
type Write struct {
	Topic     TopicRef
	Partition int32
	Append    *partition.Append
	// Err is what Produce would return.
	Err error

	topic *cluster.Topic
}

// ProduceInTransaction is Produce for each of a request's batches. It asks the
// coordinator at most once, and waits for that. With add, the partitions join the
// ongoing transaction. Without it, they must have done so.
func (s *Session) ProduceInTransaction(ctx context.Context, name string, add bool, writes []Write) {
	id, denied := s.transaction(access.UseTransaction, name)
	r := txn.EnrollRequest{Producer: txn.NoProducer, VerifyOnly: !add}
	var asking []*Write // one for each of r.Participants
	for i := range writes {
		w := &writes[i]
		if w.Err = s.checkWrite(w, denied); w.Err != nil || !w.Append.Batch.IsTransactional() {
			continue
		}
		p := txn.Producer{ID: w.Append.Batch.ProducerID(), Epoch: w.Append.Batch.ProducerEpoch()}
		if r.Producer != txn.NoProducer && r.Producer != p {
			w.Err = errMixedProducers
			continue
		}
		r.Producer = p
		if w.Append.Transaction, w.Err = s.openSerial(w, p); w.Err == nil && w.Append.Transaction == 0 {
			asking = append(asking, w)
			r.Participants = append(r.Participants, txn.Participant{Topic: w.topic.ID, Index: w.Partition})
		}
	}
	if len(asking) > 0 {
		enrolled, err := s.broker.transactions.enroll(ctx, peer.Anywhere, id, r)
		for _, w := range asking {
			w.Append.Transaction, w.Err = enrolled.Serial, err
		}
		for _, i := range enrolled.Missing {
			asking[i].Err = txn.ErrNotAdded
		}
	}
	for _, w := range writes {
		if w.Err == nil {
			s.startAppend(w.topic, w.Partition, w.Append)
		}
	}
}

// checkWrite takes the session's lack of a right to the transactional id, if any.
func (s *Session) checkWrite(w *Write, denied error) (err error) {
	if denied != nil {
		return denied
	}
	if w.topic, err = s.topicWith(access.Produce, w.Topic, w.Partition); err != nil {
		return err
	}
	if err := checkBatch(w.Append.Batch, &w.topic.Config); err != nil {
		return err
	}
	if err := s.broker.checkStorage(w.topic); err != nil {
		return err
	}
	return s.broker.checkSchema(w.topic, w.Append.Batch)
}

// openSerial gives the serial of the transaction that the producer has open in
// the partition, or 0 if the coordinator must be asked.
func (s *Session) openSerial(w *Write, p txn.Producer) (int64, error) {
	if s.reach != peer.HereOnly {
		return 0, nil // a deposed leader's serial could travel to its successor
	}
	local := s.broker.cluster.Partition(w.topic.Partitions[w.Partition])
	if local == nil || !local.Status().Leading {
		return 0, replica.ErrNotLeader
	}
	if serial, open := local.OpenTransaction(p.ID, p.Epoch); open {
		return serial, nil
	}
	return 0, nil
}
