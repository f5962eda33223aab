package amqp

import (
	"sync/atomic"
	"time"

	"caudal/internal/endpoint/amqp/frame"
)

// activity lets the goroutine that keeps time watch another's use of the socket.
// A deadline would cost a timer update for each frame.
type activity struct {
	steps atomic.Uint64 // odd during a read or write

	// These belong to the watcher.
	seen  uint64
	still time.Duration
}

func (a *activity) begin() { a.steps.Add(1) }
func (a *activity) end()   { a.steps.Add(1) }

// sample is called once a tick. It says whether the socket is in use, and for how long nothing has changed.
func (a *activity) sample(tick time.Duration) (busy bool, still time.Duration) {
	steps := a.steps.Load()
	if a.still += tick; steps != a.seen {
		a.seen, a.still = steps, 0
	}
	return steps%2 == 1, a.still
}

// tick is short enough to keep to the client's idle time-out.
func (c *conn) tick() time.Duration {
	if c.peer.IdleTimeout == 0 {
		return longestTick
	}
	return min(c.peer.IdleTimeout/4, longestTick)
}

func (c *conn) keepTime() {
	defer c.ticker.Stop()
	for {
		select {
		case <-c.ticker.C:
		case <-c.ctx.Done():
			return
		}
		urgent := c.server.Budget.Exhausted()
		c.mu.Lock()
		if err := c.advance(c.tick(), urgent); err != nil {
			c.close(err)
		}
		c.mu.Unlock()
	}
}

// advance sends a heartbeat if one is due, detaches the links that have lost
// their right, and says whether the connection is overdue.
func (c *conn) advance(tick time.Duration, urgent bool) error {
	reading, silence := c.reading.sample(tick)
	writing, quiet := c.writing.sample(tick)
	switch {
	case !c.known.Load() && time.Since(c.began) > loginTimeout:
		return errSlowLogin
	case reading && silence > 2*idleTimeout:
		return errIdle
	case writing && quiet > writeTimeout:
		return errStalled
	case !writing && c.peer.IdleTimeout > 0 && quiet+2*tick > c.peer.IdleTimeout/2:
		c.out = frame.AppendHeartbeat(c.out)
		c.flush()
	}
	for _, s := range c.sessions {
		for _, l := range s.links {
			// The client is not to blame for the time in which the server does not read.
			if l.arriving && (reading || len(c.out) > maxUnwrittenBytes) {
				if l.arrivingFor += tick; l.arrivingFor > messageTimeout || urgent && l.arrivingFor > urgentTimeout {
					return errStalled
				}
			}
			// A detach before the answers would make the client send stored messages again. New ones are checked as they come.
			if l.isOpen() && l.hub != nil && l.publishing == 0 {
				if _, err := l.currentHub(); err != nil {
					l.fail(err)
				}
			}
		}
	}
	return nil
}
