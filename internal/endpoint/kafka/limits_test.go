package kafka_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/endpoint/kafka"
	"caudal/internal/node"
)

const smallestBudget = node.MinMemory / 2

func withLeastMemory(c *node.Config) { c.Memory = node.MinMemory }

// bulk is a request with nearly a megabyte for each partition.
func bulk(topic string, partitions int) *kmsg.ProduceRequest {
	return produceRequest(topic, slices.Repeat([][]byte{batchOf(strings.Repeat("x", 1_000_000))}, partitions)...)
}

// sendAside writes while the test goes on, until the connection closes.
func (c *conn) sendAside(data []byte) {
	var sending sync.WaitGroup
	sending.Go(func() { _, _ = c.Write(data) })
	c.t.Cleanup(func() {
		_ = c.Close()
		sending.Wait()
	})
}

// falseStart is the first bytes of a Produce that claims the largest size.
func falseStart(sent int) []byte {
	start := make([]byte, sent)
	copy(start, new(conn).frame(produceRequest("orders")))
	copy(start, lengthPrefix(kafka.MaxProduceBytes))
	return start
}

// wantClosedAfter shows that the server closes exactly one connection at the limit, and none before.
func wantClosedAfter(t *testing.T, probe kafka.Probe, limit time.Duration) {
	t.Helper()
	open := probe.Activity().Open
	probe.Pass(limit)
	equal(t, "connections at the limit", probe.Activity().Open, open)
	probe.Pass(time.Second)
	await(t, probe, "the connection is closed", func(a kafka.Activity) bool { return a.Open == open-1 })
}

func TestLoginAndIdleTimeouts(t *testing.T) {
	n, probe := startProbedNode(t, withoutDev)
	member, chatty, silent := dial(t, n.addr), dial(t, n.addr), dial(t, n.Info().Listeners[node.KafkaTLS])
	member.login(n.Info().ConnectionString)
	await(t, probe, "all are connected", func(a kafka.Activity) bool { return a.Open == 3 })
	probe.Pass(kafka.LoginTimeout)
	chatty.advertised()
	probe.Pass(time.Second)
	chatty.wantClosed()
	silent.wantClosed()

	member.createTopic("orders", 1)
	await(t, probe, "one is left, at rest", func(a kafka.Activity) bool { return a == kafka.Activity{Open: 1} })
	wantClosedAfter(t, probe, kafka.IdleTimeout)
}

func TestStalledRequestIsDropped(t *testing.T) {
	n, probe := startProbedNode(t)
	other, c := dial(t, n.addr), dial(t, n.addr)
	other.createTopic("orders", 1)
	frame := c.frame(produceRequest("orders", batchOf("event")))
	copy(frame, lengthPrefix(len(frame))) // more than will come
	c.write(frame)
	await(t, probe, "it is being read", func(a kafka.Activity) bool { return a.Reading == 1 })
	wantClosedAfter(t, probe, kafka.ReadTimeout)
	c.wantClosed()
	equal(t, "events stored", other.endOffset("orders"), 0)
}

func TestClientThatNeverReadsHoldsNothingAndIsDropped(t *testing.T) {
	n, probe := startProbedNode(t, withLeastMemory)
	other, deaf := dial(t, n.addr), dial(t, n.addr)
	other.createTopic("orders", 20)
	other.roundTrip(bulk("orders", 20))
	deaf.sendAside(append(deaf.frame(fetchRequest("orders", make([]int64, 20)...)), deaf.frame(bulk("orders", 20))...))
	await(t, probe, "its reply is under way", func(a kafka.Activity) bool { return a.Writing == 1 && a.InFlight == 1 })
	equal(t, "offset", produced(other.roundTrip(bulk("orders", 20)))[0].BaseOffset, 1)

	must(t, other.Close())
	await(t, probe, "it is dropped", func(a kafka.Activity) bool {
		probe.Pass(kafka.WriteTimeout + time.Second) // again and again, since it may not have stalled yet
		return a == kafka.Activity{}
	})
	equal(t, "events stored", dial(t, n.addr).endOffset("orders"), 2)
}

// The clock stands still here, so nobody is dropped to make room.
func TestFalseLengthsAndQueuesBehindPollsStarveNobody(t *testing.T) {
	n, probe := startProbedNode(t, withLeastMemory)
	c := dial(t, n.addr)
	c.createTopic("orders", 20)
	c.createTopic("quiet", 400)
	const each = 20
	queued := new(conn).frame(bulk("orders", 2))
	for range each {
		dial(t, n.addr).write(falseStart(10_000))
		waiting := dial(t, n.addr)
		waiting.sendAside(append(waiting.frame(longPoll("quiet", make([]int64, 400)...)), queued...))
	}
	await(t, probe, "all are stuck", func(a kafka.Activity) bool {
		return a == kafka.Activity{Open: 2*each + 1, InFlight: 2 * each, Reading: each, Leasing: each}
	})
	larger := bulk("orders", smallestBudget/1_000_000+4) // than the whole budget
	for _, p := range produced(c.roundTrip(larger)) {
		equal(t, "offset", p.BaseOffset, 0)
	}
}

func TestStalledHoldersGiveWayWhenMemoryRunsOut(t *testing.T) {
	n, probe := startProbedNode(t, withLeastMemory)
	c, patient := dial(t, n.addr), dial(t, n.addr)
	c.createTopic("orders", 20)
	small := patient.frame(produceRequest("orders", batchOf("slow")))
	patient.write(small[:20])
	hog := dial(t, n.addr)
	hog.write(falseStart(smallestBudget + 8<<20))

	large := bulk("orders", 20)
	c.sendAside(c.frame(large))
	await(t, probe, "a request waits for memory", func(a kafka.Activity) bool { return a.Exhausted && a.Reading == 2 })
	dial(t, n.addr).produce("orders", batchOf("small requests pass"))
	probe.Pass(kafka.UrgentTimeout + time.Second)
	patient.write(small[20:]) // it holds no memory, so it has longer
	wantCode(t, produced(patient.receive(large))[0].ErrorCode, nil)
	await(t, probe, "the wait is over", func(a kafka.Activity) bool {
		probe.Pass(kafka.UrgentTimeout + time.Second) // in case the holder had not stalled yet
		return !a.Exhausted
	})
	hog.wantClosed()
	equal(t, "offset", produced(c.receive(large))[19].BaseOffset, 0)
}

func TestStrangersGiveWayAtTheConnectionLimit(t *testing.T) {
	n, probe := startProbedNode(t, withoutDev)
	probe.LimitConnections(2)
	first := dial(t, n.addr)
	first.login(n.Info().ConnectionString)
	stranger := dial(t, n.addr)
	stranger.advertised()
	second := dial(t, n.addr)
	wantCode(t, second.login(n.Info().ConnectionString).ErrorCode, nil)
	stranger.wantClosed()
	dial(t, n.addr).wantClosed()
	first.createTopic("orders", 1)
}

func TestLargeRequestsShareASmallBudget(t *testing.T) {
	n, probe := startProbedNode(t, withLeastMemory, onDisk(t))
	c := dial(t, n.addr)
	c.createTopic("orders", 6)
	req := bulk("orders", 6)
	var senders []*conn
	for range 6 {
		sender := dial(t, n.addr)
		sender.sendAside(append(sender.frame(req), sender.frame(req)...))
		senders = append(senders, sender)
	}
	for _, sender := range senders {
		sender.receive(req)
		sender.receive(req)
	}
	equal(t, "events stored", c.endOffset("orders"), 12)
	await(t, probe, "all memory is back", func(a kafka.Activity) bool { return a == kafka.Activity{Open: 7} })
}
