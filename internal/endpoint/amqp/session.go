package amqp

import (
	"fmt"
	"maps"
	"slices"

	"caudal/internal/endpoint/amqp/frame"
)

// session is one of a connection's sessions. The server answers on the channel,
// and with the link handles, that the client chose.
type session struct {
	conn    *conn
	channel uint16
	links   map[uint32]*link // by handle

	// These count transfer frames, and wrap.
	nextIncomingID, nextOutgoingID uint32
	// window is how many more the client takes.
	window         uint32
	nextDeliveryID uint32
}

func (c *conn) begin(f *frame.Frame) error {
	begin, err := f.Begin()
	switch limit := c.limit(maxSessions, maxStrangerSessions); {
	case err != nil:
		return err
	case c.sessions[f.Channel] != nil:
		return fmt.Errorf("%w: channel %d has a session already", errProtocol, f.Channel)
	case len(c.sessions) >= limit:
		return fmt.Errorf("%w: it may have %d sessions", errLimit, limit)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessions[f.Channel] = &session{
		conn: c, channel: f.Channel, links: map[uint32]*link{}, nextIncomingID: begin.NextOutgoingID, window: begin.IncomingWindow,
	}
	c.out = frame.AppendBegin(c.out, f.Channel)
	c.flush()
	return nil
}

func (s *session) allLinks() []*link { return slices.Collect(maps.Values(s.links)) }

func (s *session) end() {
	c := s.conn
	c.forget(s.allLinks()...)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sessions, s.channel)
	c.out = frame.AppendEnd(c.out, s.channel)
	c.flush()
}

// remaining is what is left of an allowance that the client gave when it had
// seen that many, now that the server has sent so many.
func remaining(allowance, seen, sent uint32) uint32 {
	inFlight := uint32(max(int32(sent-seen), 0))
	return allowance - min(allowance, inFlight)
}

func (s *session) flow(f *frame.Frame) error {
	flow, err := f.Flow()
	if err != nil {
		return err
	}
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	wasShut := s.window == 0
	s.window = remaining(flow.IncomingWindow, flow.NextIncomingID, s.nextOutgoingID)
	if wasShut {
		c.wakeStarved()
		for _, l := range s.links {
			l.sendReplies()
		}
	}
	// A flow for a link that has gone may have crossed its detach.
	if l := s.links[flow.Handle]; flow.ForLink && l != nil {
		l.flow(flow)
	} else if !flow.ForLink && flow.Echo {
		s.sendFlow(frame.Flow{})
	}
	return nil
}

// sendFlow adds the session's own state to a flow.
func (s *session) sendFlow(flow frame.Flow) {
	flow.NextIncomingID, flow.IncomingWindow, flow.NextOutgoingID = s.nextIncomingID, frame.Window, s.nextOutgoingID
	s.conn.out = flow.Append(s.conn.out, s.channel)
	s.conn.flush()
}
