package bridge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

const (
	defaultWait = 100 * time.Millisecond
	maxWait     = time.Minute
	// roundWait is the longest that a poll waits before it looks again at what has become of its consumer.
	roundWait = time.Second

	defaultAnswerBytes = 1 << 20
	maxAnswerBytes     = 8 << 20
)

// number reads a query parameter.
func (c *call) number(name string, missing int64) (int64, error) {
	text := c.r.URL.Query().Get(name)
	if text == "" {
		return missing, nil
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, malformed("%s must be a whole number, 0 or more", name)
	}
	return int64(n), nil
}

// refuseOtherOrigins treats a poll as the write that it is, though its method is GET.
func (c *call) refuseOtherOrigins() error {
	write := *c.r
	write.Method = http.MethodPost
	if err := new(http.CrossOriginProtection).Check(&write); err != nil {
		return fmt.Errorf("%w: %w", access.ErrDenied, err)
	}
	return nil
}

func (c *call) poll() error {
	waitMs, waitErr := c.number("timeout", defaultWait.Milliseconds())
	maxBytes, bytesErr := c.number("max_bytes", -1)
	if err := errors.Join(c.refuseOtherOrigins(), waitErr, bytesErr); err != nil {
		return err
	}
	wait := time.Duration(min(waitMs, maxWait.Milliseconds())) * time.Millisecond
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(c.r.Context(), wait+workTimeout)
	defer cancel()
	// Without these, the server's own time-outs would end a long wait. They fail only if the client has left.
	control, last := http.NewResponseController(c.w), time.Now().Add(wait+2*workTimeout)
	_, _ = control.SetReadDeadline(last), control.SetWriteDeadline(last)

	out := &answer{lease: c.Budget.Lease(), room: defaultAnswerBytes, strict: maxBytes}
	if maxBytes >= 0 {
		out.room = int(min(maxBytes, maxAnswerBytes))
	}
	defer out.lease.Shrink(0)
	var polled *instance
	for until := time.Now().Add(wait); ; {
		c.session.Begin()
		if err := c.withConsumer(func(in *instance) error { polled = in; return in.round(out, time.Until(until)) }); err != nil {
			return err
		}
		if polled.Sending || !time.Now().Before(until) || c.Stopping() {
			polled.sendRecords(out)
			return nil
		}
	}
}

// round keeps up with the group, and reads what there is within part of the wait.
func (in *instance) round(out *answer, wait time.Duration) (err error) {
	switch {
	case !in.subscribed() && len(in.Cursors) == 0:
		return refuse(http.StatusInternalServerError, "Consumer is not subscribed to any topics or assigned any partitions")
	case !in.Format.isIn(in.r.Header.Get("Accept")):
		return refuse(http.StatusNotAcceptable, "Consumer format does not match the embedded format requested by the Accept header.")
	}
	out.reset()
	wait = min(wait, roundWait)
	if in.Timeout > 0 {
		outer := in.ctx
		var cancel context.CancelFunc
		in.ctx, cancel = context.WithTimeout(outer, in.Timeout+max(wait, 0))
		defer func() { cancel(); in.ctx = outer }()
	}
	if in.subscribed() {
		var interval time.Duration
		interval, err = in.beat()
		wait = min(wait, interval)
	} else {
		err = in.autoCommit()
	}
	if err != nil {
		return err
	}
	if err := in.dropDeletedTopics(); err != nil {
		return err
	}
	if err := in.findPositions(); err != nil {
		return err
	}
	return in.fetch(out, wait)
}

func (in *instance) dropDeletedTopics() (err error) {
	in.Cursors = slices.DeleteFunc(in.Cursors, func(k cursor) bool {
		_, found := in.session.Topic(broker.TopicRef{ID: k.Topic})
		if errors.Is(found, cluster.ErrUnknownTopicID) {
			return true
		}
		if err == nil {
			err = found
		}
		return false
	})
	return err
}

// sendRecords follows a poll that has stored its reach as Sending. Only when the answer
// has left does the consumer move on. So the loss of this node can repeat an answer, and never skip one.
func (in *instance) sendRecords(out *answer) {
	body := out.close()
	for topic, n := range out.delivered {
		in.session.CountDelivered(topic, n.events, n.bytes)
	}
	in.w.Header().Set("Content-Type", in.Format.mediaType())
	in.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	in.w.Header().Set("X-Content-Type-Options", "nosniff")
	in.w.Header().Set("Cache-Control", "no-store")
	waited := in.r.Context().Err() == nil
	_, err := in.w.Write(body)
	if err = errors.Join(err, http.NewResponseController(in.w).Flush()); !in.Sending {
		return
	}
	// A client may leave as soon as it has the answer.
	var cancel context.CancelFunc
	in.ctx, cancel = context.WithTimeout(context.WithoutCancel(in.ctx), workTimeout)
	defer cancel()
	in.endSending(waited && err == nil && in.r.Method != http.MethodHead)
	if err := in.save(); err != nil {
		in.Logger.Debug("a bridge consumer will get its last records again", "group", in.group, "error", err)
	}
}
