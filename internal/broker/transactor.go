package broker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"caudal/internal/access"
	"caudal/internal/coordinator"
	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/txn"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
)

const (
	// transactorPatience outlasts elections and restarts, so that those do not cost a long transaction.
	transactorPatience = 30 * time.Second
	transactorPause    = 100 * time.Millisecond
	// keptForGood is the retention of positions that no member holds on to.
	keptForGood = 100 * 365 * 24 * time.Hour
	// ownIDs begins the ids of Transactors. A client that used one could fence it, or commit half of its transaction.
	ownIDs = "__caudal/"
)

var errOwnID = fmt.Errorf("%w: those that begin with %s are the server's", access.ErrTransactionDenied, ownIDs)

// Positions are a group's, by partition.
type Positions = map[group.Partition]group.Position

// Transactor is a transactional producer for a service that acts in a session's name. Its events are
// authorized and metered as the session's. The id and the group are the service's own, and take no right.
// One goroutine uses it. After an error it is good only for Abort.
type Transactor struct {
	session  *Session
	id       txn.ID
	group    group.ID
	producer txn.Producer

	sequences map[txn.Participant]int32
	// enrolled is empty between transactions.
	enrolled map[txn.Participant]bool
	serial   int64
}

// Transactor returns once the id's earlier producers are fenced, and their transactions have ended everywhere.
func (s *Session) Transactor(ctx context.Context, name, groupName string, timeout time.Duration) (*Transactor, error) {
	t := &Transactor{
		session: s, id: txn.ID{Namespace: s.Namespace(), Name: ownIDs + name}, group: group.ID{Namespace: s.Namespace(), Name: groupName},
		sequences: map[txn.Participant]int32{}, enrolled: map[txn.Participant]bool{},
	}
	return t, outlast(ctx, func() (err error) {
		t.producer, err = s.broker.transactions.init(ctx, peer.Anywhere, t.id, txn.InitRequest{Timeout: timeout, Current: txn.NoProducer, Own: true})
		return err
	})
}

// Momentary reports an error that comes of an election, a restart or a lost connection.
func Momentary(err error) bool {
	return slices.ContainsFunc([]error{
		replica.ErrNotLeader, replica.ErrClosed, replica.ErrNotEnoughReplicas, replica.ErrNotEnoughReplicasAfterAppend,
		coordinator.ErrUnavailable, txn.ErrConcurrent, group.ErrUnstable, transport.ErrUnreachable, transport.ErrNoAnswer,
	}, func(known error) bool { return errors.Is(err, known) })
}

// outlast repeats what is safe to repeat.
func outlast(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(transactorPatience); ; {
		if err := try(); !Momentary(err) || time.Now().After(deadline) || pause(ctx, transactorPause) != nil {
			return err
		}
	}
}

func (t *Transactor) enroll(ctx context.Context, participants []txn.Participant) error {
	participants = slices.DeleteFunc(slices.Clone(participants), func(p txn.Participant) bool { return t.enrolled[p] })
	if len(participants) == 0 {
		return nil
	}
	for _, p := range participants {
		t.enrolled[p] = true // even if the answer is lost, so that Abort asks
	}
	return outlast(ctx, func() error {
		enrolled, err := t.session.broker.transactions.enroll(ctx, peer.Anywhere, t.id, txn.EnrollRequest{Producer: t.producer, Participants: participants})
		t.serial = enrolled.Serial
		return err
	})
}

// Packed is a batch without a producer, on its way to a partition.
type Packed struct {
	Topic     TopicRef
	Partition int32
	Batch     record.Batch
	// Refusal is why Produce would not take it. It is then no part of the transaction.
	Refusal error
}

// Append stores the batches that it does not refuse, side by side. No two are for one partition.
func (t *Transactor) Append(ctx context.Context, batches []Packed) error {
	if err := t.session.AwaitTurn(ctx); err != nil {
		return err
	}
	var writes []Write
	var participants []txn.Participant
	for i := range batches {
		b := &batches[i]
		w := Write{Topic: b.Topic, Partition: b.Partition, Append: &partition.Append{Batch: b.Batch}}
		if b.Refusal = outlast(ctx, func() error { return t.session.checkWrite(&w, nil) }); b.Refusal != nil {
			t.session.CountRefused(b.Topic, b.Refusal)
			continue
		}
		p := txn.Participant{Topic: w.topic.ID, Index: b.Partition}
		b.Batch.SetTransactional()
		b.Batch.SetProducer(t.producer.ID, t.producer.Epoch, t.sequences[p])
		t.sequences[p] = (t.sequences[p] + int32(b.Batch.Count())) & math.MaxInt32
		writes, participants = append(writes, w), append(participants, p)
	}
	if err := t.enroll(ctx, participants); err != nil {
		return err
	}
	return outlast(ctx, func() (err error) {
		writes, err = t.appendOnce(ctx, writes)
		return err
	})
}

type landings chan struct{}

func (l landings) Done() { l <- struct{}{} }

// appendOnce returns the writes that have failed. Their sequences make it safe to send them again.
func (t *Transactor) appendOnce(ctx context.Context, writes []Write) (failed []Write, err error) {
	landed, appends := make(landings, len(writes)), make([]partition.Append, len(writes))
	for i, w := range writes {
		// A failed append may keep its batch.
		appends[i] = partition.Append{Batch: slices.Clone(w.Append.Batch), Transaction: t.serial, Done: landed}
		t.session.startAppend(w.topic, w.Partition, &appends[i])
	}
	for range writes {
		select {
		case <-landed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	for i := range appends {
		if appends[i].Err != nil {
			if failed = append(failed, writes[i]); err == nil || Momentary(err) {
				err = appends[i].Err
			}
		}
	}
	return failed, err
}

// Commit stores the positions together with the events, unless allowed fails. That is asked while the
// positions are stored and undecided, so whoever reads them after it has begun to refuse waits for the outcome.
func (t *Transactor) Commit(ctx context.Context, positions Positions, allowed func(context.Context) error) error {
	if len(positions) > 0 {
		if err := t.enroll(ctx, []txn.Participant{{Group: t.group.Name}}); err != nil {
			return err
		}
		within := &group.Transaction{ProducerID: t.producer.ID, ProducerEpoch: t.producer.Epoch, Serial: t.serial}
		if err := t.session.storePositions(ctx, t.group, positions, within); err != nil {
			return err
		}
	}
	if len(t.enrolled) == 0 {
		return nil
	}
	if err := outlast(ctx, func() error { return allowed(ctx) }); err != nil {
		return err
	}
	return t.end(ctx, true)
}

// Abort ends the ongoing transaction, if there is one.
func (t *Transactor) Abort(ctx context.Context) error {
	if len(t.enrolled) == 0 {
		return nil
	}
	return t.end(ctx, false)
}

func (t *Transactor) end(ctx context.Context, commit bool) error {
	err := outlast(ctx, func() error {
		_, err := t.session.broker.transactions.end(ctx, peer.Anywhere, t.id, txn.EndRequest{Producer: t.producer, Commit: commit})
		return err
	})
	if err == nil {
		clear(t.enrolled)
	}
	return err
}

// OwnPositions reads a service's group. A stable query waits until no transaction may replace the answer. It checks no rights.
func (s *Session) OwnPositions(ctx context.Context, groupName string, q group.Query) (Positions, error) {
	id, positions := group.ID{Namespace: s.Namespace(), Name: groupName}, Positions{}
	return positions, outlast(ctx, func() error {
		fetched, err := s.broker.groups.positions.call(ctx, s, id, q)
		for p, f := range fetched {
			if positions[p] = f.Position; f.Unstable {
				return group.ErrUnstable
			}
		}
		return err
	})
}

// StoreOwnPositions sets positions in a service's group, outside any transaction. It checks no rights.
func (s *Session) StoreOwnPositions(ctx context.Context, groupName string, positions Positions) error {
	return s.storePositions(ctx, group.ID{Namespace: s.Namespace(), Name: groupName}, positions, nil)
}

func (s *Session) storePositions(ctx context.Context, id group.ID, positions Positions, within *group.Transaction) error {
	return outlast(ctx, func() error {
		_, err := s.broker.groups.commit.call(ctx, s, id, group.Commit{
			Caller: group.Caller{Generation: group.NoGeneration}, Positions: positions, Transaction: within, Retention: keptForGood,
		})
		return err
	})
}
