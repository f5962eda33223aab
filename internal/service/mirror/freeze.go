package mirror

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/replica/transport"
)

const syncCall = "mirror.sync"

// Settle prepares a namespace whose topics are frozen for being drained as a source. Once it returns, no event can be
// added to them, not even one that was on its way. Transactions can still end, and it counts the open ones
// once for each of their partitions. It waits for every node that is up, since any may come to lead.
func (s *Service) Settle(ctx context.Context, session *broker.Session) (open int, err error) {
	if err := s.authorize(ctx, session, changeRight); err != nil {
		return 0, err
	}
	for _, n := range s.cluster.Live() {
		if n.ID == s.cluster.Self() {
			continue
		}
		if _, err := transport.Call[struct{}, struct{}](ctx, s.cluster.Network(), n.ID, syncCall, struct{}{}); err != nil {
			return 0, fmt.Errorf("node %d: %w", n.ID, err)
		}
	}
	topics := slices.Collect(s.cluster.View().Topics(session.Namespace()))
	counts, err := atLeaders(ctx, topics, s.settle, struct{}{})
	for _, n := range counts {
		open += n
	}
	return open, err
}

func (s *Service) syncHere(ctx context.Context, _ int32, _ struct{}) (struct{}, error) {
	return struct{}{}, s.cluster.Sync(ctx)
}

func settleHere(ctx context.Context, p peer.Led, _ struct{}) (open int, err error) {
	if _, err = p.Settle(ctx); err == nil {
		err = p.Sync(ctx)
	}
	return p.OpenTransactions(), err
}

// atLeaders calls a method for each of the topics' partitions, many at a time so that they share journal rounds.
func atLeaders[Q, R any](ctx context.Context, topics []*cluster.Topic, method *peer.Method[Q, R], q Q) ([]R, error) {
	total := 0
	for _, t := range topics {
		total += len(t.Partitions)
	}
	results, next := make([]R, total), 0
	var calls errgroup.Group
	calls.SetLimit(256)
	for _, t := range topics {
		for index := range int32(len(t.Partitions)) {
			result := &results[next]
			next++
			calls.Go(func() (err error) {
				*result, err = method.Call(ctx, t, index, q)
				return err
			})
		}
	}
	return results, calls.Wait()
}
