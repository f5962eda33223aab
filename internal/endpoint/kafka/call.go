package kafka

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/memory"
	"caudal/internal/peer"
)

// A header is what a reply needs to know of its request.
type header struct {
	key           kmsg.Key
	version       int16
	flexible      bool // compact lengths and tagged fields (KIP-482)
	correlationID int32
}

// A call is a request on its way from the reader to the writer.
type call struct {
	header
	client  *client
	api     *api
	body    []byte
	request kmsg.Request // decoded from body, except for Produce
	produce produceState
	reading peer.Fetch
	// throttleMillis is the pause that a Produce has earned.
	throttleMillis int32
	began          time.Time // when it had been read

	lease  memory.Lease
	leased bool
	ready  atomic.Bool // the writer may take it
}

var callPool = sync.Pool{New: func() any { return new(call) }}

func (c *client) newCall() *call {
	call := callPool.Get().(*call)
	call.client, call.lease = c, c.server.budget.Lease()
	c.inFlight.Add(1)
	return call
}

// charge draws n bytes on the budget, and waits for them if need be. That wait
// is not the client's fault, so it does not count as a stall.
func (call *call) charge(n int) error {
	call.client.reading.stop()
	if err := call.lease.Grow(call.client.ctx, n); err != nil {
		return err
	}
	call.markLeased()
	return nil
}

func (call *call) chargeIfSpare(n int) bool {
	granted := call.lease.GrowIfSpare(n)
	if granted {
		call.markLeased()
	}
	return granted
}

func (call *call) markLeased() {
	if !call.leased {
		call.leased = true
		call.client.leases.Add(1)
	}
}

func (call *call) keepCharged(n int) {
	if call.leased {
		call.lease.Shrink(n)
	}
}

func (call *call) refund() {
	if call.leased {
		call.leased = false
		call.lease.Shrink(0)
		call.client.leases.Add(-1)
	}
}

func (call *call) markReady() {
	c := call.client // the writer may recycle the call as soon as it is ready
	call.ready.Store(true)
	c.wakeWriter()
}

func (c *client) recycle(done *call) {
	done.refund()
	c.quiet.start(c.server.now())
	c.inFlight.Add(-1)
	done.produce.reset()
	done.reading = peer.Fetch{}
	done.header, done.client, done.api, done.body, done.request = header{}, nil, nil, nil, nil
	done.ready.Store(false)
	callPool.Put(done)
}
