package transactions

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

const (
	orderCount = 900
	customers  = 7
	hangAt     = "order-600"
	windowMs   = 10_000
)

// shop makes the input of Billing.java, and the lines that must come of it.
type shop struct {
	driver
	producer *kgo.Client
	start    time.Time
	placed   int
	counts   map[string]int
	want     []string
}

// sell places orders, 100 ms apart in event time. Every tenth is never paid.
func (s *shop) sell(count int) {
	var records []*kgo.Record
	for range count {
		s.placed++
		order, customer := fmt.Sprint("order-", s.placed), fmt.Sprint("customer-", s.placed%customers)
		amount, at := fmt.Sprint(s.placed*37%1000), s.start.Add(time.Duration(s.placed)*100*time.Millisecond)
		records = append(records, &kgo.Record{Topic: "orders", Key: []byte(order), Value: []byte(customer), Timestamp: at})
		if s.placed%10 == 5 {
			continue
		}
		records = append(records, &kgo.Record{Topic: "payments", Key: []byte(order), Value: []byte(amount), Timestamp: at})
		s.want = append(s.want, strings.Join([]string{"paid", order, customer, amount}, " "))
		for _, counter := range []string{"invoice " + customer, fmt.Sprintf("window %s %d", customer, at.UnixMilli()/windowMs*windowMs)} {
			s.counts[counter]++
			s.want = append(s.want, fmt.Sprint(counter, " ", s.counts[counter]))
		}
	}
	require.NoError(s.t, s.producer.ProduceSync(s.ctx, records...).FirstErr())
}

// billing is a run of the application. Its context ends when it does.
type billing struct {
	ctx     context.Context
	hanging chan struct{}
	kill    func()
}

func startBilling(d driver, classPath, stateDir, hangAt string) billing {
	alive, kill := context.WithCancel(d.ctx)
	cmd := command(alive, "java", "-cp", classPath, "-Dlog4j2.level=WARN", "Billing", bootstrap(), stateDir, hangAt)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.StdoutPipe()
	require.NoError(d.t, err)
	require.NoError(d.t, cmd.Start())
	ended, end := context.WithCancelCause(context.Background())
	b := billing{ended, make(chan struct{}), func() { kill(); <-ended.Done() }}
	go func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if lines.Text() == "hanging" {
				close(b.hanging)
			}
		}
		end(fmt.Errorf("the application has ended: %w\n%s", cmd.Wait(), harness.Tail(complaints.String())))
	}()
	d.t.Cleanup(b.kill)
	return b
}

// coordinator is the node that has the application's transactions.
func (d driver) coordinator() *harness.Process {
	listed, err := d.ListTransactions(d.ctx, nil, nil)
	require.NoError(d.t, err)
	ids := slices.DeleteFunc(listed.TransactionalIDs(), func(id string) bool { return !strings.HasPrefix(id, "billing-") })
	require.Len(d.t, ids, 1)
	found := d.FindTxnCoordinators(d.ctx, ids[0])[ids[0]]
	require.NoError(d.t, found.Err)
	return nodes[slices.IndexFunc(addresses(), func(a string) bool { return strings.HasSuffix(a, fmt.Sprint(":", found.Port)) })]
}

func TestStreamsIsExactlyOnceWhileANodeAndTheApplicationAreKilled(t *testing.T) {
	d, classes, state := drive(t, "orders", "payments", "report"), t.TempDir(), t.TempDir()
	classPath := classes + ":" + d.run(kafkaPeer, "classpath")
	d.run("javac", "-cp", classPath, "-d", classes, "Billing.java")
	s := &shop{driver: d, producer: d.connect(kgo.ProducerLinger(0)), start: time.Now().Add(-10 * time.Minute), counts: map[string]int{}}
	reader, seen := d.connect(kgo.ConsumeTopics("report"), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 0
	awaitLines := func(app billing, count int) {
		t.Helper()
		for seen < count {
			seen += reader.PollFetches(app.ctx).NumRecords()
			require.NoError(t, context.Cause(app.ctx), "after %d lines of %d", seen, count)
		}
	}

	app := startBilling(d, classPath, state, hangAt)
	s.sell(100)
	awaitLines(app, 1)
	victim := d.coordinator()
	s.sell(200)
	require.NoError(t, victim.Kill())
	s.sell(200)
	awaitLines(app, len(s.want))

	s.sell(200)
	select {
	case <-app.hanging:
	case <-app.ctx.Done():
		t.Fatal(context.Cause(app.ctx))
	}
	d.await("the hanging transaction has written", func() bool { return d.unstable("report") > 0 })
	app.kill()
	require.NoError(t, victim.Restart())

	app = startBilling(d, classPath, state, "no order")
	s.sell(orderCount - s.placed)
	awaitLines(app, len(s.want))
	d.await("the application has consumed all of its input", func() bool {
		lags, err := d.Lag(d.ctx, "billing")
		lag := lags["billing"].Lag.TotalByTopic()
		return err == nil && lags.Ok() && lag["orders"].Topic != "" && lag["orders"].Lag == 0 && lag["payments"].Lag == 0
	})
	got := d.readAll("report", kgo.ReadCommitted())
	require.Equal(t, slices.Sorted(slices.Values(s.want)), slices.Sorted(slices.Values(got)))
	require.Greater(t, len(d.readAll("report", kgo.ReadUncommitted())), len(got), "the killed run must have left aborted lines")
}
