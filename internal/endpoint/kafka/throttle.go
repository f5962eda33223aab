package kafka

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/cluster"
)

// Quotas work as in KIP-219. The request that goes over one is answered at once, its
// reply says how long to pause, and the connection is not read for that long.
// A namespace's units work alike, but hold back only the next Produce or Fetch.

// muteReview is how soon a muted connection notices that its quota has changed.
const muteReview = 250 * time.Millisecond

// A mute is a pause that the client's last request has earned.
type mute struct {
	until     time.Time // zero for none
	direction cluster.Direction
	rate      int64
}

// meter runs on the reader, before the request has any effect.
func (call *call) meter() {
	c := call.client
	switch call.api.key {
	case kmsg.Produce:
		call.throttleMillis = c.throttle(cluster.Producing, lengthSize+len(call.body))
	case kmsg.Fetch:
		// One vast reply would earn a pause that outlasts the client's patience.
		if most := int32(c.session.Allowance(cluster.Consuming, c.clientID)); most > 0 {
			req := call.request.(*kmsg.FetchRequest)
			req.MaxBytes, req.MinBytes = min(req.MaxBytes, most), min(req.MinBytes, most)
		}
	}
}

// throttleFetch charges for the events that a Fetch has read, and returns its throttle time.
func (call *call) throttleFetch() (millis int32) {
	bytes := 0
	for i := range call.reading.Reads {
		bytes += call.reading.Reads[i].Events.Len()
	}
	if bytes == 0 {
		return 0
	}
	return max(call.client.throttle(cluster.Consuming, bytes), call.client.unitsPause(cluster.Consuming))
}

func (c *client) unitsPause(d cluster.Direction) (millis int32) {
	return int32(min(c.session.Pause(d).Milliseconds(), math.MaxInt32))
}

// awaitTurn comes before a Produce's body, so a client that waits holds no memory.
func (c *client) awaitTurn() error {
	c.reading.stop()
	defer func() { c.reading.start(c.server.now()) }()
	return c.session.AwaitTurn(c.ctx)
}

func (c *client) throttle(d cluster.Direction, bytes int) (millis int32) {
	pause := c.session.Charge(d, c.clientID, bytes)
	if pause < time.Millisecond {
		return 0 // the debt stays on the account
	}
	c.mute = mute{time.Now().Add(pause), d, c.session.Rate(d, c.clientID)}
	return int32(min(pause.Milliseconds(), math.MaxInt32))
}

// awaitUnmuted also returns when the connection ends or the quota changes.
func (c *client) awaitUnmuted() {
	m := &c.mute
	for !m.until.IsZero() {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(min(time.Until(m.until), muteReview)):
		}
		if time.Until(m.until) <= 0 || c.session.Rate(m.direction, c.clientID) != m.rate {
			*m = mute{}
		}
	}
}
