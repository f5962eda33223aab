package broker

import (
	"context"
	"fmt"
	"strings"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator"
	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/txn"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/replica"
)

// transactions are this node's coordinator, and the operations at each id's own.
type transactions struct {
	service   *txn.Service
	init      txnMethod[txn.InitRequest, txn.Producer]
	enroll    txnMethod[txn.EnrollRequest, txn.Enrollment]
	end       txnMethod[txn.EndRequest, txn.Producer]
	evict     txnMethod[txn.Producer, bool]
	describe  txnMethod[none, txn.Description]
	list      *peer.Method[string, []txn.Summary]
	forget    *peer.Method[string, none]
	producers *peer.Method[none, []partition.ProducerInfo]
}

func (b *Broker) openTransactions() {
	service := txn.Open(txn.Options{Cluster: b.cluster, Logger: b.logger, Mark: b.mark})
	b.transactions = transactions{
		service: service,
		init:    registerForTransaction(b, "txn.init", service.Init),
		enroll:  registerForTransaction(b, "txn.enroll", b.enroll),
		end:     registerForTransaction(b, "txn.end", service.End),
		evict:   registerForTransaction(b, "txn.evict", service.Evict),
		describe: registerForTransaction(b, "txn.describe", func(ctx context.Context, id txn.ID, _ none) (txn.Description, error) {
			return service.Describe(ctx, id)
		}),
		list: peer.Register(b.router, "txn.list", func(ctx context.Context, p peer.Led, namespace string) ([]txn.Summary, error) {
			return service.List(ctx, p.Index, namespace)
		}),
		forget: peer.Register(b.router, "txn.forget", func(ctx context.Context, p peer.Led, namespace string) (none, error) {
			return none{}, service.Forget(ctx, p.Index, namespace)
		}),
		producers: peer.Register(b.router, "producers", func(ctx context.Context, p peer.Led, _ none) ([]partition.ProducerInfo, error) {
			return p.Producers(ctx)
		}),
	}
}

func (b *Broker) closeTransactions() { b.transactions.service.Close() }

// A txnMethod is a call at an id's coordinator. Trouble with reaching that is coordinator.ErrUnavailable.
type txnMethod[Q, R any] func(ctx context.Context, reach peer.Reach, id txn.ID, q Q) (R, error)

type txnRequest[Q any] struct {
	ID   txn.ID
	Body Q
}

func registerForTransaction[Q, R any](b *Broker, name string, handle func(context.Context, txn.ID, Q) (R, error)) txnMethod[Q, R] {
	method := peer.Register(b.router, name, func(ctx context.Context, _ peer.Led, q txnRequest[Q]) (R, error) {
		return handle(ctx, q.ID, q.Body)
	})
	return func(ctx context.Context, reach peer.Reach, id txn.ID, q Q) (R, error) {
		t, shard := b.transactionHome(id)
		result, err := method.CallWithin(ctx, reach, t, shard, txnRequest[Q]{id, q})
		return result, forGroup(err)
	}
}

func (b *Broker) transactionHome(id txn.ID) (*cluster.Topic, int32) {
	t := b.cluster.Internal(cluster.TransactionsTopic)
	return t, coordinator.Home(id.Namespace, id.Name, len(t.Partitions))
}

// transaction authorizes an operation on a transactional id, and places it in the session's namespace.
func (s *Session) transaction(op access.Operation, name string) (txn.ID, error) {
	if op == access.UseTransaction && strings.HasPrefix(name, ownIDs) {
		return txn.ID{}, errOwnID
	}
	return txn.ID{Namespace: s.Namespace(), Name: name}, forGroup(s.authorize(op, name))
}

// TransactionCoordinator is the node to which a transactional producer should connect.
func (s *Session) TransactionCoordinator(name string) (node int32, err error) {
	id, err := s.transaction(access.DescribeTransaction, name)
	if err != nil {
		return cluster.NoNode, err
	}
	t, shard := s.broker.transactionHome(id)
	if node = s.broker.cluster.Leader(t.Partitions[shard]).Node; node == cluster.NoNode {
		return node, forGroup(replica.ErrNoLeader)
	}
	return node, nil
}

// InitProducer gives the client the producer for a transactional id. It fences
// the id's earlier producers, and aborts what they have left open.
func (s *Session) InitProducer(ctx context.Context, name string, r txn.InitRequest) (txn.Producer, error) {
	id, err := s.transaction(access.UseTransaction, name)
	if err != nil {
		return txn.NoProducer, err
	}
	return s.broker.transactions.init(ctx, s.reach, id, r)
}

// AddPartitions adds all of the partitions to the ongoing transaction, or none.
// It returns why it has refused any of them, or else what has failed the call.
func (s *Session) AddPartitions(ctx context.Context, name string, p txn.Producer, partitions []TopicPartition) (map[TopicPartition]error, error) {
	id, err := s.transaction(access.UseTransaction, name)
	if err != nil {
		return nil, err
	}
	r, refused := txn.EnrollRequest{Producer: p}, map[TopicPartition]error{}
	for _, named := range partitions {
		if t, err := s.topicWith(access.Produce, TopicRef{Name: named.Topic}, named.Partition); err != nil {
			refused[named] = forGroup(err)
		} else {
			r.Participants = append(r.Participants, txn.Participant{Topic: t.ID, Index: named.Partition})
		}
	}
	if len(refused) > 0 {
		return refused, nil
	}
	_, err = s.broker.transactions.enroll(ctx, s.reach, id, r)
	return nil, err
}

// AddGroup lets the ongoing transaction commit offsets for a group.
func (s *Session) AddGroup(ctx context.Context, name string, p txn.Producer, groupName string) error {
	id, _, err := s.groupInTransaction(ctx, name, groupName)
	if err == nil {
		_, err = s.broker.transactions.enroll(ctx, s.reach, id, txn.EnrollRequest{Producer: p, Participants: []txn.Participant{{Group: groupName}}})
	}
	return err
}

// TransactionalCommit says who commits offsets in a transaction.
type TransactionalCommit struct {
	Name     string // the transactional id
	Producer txn.Producer
	Group    string
	Caller   group.Caller
	// Add first does what AddGroup does, unless every offset is refused.
	Add bool
}

// CommitInTransaction is CommitOffsets for offsets that count only if the transaction commits.
func (s *Session) CommitInTransaction(ctx context.Context, c TransactionalCommit, offsets []GroupOffset) error {
	id, groupID, err := s.groupInTransaction(ctx, c.Name, c.Group)
	if err != nil {
		return err
	}
	positions := s.checkPositions(offsets)
	if len(positions) == 0 {
		return nil
	}
	enrolled, err := s.broker.transactions.enroll(ctx, peer.Anywhere, id, txn.EnrollRequest{
		Producer: c.Producer, Participants: []txn.Participant{{Group: c.Group}}, VerifyOnly: !c.Add,
	})
	switch {
	case err != nil:
		return err
	case len(enrolled.Missing) > 0:
		return txn.ErrNotAdded
	}
	_, err = s.broker.groups.commit.call(ctx, s, groupID, group.Commit{
		Caller: c.Caller, Positions: positions,
		Transaction: &group.Transaction{ProducerID: c.Producer.ID, ProducerEpoch: c.Producer.Epoch, Serial: enrolled.Serial},
	})
	return err
}

func (s *Session) groupInTransaction(ctx context.Context, name, groupName string) (id txn.ID, groupID group.ID, err error) {
	if id, err = s.transaction(access.UseTransaction, name); err == nil {
		groupID, err = s.groupToMove(ctx, groupName)
	}
	if err == nil && len(groupName) > group.MaxNameBytes {
		err = fmt.Errorf("%w: it has more than %d bytes", group.ErrInvalidName, group.MaxNameBytes)
	}
	return id, groupID, err
}

// EndTransaction returns once the decision is durable, with the producer for the
// next transaction. Readers see the outcome when the markers have followed.
func (s *Session) EndTransaction(ctx context.Context, name string, r txn.EndRequest) (txn.Producer, error) {
	id, err := s.transaction(access.UseTransaction, name)
	if err != nil {
		return txn.NoProducer, err
	}
	return s.broker.transactions.end(ctx, s.reach, id, r)
}
