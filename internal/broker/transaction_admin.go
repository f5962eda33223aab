package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/txn"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// Transactions lists the transactional ids that the session may see, in order of
// name. Like Groups, after StayHere it has only those that this node coordinates.
func (s *Session) Transactions(ctx context.Context) ([]txn.Summary, error) {
	s.refresh()
	all, err := s.listTransactions(ctx, s.reach)
	return slices.DeleteFunc(all, func(t txn.Summary) bool { return !s.May(access.DescribeTransaction, t.Name) }), err
}

func (s *Session) listTransactions(ctx context.Context, reach peer.Reach) ([]txn.Summary, error) {
	b := s.broker
	t := b.cluster.Internal(cluster.TransactionsTopic)
	found := make([][]txn.Summary, len(t.Partitions))
	var calls errgroup.Group
	for i, placement := range t.Partitions {
		if node := b.cluster.Leader(placement).Node; reach == peer.Anywhere || node == b.NodeID() || node == cluster.NoNode {
			calls.Go(func() (err error) {
				found[i], err = b.transactions.list.CallWithin(ctx, reach, t, int32(i), s.Namespace())
				return err
			})
		}
	}
	if err := calls.Wait(); err != nil {
		return nil, forGroup(err)
	}
	all := slices.Concat(found...)
	slices.SortFunc(all, func(a, b txn.Summary) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// DescribeTransaction gives an id's state, and those partitions of its transaction
// that the session may see, in order of topic and index.
func (s *Session) DescribeTransaction(ctx context.Context, name string) (txn.Description, []TopicPartition, error) {
	id, err := s.transaction(access.DescribeTransaction, name)
	if err != nil {
		return txn.Description{}, nil, err
	}
	described, err := s.broker.transactions.describe(ctx, s.reach, id, none{})
	var partitions []TopicPartition
	for _, p := range described.Participants {
		if p.IsGroup() {
			continue
		}
		if t, err := s.listedTopic(TopicRef{ID: p.Topic}); err == nil {
			partitions = append(partitions, TopicPartition{t.Name, p.Index})
		} else if errors.Is(err, ErrUnconfirmed) {
			return txn.Description{}, nil, forGroup(err)
		}
	}
	slices.SortFunc(partitions, func(a, b TopicPartition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return described, partitions, err
}

// Producers gives the producers that a partition remembers.
func (s *Session) Producers(ctx context.Context, at TopicPartition) ([]partition.ProducerInfo, error) {
	t, err := s.topicWith(access.Consume, TopicRef{Name: at.Topic}, at.Partition)
	if err != nil {
		return nil, err
	}
	return s.broker.transactions.producers.CallWithin(ctx, s.reach, t, at.Partition, none{})
}

// AbortTransaction aborts the transaction that a producer has open in a partition.
// It does so through the coordinator, in every partition and group, since the
// producer could otherwise commit the rest. Only a transaction that no coordinator
// knows is aborted in this partition alone.
func (s *Session) AbortTransaction(ctx context.Context, at TopicPartition, p txn.Producer) error {
	b := s.broker
	t, err := s.topicWith(access.AbortTransaction, TopicRef{Name: at.Topic}, at.Partition)
	if err != nil {
		return err
	}
	// The right to one topic must not reach a producer that is busy with others only.
	producers, err := b.transactions.producers.CallWithin(ctx, s.reach, t, at.Partition, none{})
	if err != nil {
		return err
	}
	switch i := slices.IndexFunc(producers, func(known partition.ProducerInfo) bool { return known.ID == p.ID }); {
	case i >= 0 && producers[i].Epoch != p.Epoch:
		return fmt.Errorf("%w: producer %d is at epoch %d", partition.ErrStaleProducerEpoch, p.ID, producers[i].Epoch)
	case i < 0 || producers[i].TransactionStart < 0:
		return fmt.Errorf("%w: producer %d", partition.ErrNoTransaction, p.ID)
	}
	aborted, err := s.evict(ctx, p)
	if err != nil {
		// As for any passing trouble with a partition, the operator's tool tries again.
		return fmt.Errorf("%w: %s", replica.ErrNotLeader, err.Error())
	}
	// The producer is fenced by now, so this marker cannot meet a later transaction.
	done := make(chan error, 1)
	b.appendMarker(t, at.Partition, record.Marker{ProducerID: p.ID, ProducerEpoch: p.Epoch}, s.reach, func(err error) { done <- err })
	select {
	case err = <-done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err != nil && (!aborted || !errors.Is(err, partition.ErrNoTransaction) && !errors.Is(err, partition.ErrStaleProducerEpoch)) {
		return err
	}
	s.audit("transaction aborted", "topic", t.Name, "partition", at.Partition, "producer", p.ID, "epoch", p.Epoch)
	return nil
}

// evict fences a producer at the coordinator that knows it, if there is one.
func (s *Session) evict(ctx context.Context, p txn.Producer) (aborted bool, _ error) {
	all, err := s.listTransactions(ctx, peer.Anywhere)
	for _, t := range all {
		if t.Producer.ID == p.ID || t.MarkedID == p.ID {
			return s.broker.transactions.evict(ctx, peer.Anywhere, txn.ID{Namespace: s.Namespace(), Name: t.Name}, p)
		}
	}
	return false, err
}
