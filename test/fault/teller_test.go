package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

const (
	transfers = "transfers"
	// The even tellers speak the classic protocol, and the odd ones KIP-890's second version.
	tellers = 4
	// The deserter leaves each transaction open, under an id that nobody uses again, so that only a time-out ends it.
	deserter = tellers
)

// A fate is how a teller means to end a transaction.
type fate string

const (
	commits fate = "committed"
	aborts  fate = "aborted"
	// The teller's successor fences it.
	crashes fate = "abandoned"
	// The abort and the last write race each other.
	overtaken fate = "overtaken"
)

var fates = []fate{commits, commits, commits, commits, commits, commits, aborts, aborts, crashes, overtaken}

// A teller runs transactions. After any error it starts afresh with a new client.
type teller struct {
	*traffic
	index        int
	rng          *rand.Rand
	gap, timeout time.Duration

	wire   *wire
	client *kgo.Client
}

func (t *teller) classic() bool { return t.index%2 == 0 }

func (id transactionID) group() string { return fmt.Sprint("teller-", id.teller, "-", id.number) }

// transact works until sending ends, and then on until it leaves no transaction open.
func (c *traffic) transact(running, sending context.Context, index int) {
	t := &teller{
		traffic: c, index: index, rng: rand.New(rand.NewPCG(*seed, uint64(1+index))), gap: 100 * time.Millisecond, timeout: 5 * time.Second, wire: new(wire),
	}
	if index == deserter {
		t.gap, t.timeout = 3*time.Second, 500*time.Millisecond
	}
	defer t.retire()
	for number, open := 0, false; rest(sending, t.gap) || open && rest(running, t.gap); number++ {
		f := fates[t.rng.IntN(len(fates))]
		if index == deserter {
			f = crashes
		}
		ctx, cancel := context.WithTimeout(running, 5*time.Second)
		err := t.run(ctx, transactionID{index, number}, f)
		cancel()
		if c.succeeded(running, transacting, err) {
			c.did(activity{string(f), index})
		}
		if err != nil || f == crashes || f == overtaken {
			t.retire()
		}
		open = index != deserter && (err != nil || f == crashes)
	}
}

func (t *teller) retire() {
	if t.client != nil {
		t.client.Close()
		t.client = nil
	}
}

func (t *teller) name(id transactionID) string {
	if t.index == deserter {
		return id.group()
	}
	return fmt.Sprint("teller-", t.index)
}

func (t *teller) begin(ctx context.Context, id transactionID) (err error) {
	if t.client == nil {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 5) // Later ones need topic ids.
		if t.classic() {
			for key, version := range map[kmsg.Key]int16{kmsg.Produce: 11, kmsg.EndTxn: 4, kmsg.TxnOffsetCommit: 4} {
				versions.SetMaxKeyVersion(key.Int16(), version)
			}
		}
		t.wire = &wire{dial: t.dial, withheld: make(chan request, 1)}
		t.client, err = newClient(t.addresses[0], t.options(
			kgo.TransactionalID(t.name(id)), kgo.TransactionTimeout(t.timeout), kgo.MaxVersions(versions), kgo.Dialer(t.wire.connect),
		)...)
		if err == nil {
			// A client that begins before any server has answered it falls back on the classic protocol.
			_, _, err = t.client.ProducerID(ctx)
		}
		if err != nil {
			return err
		}
	}
	t.locked(func() { t.transactions.sent[t.index] = id.part(partsPerTransaction).number })
	return t.client.BeginTransaction()
}

func (t *teller) run(ctx context.Context, id transactionID, f fate) error {
	late := t.wire.takeCopies()
	for _, r := range late {
		if r.key() == kmsg.EndTxn && (r.version() < 5) != t.classic() {
			t.fail(fmt.Errorf("teller %d speaks the wrong protocol: EndTxn v%d", t.index, r.version()))
		}
	}
	if !t.wire.withholding.Load() && t.rng.IntN(3) > 0 {
		late = nil
	}
	// The classic protocol cannot tell a transaction from the next in its epoch. So late
	// requests come between the two, and a new epoch begins if one may come later still.
	if t.classic() {
		if t.deliverLate(ctx, late) != nil || t.wire.inDoubt.Load() {
			t.retire()
		}
		late = nil
	}
	if err := t.begin(ctx, id); err != nil {
		return err
	}
	first, err := t.write(ctx, id, 0, 1)
	if err == nil {
		err = t.commitOffset(ctx, id)
	}
	if err != nil {
		return err
	}
	if f == overtaken {
		return t.overtake(ctx, id)
	}
	last, err := t.write(ctx, id, 2)
	if err != nil {
		return err
	}
	_ = t.deliverLate(ctx, late) // They may do no harm, whenever they arrive.
	// Nothing may be visible yet.
	if _, err := t.readOffsets(ctx, t.client, false, id); err != nil || f == crashes {
		return err
	}
	if f == aborts {
		return t.client.EndTransaction(ctx, kgo.TryAbort)
	}
	t.locked(func() { t.transactions.commitSent[id] = true })
	if err := t.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return err
	}
	parts := append(slices.Concat(first, last), id.offsetAt(int64(id.number)))
	t.locked(func() { t.transactions.promised = append(t.transactions.promised, parts...) })
	return nil
}

func (t *teller) deliverLate(ctx context.Context, late []request) error {
	t.locked(func() { t.steps[activity{kind: delaying}] += len(late) })
	return deliver(ctx, late...)
}

func (id transactionID) record(part int) *kgo.Record {
	return &kgo.Record{Topic: transfers, Partition: int32((id.number + part) % partitions), Key: id.part(part).key()}
}

// write returns when ctx ends, which ProduceSync would not with a batch in flight.
func (t *teller) write(ctx context.Context, id transactionID, parts ...int) (written []sighting, _ error) {
	results := make(chan kgo.ProduceResult, len(parts))
	for _, part := range parts {
		t.client.Produce(ctx, id.record(part), func(r *kgo.Record, err error) { results <- kgo.ProduceResult{Record: r, Err: err} })
	}
	for range parts {
		select {
		case result := <-results:
			if result.Err != nil {
				return nil, fmt.Errorf("write: %w", result.Err)
			}
			written = append(written, sightTransfer(result.Record))
		case <-ctx.Done():
			return nil, fmt.Errorf("write: %w", ctx.Err())
		}
	}
	return written, nil
}

// commitOffset makes its own requests, since franz-go commits only what the client has consumed.
func (t *teller) commitOffset(ctx context.Context, id transactionID) error {
	producer, epoch, err := t.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	if t.classic() {
		add := kmsg.AddOffsetsToTxnRequest{TransactionalID: t.name(id), ProducerID: producer, ProducerEpoch: epoch, Group: id.group()}
		added, err := add.RequestWith(ctx, t.client)
		if err == nil {
			err = kerr.ErrorForCode(added.ErrorCode)
		}
		if err != nil {
			return fmt.Errorf("add the group: %w", err)
		}
	}
	commit := kmsg.TxnOffsetCommitRequest{
		TransactionalID: t.name(id), ProducerID: producer, ProducerEpoch: epoch, Group: id.group(), Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: transfers, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: int64(id.number), LeaderEpoch: -1}},
		}},
	}
	answer, err := commit.RequestWith(ctx, t.client)
	if err == nil {
		err = kerr.ErrorForCode(answer.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("commit the offset: %w", err)
	}
	return nil
}

// overtake aborts behind the client's back, as the application would whose write had timed out.
func (t *teller) overtake(ctx context.Context, id transactionID) error {
	producer, epoch, err := t.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	t.wire.withholding.Store(true)
	t.client.Produce(ctx, id.record(2), nil)
	var write request
	select {
	case write = <-t.wire.withheld:
	case <-ctx.Done():
		return fmt.Errorf("withhold a write: %w", ctx.Err())
	}
	delivered := make(chan error)
	time.AfterFunc(time.Duration(t.rng.IntN(3000))*time.Microsecond, func() { delivered <- t.deliverLate(ctx, []request{write}) })
	abort := kmsg.EndTxnRequest{TransactionalID: t.name(id), ProducerID: producer, ProducerEpoch: epoch}
	answer, err := abort.RequestWith(ctx, t.client)
	if err == nil {
		err = kerr.ErrorForCode(answer.ErrorCode)
	}
	return errors.Join(err, <-delivered)
}
