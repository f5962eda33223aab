package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A workload says how the clients behave.
type workload struct {
	addresses []string
	// unpaced producers send as fast as they can.
	unpaced bool
	// unprepared clients expect no fault: they keep the default time-outs, and the first producer is not idempotent.
	unprepared bool
	// transactional adds the tellers and the auditors.
	transactional bool
}

// traffic is the clients that stay up while faults come and go.
type traffic struct {
	workload
	*recorder
	t *testing.T
	// ctx ends when a client has met what no fault excuses.
	ctx  context.Context
	fail context.CancelCauseFunc

	clients             []*kgo.Client
	stopSending, stop   context.CancelFunc
	sending, everything sync.WaitGroup
	replyLosses         atomic.Int64
}

// startTraffic creates the topic, and returns once all clients are at work.
func startTraffic(t *testing.T, w workload) *traffic {
	c := &traffic{workload: w, recorder: newRecorder(), t: t}
	c.ctx, c.fail = context.WithCancelCause(t.Context())
	// Short segments bring new files into the run.
	settings := map[string]*string{"segment.bytes": new("4194304")}
	created, err := kadm.NewClient(connect(t, w.addresses[0])).CreateTopics(patient(t), partitions, -1, settings, topic, transfers)
	must(t, errors.Join(err, created.Error()))

	var running, sending context.Context
	running, c.stop = context.WithCancel(c.ctx)
	sending, c.stopSending = context.WithCancel(running)
	for i := range producers {
		var options []kgo.Opt
		if w.unprepared && i == 0 {
			options = append(options, kgo.DisableIdempotentWrite())
		}
		client := c.connect(options...)
		c.sending.Go(func() { c.produce(sending, client, i) })
	}
	applications := []func(context.Context){c.follower(), c.member(), c.member(), c.ledger(), c.observer()}
	if w.transactional {
		for i := range deserter + 1 {
			c.sending.Go(func() { c.transact(running, sending, i) })
		}
		for kind := range auditors {
			applications = append(applications, c.auditor(kind))
		}
	}
	for _, work := range applications {
		c.everything.Go(func() { work(running) })
	}
	t.Cleanup(func() {
		c.end()
		t.Log("errors passed on to applications:", c.tallyComplaints())
	})
	must(t, c.progress(1))
	return c
}

// progress waits for every client to get on, and ends the traffic if one is stuck.
func (c *traffic) progress(strides int) error { return c.progressOf(strides, c.transactional) }

func (c *traffic) progressOf(strides int, transactions bool) error {
	began := time.Now()
	slowest, err := c.awaitProgress(c.ctx, strides, transactions)
	if err != nil {
		c.fail(err)
	} else if took := time.Since(began); took > 3*time.Second {
		c.t.Logf("%v took %s to get on", slowest, took.Round(time.Second))
	}
	return err
}

func (c *traffic) options(more ...kgo.Opt) []kgo.Opt {
	backOff := func(tries int) time.Duration { return 10 * time.Millisecond << min(tries, 6) }
	options := []kgo.Opt{
		kgo.SeedBrokers(c.addresses...), kgo.Dialer(c.dial),
		kgo.RetryBackoffFn(backOff), kgo.MetadataMinAge(100 * time.Millisecond), kgo.FetchMaxWait(250 * time.Millisecond),
	}
	if !c.unprepared {
		// franz-go leaves a coordinator that hangs only when Metadata no longer lists it.
		options = append(options, kgo.RequestTimeoutOverhead(time.Second), kgo.ProduceRequestTimeout(time.Second), kgo.MetadataMaxAge(time.Second),
			kgo.SessionTimeout(6*time.Second), kgo.RebalanceTimeout(3*time.Second))
	}
	return append(options, more...)
}

// connectAfterwards makes a client for a cluster whose faults are over.
func (c *traffic) connectAfterwards(options ...kgo.Opt) *kgo.Client {
	return connect(c.t, c.addresses[0], append(options, kgo.RetryBackoffFn(func(int) time.Duration { return time.Second }))...)
}

func (c *traffic) connect(options ...kgo.Opt) *kgo.Client {
	client := connect(c.t, c.addresses[0], c.options(options...)...)
	c.clients = append(c.clients, client)
	return client
}

// loseReplies breaks each connection as its next reply arrives, so that clients repeat what has been done.
func (c *traffic) loseReplies() { c.replyLosses.Add(1) }

type lossyConn struct {
	net.Conn
	doomed func() bool
}

func (c *traffic) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	before := c.replyLosses.Load()
	return lossyConn{conn, func() bool { return c.replyLosses.Load() > before }}, nil
}

func (c lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.doomed() {
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)}
	}
	return n, err
}

// drain stops the producers, and waits until all that they sent is acknowledged, read, and committed by the group.
func (c *traffic) drain() error {
	c.stopSending()
	// A teller goes on until it has ended a transaction.
	defer time.AfterFunc(patience, func() { c.fail(errors.New("the clients cannot finish")) }).Stop()
	c.sending.Wait()
	return c.awaitState(c.ctx, func() error {
		for producer, sent := range c.sent {
			if left := sent - c.steps[activity{producing, producer}]; left > 0 {
				return fmt.Errorf("producer %d waits for %d acknowledgements", producer, left)
			}
		}
		read := map[int32]int64{}
		for _, s := range c.shown[following] {
			read[s.partition] = s.offset + 1
		}
		for p := range int32(partitions) {
			if end, committed := c.floors[mark{partition: p}], c.floors[mark{group, p}]; min(read[p], committed) < end {
				return fmt.Errorf("partition %d ends at %d, and is read up to %d and committed up to %d", p, end, read[p], committed)
			}
		}
		return context.Cause(c.ctx)
	})
}

// end stops the clients wherever they are.
func (c *traffic) end() {
	c.stop()
	c.sending.Wait()
	c.everything.Wait()
	var closing sync.WaitGroup
	for _, client := range c.clients {
		closing.Go(client.Close)
	}
	closing.Wait()
}

// verify drains and ends the traffic, reads the topic, and checks the history
// against that and against what the readers were shown.
func (c *traffic) verify() error {
	undrained := c.drain()
	var offsets []sighting
	if c.transactional && undrained == nil {
		offsets, undrained = c.settleTransactions()
	}
	c.end()
	if c.transactional && undrained == nil {
		if err := c.verifyTransactions(offsets); err != nil {
			return err
		}
	}
	var stored []sighting
	readTopic(patient(c.t), c.t, c.connectAfterwards(), topic, func(r *kgo.Record) { stored = append(stored, sight(r)) })
	if err := errors.Join(undrained, c.checkCopy("the topic", stored), c.checkMarks()); err != nil {
		return err
	}
	c.t.Logf("%d events, %d commits, %d readings of offsets", len(stored), len(c.commits), len(c.readings))
	// A group may be given an event again, but must skip none.
	consumed := slices.Compact(slices.SortedFunc(slices.Values(c.shown[consuming]), func(a, b sighting) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.offset, b.offset))
	}))
	return errors.Join(c.checkCopy(following, c.shown[following]), c.checkCopy(consuming, consumed))
}

func (c *traffic) checkCopy(holder string, events []sighting) (err error) {
	if c.locked(func() { err = c.check(events) }); err != nil {
		return fmt.Errorf("%s: %w", holder, err)
	}
	return nil
}
