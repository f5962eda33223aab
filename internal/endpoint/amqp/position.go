package amqp

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"caudal/internal/event"
	"caudal/internal/event/amqptype"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// The .NET SDK writes no quotes.
var selectorSyntax = regexp.MustCompile(`^\s*amqp\.annotation\.([a-z-]+)\s*(>=?)\s*(?:'([^']*)'|([^'\s]+))\s*$`)

// position is where a reader starts.
type position struct {
	latest, byTime bool
	// from is the first offset, or the earliest time in Unix milliseconds.
	from int64
}

// parsePosition reads a source's filters. Clients differ in the name and the
// descriptor that they give a selector, so any filter must be one.
func parsePosition(filters amqptype.Value) (p position, err error) {
	found := false
	for _, filter := range filters.Entries() {
		_, selector := filter.Described()
		if selector.Kind() == amqptype.Null {
			continue
		}
		if found {
			return p, fmt.Errorf("%w: a reader may have one filter", errArgument)
		}
		if p, err = parseSelector(selector.Text()); err != nil {
			return p, err
		}
		found = true
	}
	return p, nil
}

func parseSelector(text string) (position, error) {
	if parts := selectorSyntax.FindStringSubmatch(text); parts != nil {
		name, value := parts[1], parts[3]+parts[4]
		from, err := strconv.ParseInt(value, 10, 64)
		if parts[2] == ">" && from < math.MaxInt64 {
			from++
		}
		switch known := name == event.Offset || name == event.SequenceNumber || name == event.EnqueuedTime; {
		case known && value == "@latest":
			return position{latest: true}, nil
		case known && err == nil:
			return position{byTime: name == event.EnqueuedTime, from: from}, nil
		}
	}
	return position{}, fmt.Errorf("%w: the filter %.100q is not like amqp.annotation.x-opt-offset > '5'", errArgument, text)
}

func (l *link) lookup(ctx context.Context, ask peer.Ask, timestamp int64) (peer.Answer, error) {
	queries := []peer.Query{{Topic: l.ref(), Partition: l.address.partition, Epoch: record.NoEpoch, Ask: ask, Timestamp: timestamp}}
	l.auth.Load().Lookup(ctx, queries)
	return queries[0].Answer, queries[0].Err
}

// seek moves to a position. One that has expired stands for the oldest event, as on Azure.
func (r *receiver) seek(ctx context.Context, p position) error {
	ask := peer.AskEnd
	if p.byTime {
		ask = peer.AskTime
	}
	answer, err := r.link.lookup(ctx, ask, max(p.from, 0))
	switch log := answer.Status; {
	case err != nil:
		return err
	case p.latest:
		r.next = log.Stable // what is open now comes when it commits
	case p.byTime && answer.Found:
		r.next = answer.Position.Offset
	case p.byTime:
		r.next, r.notBefore = log.End, p.from
	case record.Offset(p.from) > log.End:
		return fmt.Errorf("%w: the reader would start at %d, and the partition's next event will be %d", partition.ErrOutOfRange, p.from, log.End)
	default:
		r.next = max(record.Offset(p.from), log.Start)
	}
	return nil
}
