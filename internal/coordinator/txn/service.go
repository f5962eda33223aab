package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/coordinator"
	"caudal/internal/record"
)

// The pauses between attempts at markers double from the shortest to the longest.
const (
	shortestPause = 10 * time.Millisecond
	longestPause  = time.Second
	// complaintInterval is how long markers may fail before, and between, lines in the log.
	complaintInterval = 30 * time.Second
)

// Options configure a Service.
type Options struct {
	Cluster *cluster.Cluster
	Logger  *slog.Logger
	// Mark tries once to store an ending's markers. It returns the participants
	// that may lack theirs, and why one of them does.
	Mark func(context.Context, Ending) ([]Participant, error)
}

// Service is the transactional ids that this node coordinates, of every
// namespace. It is safe for concurrent use.
type Service struct {
	options Options
	runtime *coordinator.Runtime[*machine]
}

// Open returns at once. Calls wait for their id to be loaded.
func Open(o Options) *Service {
	o.Logger = o.Logger.With("coordinator", "transactions")
	s := &Service{options: o}
	create := func() *machine { return newMachine(s.mark) }
	s.runtime = coordinator.Start(coordinator.Internal(o.Cluster, cluster.TransactionsTopic), create, o.Logger)
	return s
}

// Close ends the calls that are waiting. It must come before the partitions close.
func (s *Service) Close() { s.runtime.Close() }

// mark never gives up, since the transaction is decided.
func (s *Service) mark(ctx context.Context, e Ending) {
	complained := time.Now()
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		var err error
		if e.Participants, err = s.options.Mark(ctx, e); len(e.Participants) == 0 {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		if time.Since(complained) > complaintInterval {
			complained = time.Now()
			s.options.Logger.Warn("a transaction cannot end yet, and holds up readers of committed events",
				"namespace", e.ID.Namespace, "transactional_id", e.ID.Name, "missing_markers", len(e.Participants), "error", err)
		}
	}
}

// await runs an operation on the shard of an id.
func await[T any](ctx context.Context, s *Service, id ID, operation func(*machine, *step, coordinator.Reply[T])) (none T, _ error) {
	if err := id.check(); err != nil {
		return none, err
	}
	return coordinator.Await(ctx, s.runtime.Shard(id.Namespace, id.Name), operation)
}

// withSpare runs an operation, and again with a spare producer id if it needs one.
func (s *Service) withSpare(ctx context.Context, id ID, operation func(*machine, *step, int64, producerReply)) (Producer, error) {
	try := func(spare int64) (Producer, error) {
		return await(ctx, s, id, func(m *machine, st *step, reply producerReply) { operation(m, st, spare, reply) })
	}
	p, err := try(record.NoProducer)
	if !errors.Is(err, errNeedsID) {
		return p, err
	}
	spare, err := s.options.Cluster.NewProducerID(ctx)
	if err != nil {
		return p, fmt.Errorf("%w: %s", coordinator.ErrUnavailable, err.Error())
	}
	return try(spare)
}

// Init gives a client its producer, and fences the id's earlier ones.
func (s *Service) Init(ctx context.Context, id ID, r InitRequest) (Producer, error) {
	if err := r.check(id); err != nil {
		return NoProducer, err
	}
	return s.withSpare(ctx, id, func(m *machine, st *step, spare int64, reply producerReply) { m.init(st, id, r, spare, reply) })
}

// Enroll adds participants to the ongoing transaction, or checks that they are in it.
func (s *Service) Enroll(ctx context.Context, id ID, r EnrollRequest) (Enrollment, error) {
	return await(ctx, s, id, func(m *machine, st *step, reply coordinator.Reply[Enrollment]) { m.enroll(st, id, r, reply) })
}

// End returns once the decision is durable, with the producer for the next
// transaction. The markers follow.
func (s *Service) End(ctx context.Context, id ID, r EndRequest) (Producer, error) {
	return s.withSpare(ctx, id, func(m *machine, st *step, spare int64, reply producerReply) { m.end(st, id, r, spare, reply) })
}

// Evict treats a producer as if it had timed out, and waits for the markers of
// its transaction. It reports whether they were those of an abort.
func (s *Service) Evict(ctx context.Context, id ID, p Producer) (aborted bool, err error) {
	return await(ctx, s, id, func(m *machine, st *step, reply coordinator.Reply[bool]) { m.evict(st, id, p, reply) })
}

// Describe gives an id's state and participants.
func (s *Service) Describe(ctx context.Context, id ID) (Description, error) {
	return await(ctx, s, id, func(m *machine, st *step, reply coordinator.Reply[Description]) {
		described, err := m.describe(id)
		reply.Send(st, described, err)
	})
}

// List gives the ids that one shard has in a namespace.
func (s *Service) List(ctx context.Context, shard int32, namespace string) ([]Summary, error) {
	return coordinator.Do(ctx, s.runtime.Shards()[shard], func(m *machine, _ *step) ([]Summary, error) {
		return m.list(namespace), nil
	})
}
