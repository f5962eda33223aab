package broker

import (
	"context"

	"golang.org/x/sync/errgroup"

	"caudal/internal/cluster"
	"caudal/internal/peer"
)

// forgetNamespace durably drops the transactional ids, groups and offsets that are kept under a
// deleted namespace's name, and ends the calls that wait on them. It may be repeated, and does
// nothing while a namespace has that name.
func (b *Broker) forgetNamespace(ctx context.Context, name string) error {
	// Transactions go first, since their markers leave traces in groups.
	if err := b.atEveryShard(ctx, cluster.TransactionsTopic, b.transactions.forget, name); err != nil {
		return err
	}
	return b.atEveryShard(ctx, cluster.GroupsTopic, b.groups.forget, name)
}

func (b *Broker) atEveryShard(ctx context.Context, topic string, method *peer.Method[string, none], namespace string) error {
	t := b.cluster.Internal(topic)
	var calls errgroup.Group
	for i := range t.Partitions {
		calls.Go(func() error {
			_, err := method.Call(ctx, t, int32(i), namespace)
			return err
		})
	}
	return forGroup(calls.Wait())
}
