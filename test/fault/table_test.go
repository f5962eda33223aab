package fault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const balances = "balances"

var (
	compacted  = map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("1000"), "min.cleanable.dirty.ratio": new("0")}
	errRevived = errors.New("revived")
)

// balance is a change to the compacted topic. Each key has a few and then no more, so the last of each must stay for good.
func balance(number int) *kgo.Record {
	r := &kgo.Record{Topic: balances, Key: fmt.Append(nil, number/32, "-", number%4)}
	if number%7 < 6 {
		r.Value = fmt.Append(nil, number)
	}
	return r
}

// A table has the offset at which each balance was acknowledged.
type table []int64

// keepBalances ends with a value, which shows a reader that it has come to the end.
func (c *traffic) keepBalances(running, sending context.Context, client *kgo.Client) {
	results := make(chan kgo.ProduceResult, 1)
	for number := 0; rest(sending, paced(thinkTime)) || number > 0 && balance(number-1).Value == nil; number++ {
		client.Produce(context.Background(), balance(number), func(r *kgo.Record, err error) { results <- kgo.ProduceResult{Record: r, Err: err} })
		select {
		case result := <-results:
			if result.Err != nil {
				c.fail(fmt.Errorf("produce balance %d: %w", number, result.Err))
				return
			}
			c.locked(func() { c.table = append(c.table, result.Record.Offset) })
			c.did(activity{kind: balancing})
		case <-running.Done():
			return
		}
	}
}

// check demands that a reader of the whole topic ends with the newest of each key.
func (tb table) check(stored []*kgo.Record) error {
	got, want := map[string]*kgo.Record{}, map[string]*kgo.Record{}
	for _, r := range stored {
		number, found := slices.BinarySearch(tb, r.Offset)
		if sent := balance(number); !found || !bytes.Equal(r.Key, sent.Key) || !bytes.Equal(r.Value, sent.Value) {
			return fmt.Errorf("%s=%s at offset %d was %w", r.Key, r.Value, r.Offset, errPhantom)
		}
		got[string(r.Key)] = r
	}
	for number := range tb {
		r := balance(number)
		want[string(r.Key)] = r
	}
	for key, newest := range want {
		switch r := got[key]; {
		case newest.Value == nil && r != nil && r.Value != nil:
			return fmt.Errorf("%s=%s is %w", key, r.Value, errRevived)
		case newest.Value != nil && (r == nil || !bytes.Equal(r.Value, newest.Value)):
			return fmt.Errorf("%s=%s is %w", key, newest.Value, errLost)
		}
	}
	return nil
}

// verifyTable checks the topic until compaction has been at it.
func (c *traffic) verifyTable(options ...kgo.Opt) (finding error) {
	err := await(c.t.Context(), statusPoll, func() error {
		var stored []*kgo.Record
		readTopic(patient(c.t), c.t, c.connectAfterwards(options...), balances, func(r *kgo.Record) { stored = append(stored, r) })
		if finding = c.table.check(stored); finding == nil && len(stored) == len(c.table) {
			return fmt.Errorf("all %d balances are still there", len(stored))
		}
		return nil
	})
	return errors.Join(err, finding)
}

func TestCheckerFindsAWrongTable(t *testing.T) {
	// Key 0 is written by 0 and 4, key 1 by 1 and 5, key 2 by 2 and the tombstone 6, and key 3 by 3.
	tb := table{0, 1, 2, 3, 4, 5, 6}
	for name, c := range map[string]struct {
		numbers []int
		want    error
	}{
		"everything":               {[]int{0, 1, 2, 3, 4, 5, 6}, nil},
		"the newest":               {[]int{3, 4, 5, 6}, nil},
		"no tombstone, or its key": {[]int{3, 4, 5}, nil},
		"a key gone":               {[]int{4, 5, 6}, errLost},
		"an older value":           {[]int{0, 3, 5, 6}, errLost},
		"a deleted key":            {[]int{2, 3, 4, 5}, errRevived},
		"one more":                 {[]int{3, 4, 5, 7}, errPhantom},
	} {
		var stored []*kgo.Record
		for _, number := range c.numbers {
			r := balance(number)
			r.Offset, stored = int64(number), append(stored, r)
		}
		if err := tb.check(stored); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
