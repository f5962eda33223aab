package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// delivery accounts for every line of a produce command.
type delivery struct {
	producer *kgo.Client

	mu           sync.Mutex
	stopped      bool  // no further line may be sent
	lastSent     int64 // a line's number
	sent         int64
	acknowledged int64
	failed       int64
	firstFailed  int64 // a line's number
	failure      error // that line's
	progress     time.Time
	changed      chan struct{}
}

// deliver sends the lines of input until their end or the first fault, waits
// for the answers and closes the producer. An error says what became of each line.
func deliver(ctx context.Context, producer *kgo.Client, timeout time.Duration, input io.Reader, parse func(line) (*kgo.Record, error)) (int64, error) {
	d := &delivery{producer: producer, changed: make(chan struct{}, 1)}
	// Nothing can interrupt a read of standard input, so that goroutine is left
	// behind if the delivery ends first. Once stopped, it sends nothing.
	inputEnded := make(chan error, 1)
	go func() { inputEnded <- d.sendAll(input, parse) }()

	// The client's own delivery timeout runs from an event's timestamp, which
	// for a copied event lies in the past.
	watchdog := time.NewTicker(max(timeout/10, time.Millisecond))
	defer watchdog.Stop()
	var cause error
	for reading, interrupted := true, ctx.Done(); ; {
		select {
		case err := <-inputEnded:
			if reading {
				cause, reading = err, false
			}
		case <-interrupted:
			if interrupted = nil; reading {
				cause, reading = errors.New("interrupted"), false
			}
		case <-d.changed:
		case <-watchdog.C:
		}
		d.mu.Lock()
		reading = reading && d.failed == 0
		d.stopped = !reading
		waiting := d.sent > d.acknowledged+d.failed
		stalled := waiting && time.Since(d.progress) > timeout
		if stalled {
			cause, d.stopped = errors.Join(cause, fmt.Errorf("the server acknowledged nothing for %s", timeout)), true
		}
		if stalled || d.stopped && !waiting {
			acknowledged, err := d.acknowledged, d.report(cause)
			d.mu.Unlock()
			producer.Close()
			return acknowledged, err
		}
		d.mu.Unlock()
	}
}

func (d *delivery) sendAll(input io.Reader, parse func(line) (*kgo.Record, error)) error {
	for row, err := range readLines(input) {
		var r *kgo.Record
		if err == nil {
			r, err = parse(row)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", row.number, err)
		}
		number := row.number
		if !d.admit(number) {
			break
		}
		d.producer.Produce(context.Background(), r, func(_ *kgo.Record, err error) { d.settle(number, err) })
	}
	return nil
}

func (d *delivery) admit(number int64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped || d.failed > 0 {
		return false
	}
	if d.sent == d.acknowledged {
		d.progress = time.Now() // the wait for the server starts here
	}
	d.sent++
	d.lastSent = number
	return true
}

func (d *delivery) settle(number int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.progress = time.Now()
	if err == nil {
		d.acknowledged++
	} else if d.failed++; d.failure == nil || number < d.firstFailed {
		d.firstFailed, d.failure = number, err
	}
	if err != nil || d.sent == d.acknowledged+d.failed {
		select {
		case d.changed <- struct{}{}:
		default:
		}
	}
}

// report is nil only if the whole input was acknowledged.
func (d *delivery) report(cause error) error {
	if d.failure != nil {
		cause = errors.Join(fmt.Errorf("line %d: %w", d.firstFailed, d.failure), cause)
	}
	switch unsure := d.sent - d.acknowledged; {
	case cause == nil:
		return nil
	case d.sent == 0:
		return errors.Join(cause, errors.New("nothing was sent"))
	case unsure == 0:
		return errors.Join(cause, fmt.Errorf("everything up to line %d was sent and acknowledged (%s), and nothing after it was sent",
			d.lastSent, count(d.acknowledged, "event")))
	default:
		return errors.Join(cause, fmt.Errorf("of %s up to line %d, %d acknowledged and %d not (these may or may not be stored); nothing after that line was sent",
			count(d.sent, "event"), d.lastSent, d.acknowledged, unsure))
	}
}
