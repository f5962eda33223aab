package fault

import (
	"context"
	"maps"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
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
	// whole adds the other protocols, a compacted topic, capture and a mirror.
	whole *product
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
	// troubled is true during a fault.
	troubled atomic.Bool
	patience time.Duration
	inMirror kgo.Opt
}

// startTraffic creates the topics, and starts the clients.
func startTraffic(t *testing.T, w workload) *traffic {
	c := &traffic{workload: w, recorder: newRecorder(), t: t, patience: patience}
	c.ctx, c.fail = context.WithCancelCause(t.Context())
	c.createTopics()

	var running, sending context.Context
	running, c.stop = context.WithCancel(c.ctx)
	sending, c.stopSending = context.WithCancel(running)
	for i, p := range producers {
		if p.protocol == overKafka {
			var options []kgo.Opt
			if w.unprepared && i == 0 {
				options = append(options, kgo.DisableIdempotentWrite())
			}
			client := c.connect(options...)
			c.sending.Go(func() { c.produce(sending, client, i) })
		} else if w.whole != nil {
			c.sending.Go(func() { c.sendOnce(sending, i) })
		} else {
			continue
		}
		c.strides[activity{producing, i}] = p.stride
	}
	applications := []func(context.Context){c.follower(), c.member(), c.member(), c.ledger(), c.observer()}
	c.expect(following, partitions, 20)
	c.expect(consuming, partitions, 20)
	c.expect(committing, 1, 3)
	c.expect(observing, 1, 2)
	if w.transactional {
		for i := range deserter + 1 {
			c.sending.Go(func() { c.transact(running, sending, i) })
		}
		c.expect(string(commits), tellers, 1)
		for kind := range auditors {
			applications = append(applications, c.auditor(kind))
			c.expect(kind, partitions, 2)
		}
	}
	if w.whole != nil {
		client := c.connect()
		c.sending.Go(func() { c.keepBalances(running, sending, client) })
		applications = append(applications, c.wander(receiving, c.receive), c.wander(polling, c.pollBridge))
		c.expect(balancing, 1, 4)
		c.expect(receiving, partitions, 20)
		c.expect(polling, partitions, 20)
	}
	for _, work := range applications {
		c.everything.Go(func() { work(running) })
	}
	t.Cleanup(func() {
		c.end()
		t.Log("errors passed on to applications:", c.tallyComplaints())
	})
	return c
}

func (c *traffic) createTopics() {
	var options []kgo.Opt
	// Short segments bring new files into the run.
	short := map[string]*string{"segment.bytes": new("4194304")}
	settings := map[string]map[string]*string{topic: maps.Clone(short), transfers: short}
	if c.whole != nil {
		options, settings[balances] = append(options, login(c.whole.rootKey)), compacted
		maps.Copy(settings[topic], captured)
		maps.Copy(settings[transfers], captured)
	}
	admin := kadm.NewClient(connect(c.t, c.addresses[0], options...))
	for name, its := range settings {
		_, err := admin.CreateTopic(patient(c.t), partitions, -1, its, name)
		must(c.t, err)
	}
	if c.whole != nil {
		c.startMirror()
	}
}

// progress waits for every client to get on, and ends the traffic if one is stuck.
func (c *traffic) progress(strides int) error { return c.progressOf(strides, c.transactional) }

func (c *traffic) progressOf(strides int, transactions bool) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(c.ctx, c.patience)
	defer cancel()
	slowest, err := c.awaitProgress(ctx, strides, transactions)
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
	dial := new(net.Dialer).DialContext
	if c.unprepared {
		dial = harness.DialAsIfSilent
	}
	conn, err := dial(ctx, network, address)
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
