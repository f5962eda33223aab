package amqp

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"caudal/internal/access"
	"caudal/internal/event"
	"caudal/internal/event/amqptype"
)

// request is a message to $cbs or $management.
type request struct {
	event.Message
	link      *link
	messageID amqptype.Value
	replyTo   string
}

// request answers a message to a node. A token is put before the next frame is
// read, since that may attach a link.
func (l *link) request(d delivery, message []byte) error {
	m, err := event.Parse(slices.Clone(message))
	if l.answer(d, err); err != nil {
		return nil
	}
	var properties [5]amqptype.Value
	m.Properties.Fields(properties[:])
	q := &request{m, l, properties[0], properties[4].Text()}
	c := l.session.conn
	if l.address.node == cbsNode {
		q.serve(q.putToken)
		return nil
	}
	select {
	case c.requests <- struct{}{}:
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
	c.workers.Go(func() {
		defer func() { <-c.requests }()
		q.serve(q.manage)
	})
	return nil
}

func (q *request) property(name string) string { return q.Application.Get(name).Text() }

func (q *request) putToken(context.Context) (amqptype.Encoder, error) {
	if operation := q.property("operation"); operation != "put-token" {
		return nil, fmt.Errorf("%w: %s has no operation %.40q", errNotAllowed, cbsNode, operation)
	}
	host, audience, err := access.ParseAddress(q.property("name"))
	if err != nil || len(host)+len(audience.Path()) > maxName {
		return nil, fmt.Errorf("%w: the audience %.100q is not a URI of up to %d bytes", errArgument, q.property("name"), maxName)
	}
	// The stated type and expiry do not count: the Python SDK calls a SAS token a JWT.
	token, _ := event.NextBody(q.Body)
	return nil, q.link.session.conn.putToken(audience, grant{token.Text(), host})
}

// serve replies with the body that handle returns, or with its error.
func (q *request) serve(handle func(context.Context) (amqptype.Encoder, error)) {
	c := q.link.session.conn
	ctx, cancel := context.WithTimeout(c.ctx, checkTimeout)
	defer cancel()
	body, err := handle(ctx)
	failure, status := c.server.explain(err, q.property("name"))

	e, list := amqptype.Encoder(nil).Descriptor(event.SectionProperties).List()
	e = e.Nulls(5).Value(q.messageID).Nulls(7).End(list, 13)
	e, entries := e.Descriptor(event.SectionApplication).Map()
	e = e.String("status-code").Int(status).String("status-description")
	if failure == nil {
		e = e.String(http.StatusText(int(status))).End(entries, 4)
	} else {
		e = e.String(failure.Description).String("error-condition").Symbol(failure.Condition).End(entries, 6)
	}
	reply := e.Descriptor(event.SectionValue).Value(amqptype.Value(body))

	c.mu.Lock()
	defer c.mu.Unlock()
	switch l := q.replyLink(); {
	case l == nil:
	case c.queuedBytes > c.limit(maxQueuedBytes, maxStrangerBytes):
		c.close(fmt.Errorf("%w: it gives no credit for the replies to its requests", errLimit))
	default:
		// The Go SDK may ask before it gives credit for the reply.
		l.replies = append(l.replies, reply)
		c.queuedBytes += len(reply)
		l.sendReplies()
	}
}

// replyLink picks among the links from the request's node. SDKs name theirs by
// its target, by its name or not at all, and most keep it in the request's session.
func (q *request) replyLink() (best *link) {
	bestScore := -1
	consider := func(s *session) {
		for _, l := range s.links {
			if l.own.Receiver || l.address.node != q.link.address.node || !l.isOpen() {
				continue
			}
			score := 0
			if q.replyTo != "" && (q.replyTo == l.own.Target.Address || q.replyTo == l.own.Name) {
				score = 1
			}
			if score > bestScore {
				best, bestScore = l, score
			}
		}
	}
	if consider(q.link.session); bestScore < 1 && (best == nil || q.replyTo != "") {
		for _, s := range q.link.session.conn.sessions {
			consider(s)
		}
	}
	return best
}

// sendReplies sends as many queued replies as the client takes.
func (l *link) sendReplies() {
	if l.address.node == "" || l.own.Receiver {
		return
	}
	c := l.session.conn
	for len(l.replies) > 0 && l.maySend() {
		if reply := l.replies[0]; l.sendFrame(reply) {
			l.replies = slices.Delete(l.replies, 0, 1)
			c.queuedBytes -= len(reply)
		}
		c.flush()
	}
	if l.sent == 0 && (len(l.replies) == 0 || l.credit == 0) {
		l.finishDrain()
	}
}
