package kafka_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/endpoint/kafka"
	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

// startProbedNode is for tests that are not parallel.
func startProbedNode(t *testing.T, options ...func(*node.Config)) (n *testNode, probe kafka.Probe) {
	probe = kafka.NewProbe(func() { n = startNode(t, options...) })
	return n, probe
}

func await(t *testing.T, probe kafka.Probe, what string, holds func(kafka.Activity) bool) {
	t.Helper()
	eventually(t, what, func() bool { return holds(probe.Activity()) })
}

// holdDisk keeps everything from becoming durable until release.
func (n *testNode) holdDisk() (release func()) {
	released := make(chan struct{})
	n.config.FS.(*vfs.Mem).SetHook(func(vfs.Op) error {
		<-released
		return nil
	})
	release = sync.OnceFunc(func() { close(released) })
	n.t.Cleanup(release)
	return release
}

func (c *conn) advertised() []kmsg.ApiVersionsResponseApiKey {
	return c.roundTrip(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys
}

func TestAPIVersions(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t, withoutDev).addr)
	for version := range int16(5) {
		req := &kmsg.ApiVersionsRequest{Version: version, ClientSoftwareName: "test", ClientSoftwareVersion: "1"}
		resp := c.roundTrip(req).(*kmsg.ApiVersionsResponse)
		wantCode(t, resp.ErrorCode, nil)
		equal(t, "lowest Produce listed", resp.ApiKeys[kmsg.Produce].MinVersion, 0)
	}
	c.send(&kmsg.ApiVersionsRequest{Version: 99})
	resp := c.receive(&kmsg.ApiVersionsRequest{Version: 0}).(*kmsg.ApiVersionsResponse)
	wantCode(t, resp.ErrorCode, kerr.UnsupportedVersion)
	equal(t, "what to try", [2]int16{resp.ApiKeys[0].ApiKey, resp.ApiKeys[0].MaxVersion}, [2]int16{18, 4})
}

func TestOnlyAdvertisedVersionsAreAnswered(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for _, api := range dial(t, n.addr).advertised() {
		for version := api.MinVersion - 1; version <= api.MaxVersion+1; version++ {
			req := kmsg.RequestForKey(api.ApiKey)
			req.SetVersion(version)
			served := version >= api.MinVersion && version <= api.MaxVersion
			switch req := req.(type) {
			case *kmsg.ProduceRequest:
				req.Acks, served = 1, served && version >= 3
			case *kmsg.ApiVersionsRequest:
				req.Version = min(version, api.MaxVersion)
				served = version >= 0
			}
			c := dial(t, n.addr)
			if c.send(req); served {
				c.receive(req)
			} else {
				c.wantClosed()
			}
			must(t, c.Close())
		}
	}
}

func TestPipelinedRequestsSeeThoseBeforeThem(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	reqs := []kmsg.Request{createTopicRequest("orders", 1)}
	for i := range 200 {
		reqs = append(reqs, produceRequest("orders", batchOf(fmt.Sprint(i))))
		if i%80 == 0 {
			reqs = append(reqs, listOffsetsRequest("orders", -1))
		}
	}
	c.send(reqs...)
	must(t, c.Conn.(*net.TCPConn).CloseWrite()) // takes effect only after the last request
	c.receive(reqs[0])
	var end int64
	for _, req := range reqs[1:] {
		if resp := c.receive(req); req.Key() == kmsg.Produce.Int16() {
			equal(t, "offset", produced(resp)[0].BaseOffset, end)
			end++
		} else {
			equal(t, "end of the log", listed(resp).Offset, end)
		}
	}
	c.wantClosed()
}

func TestProducesOverlapAndShutdownAnswersThem(t *testing.T) {
	n, probe := startProbedNode(t)
	c, reader := dial(t, n.addr), dial(t, n.addr)
	c.createTopic("orders", 1)
	c.createTopic("quiet", 1)
	c.endOffset("orders")
	poll, req := longPoll("quiet", 0), produceRequest("orders", batchOf("event"))
	reader.send(poll)
	release := n.holdDisk()
	c.send(slices.Repeat([]kmsg.Request{req}, 5*kafka.MaxPipelineDepth)...)
	const taken = kafka.MaxPipelineDepth
	await(t, probe, "the pipeline is full", func(a kafka.Activity) bool { return a.InFlight == taken+1 })

	var closing sync.WaitGroup
	closing.Go(n.stop)
	wantValues(t, valuesIn(t, fetched(reader.receive(poll))[0]))
	reader.wantClosed()
	release()
	for offset := range int64(taken) {
		equal(t, "offset", produced(c.receive(req))[0].BaseOffset, offset)
	}
	c.wantClosed()
	must(t, c.Close())
	closing.Wait()

	n.start()
	equal(t, "events stored", dial(t, n.addr).endOffset("orders"), taken)
}

func TestLongPollEndsWhenItsClientLeaves(t *testing.T) {
	n, probe := startProbedNode(t)
	c := dial(t, n.addr)
	c.createTopic("orders", 1)
	c.send(longPoll("orders", 0))
	must(t, c.Close())
	await(t, probe, "the connection is gone", func(a kafka.Activity) bool { return a == kafka.Activity{} })
}

func TestBadFrameClosesOnlyItsConnection(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	other := dial(t, n.addr)
	other.createTopic("orders", 2)
	body := func(req kmsg.Request) []byte { return new(conn).frame(req)[4:] }
	produce := body(produceRequest("orders", batchOf("first"), batchOf("second")))
	manyParts := produceRequest("orders", make([][]byte, kafka.MaxRequestPartitions+1)...)
	falseCount := body(&kmsg.MetadataRequest{Version: 1})
	binary.BigEndian.PutUint32(falseCount[len(falseCount)-4:], 1<<31-1)

	for name, frame := range map[string][]byte{
		"negative length":       lengthPrefix(-1),
		"no header":             framed([]byte{0, 0}),
		"huge produce":          lengthPrefix(kafka.MaxProduceBytes + 1),
		"huge metadata":         append(lengthPrefix(kafka.MaxRequestBytes+1), body(&kmsg.MetadataRequest{})...),
		"length too short":      framed(produce[:len(produce)-10]),
		"false count":           framed(falseCount),
		"unknown key":           framed([]byte{0x7f, 0, 0, 0, 0, 0, 0, 1, 0, 0}),
		"negative key":          framed([]byte{0xff, 0, 0, 0, 0, 0, 0, 1, 0, 0}),
		"too many to produce":   framed(body(manyParts)),
		"too many to fetch":     framed(body(fetchRequest("orders", make([]int64, kafka.MaxRequestPartitions+1)...))),
		"another protocol":      []byte("GET / HTTP/1.1\r\n\r\n"),
		"client id runs beyond": framed([]byte{0, 3, 0, 0, 0, 0, 0, 1, 0x7f, 0}),
	} {
		c, earlier := dial(t, n.addr), &kmsg.ApiVersionsRequest{}
		c.write(append(c.frame(earlier), frame...))
		c.receive(earlier)
		c.wantClosed()
		equal(t, "events stored by "+name, other.endOffset("orders"), 0)
	}
}

func TestHeaderAndBodyAreReadLeniently(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	req := &kmsg.MetadataRequest{Version: 9}
	const nullClientID, oneTag, surplus = "\xff\xff", "\x01\x07\x02ab", "\x00\x00\x00"
	c.write(framed(slices.Concat([]byte("\x00\x03\x00\x09\x00\x00\x00\x01"+nullClientID+oneTag), req.AppendTo(nil), []byte(surplus))))
	equal(t, "brokers", len(c.receive(req).(*kmsg.MetadataResponse).Brokers), 1)
}

// FuzzFrames sends one request with a true length. The server must answer in
// whole frames or not at all, close after the client, and keep serving.
func FuzzFrames(f *testing.F) {
	n := startNode(f)
	seeder := dial(f, n.addr)
	seeder.createTopic("orders", 2)
	seeds := []kmsg.Request{produceRequest("orders", batchOf("a", "b")), longPoll("orders", 0, 0), listOffsetsRequest("orders", 0)}
	for _, api := range seeder.advertised() {
		req := kmsg.RequestForKey(api.ApiKey)
		req.SetVersion(api.MaxVersion)
		seeds = append(seeds, req)
	}
	for _, req := range seeds {
		f.Add(new(conn).frame(req)[4:])
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		c := dial(t, n.addr)
		c.write(framed(request))
		// This and the read fail only if the server has already reset the connection.
		_ = c.Conn.(*net.TCPConn).CloseWrite()
		reply, err := io.ReadAll(c)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("the server kept the connection open")
		}
		if len(reply) > 0 && !bytes.HasPrefix(reply, append(lengthPrefix(len(reply)-4), request[4:8]...)) {
			t.Fatalf("the reply %x is not one frame for this request", reply)
		}
	})
}
