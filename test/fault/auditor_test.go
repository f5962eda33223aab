package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// auditors read committed transfers, one at the leaders and one in a rack.
var auditors = map[string][]kgo.Opt{"the auditor": nil, "the auditor in a rack": inRack(1)}

// Markers show a reader that it has come to the end.
func committedOnly(more ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords()}, more...)
}

func sightTransfer(r *kgo.Record) sighting { return sighting{parseKey(r.Key), r.Partition, r.Offset} }

func (c *traffic) auditor(kind string) func(context.Context) {
	client := c.connect(append(committedOnly(kgo.ConsumeTopics(transfers)), auditors[kind]...)...)
	return func(ctx context.Context) {
		for rest(ctx, paced(thinkTime)) {
			for _, r := range c.fetch(ctx, client, kind) {
				c.locked(func() {
					a := activity{kind, int(r.Partition)}
					if c.reached[a] = r.Offset + 1; !r.Attrs.IsControl() {
						c.steps[a]++
						c.shown[kind] = append(c.shown[kind], sightTransfer(r))
						c.transactions.show(sightTransfer(r))
					}
				})
			}
		}
	}
}

// readOffsets returns those that are committed, in order. With stable, it fails while one is pending.
func (c *traffic) readOffsets(ctx context.Context, client *kgo.Client, stable bool, ids ...transactionID) (found []sighting, _ error) {
	fetch := kmsg.OffsetFetchRequest{RequireStable: stable}
	for _, id := range ids {
		fetch.Groups = append(fetch.Groups, kmsg.OffsetFetchRequestGroup{
			Group: id.group(), MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: transfers, Partitions: []int32{0}}},
		})
	}
	answer, err := fetch.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("fetch offsets: %w", err)
	}
	offsets := map[string]int64{}
	for _, g := range answer.Groups {
		if err = kerr.ErrorForCode(g.ErrorCode); err == nil {
			p := g.Topics[0].Partitions[0]
			offsets[g.Group], err = p.Offset, kerr.ErrorForCode(p.ErrorCode)
		}
		if errors.Is(err, kerr.UnstableOffsetCommit) {
			err = errStuck
		}
		if err != nil {
			return nil, fmt.Errorf("the offset of %s: %w", g.Group, err)
		}
	}
	for _, id := range ids {
		if offset := offsets[id.group()]; offset >= 0 {
			found = append(found, id.offsetAt(offset))
			c.locked(func() { c.transactions.show(id.offsetAt(offset)) })
		}
	}
	return found, nil
}

// settleTransactions waits, once the tellers have stopped, until nothing is
// open and the auditors have read everything. It returns the committed offsets.
func (c *traffic) settleTransactions() (offsets []sighting, _ error) {
	var ids []transactionID
	for teller, parts := range c.transactions.sent {
		for number := range parts / partsPerTransaction {
			ids = append(ids, transactionID{teller, number})
		}
	}
	// It asks for hundreds of groups at once.
	client := c.connect(kgo.RequestTimeoutOverhead(10 * time.Second))
	admin := kadm.NewClient(client)
	err := await(c.ctx, 100*time.Millisecond, func() error {
		ends, endsErr := listOffsets(c.ctx, admin.ListEndOffsets, transfers)
		stable, err := listOffsets(c.ctx, admin.ListCommittedOffsets, transfers)
		if err = errors.Join(endsErr, err); err == nil {
			err = checkStable(ends, stable)
		}
		if err == nil {
			err = c.auditedUpTo(ends)
		}
		if err == nil {
			offsets, err = c.readOffsets(c.ctx, client, true, ids...)
		}
		return err
	})
	return offsets, err
}

func (c *traffic) auditedUpTo(ends map[int32]int64) (err error) {
	c.locked(func() {
		for kind := range auditors {
			for partition, end := range ends {
				if next := c.reached[activity{kind, int(partition)}]; next < end {
					err = fmt.Errorf("%s has %w at %d of %d in partition %d", kind, errStalled, next, end, partition)
				}
			}
		}
	})
	return err
}

func (c *traffic) readTransfers(options ...kgo.Opt) (events []sighting) {
	readTopic(patient(c.t), c.t, c.connectAfterwards(committedOnly(options...)...), transfers, func(r *kgo.Record) {
		if !r.Attrs.IsControl() {
			events = append(events, sightTransfer(r))
		}
	})
	return events
}

// verifyTransactions checks what the auditors were shown, and what a new reader is.
func (c *traffic) verifyTransactions(offsets []sighting) (err error) {
	views := map[string][]sighting{}
	for kind := range auditors {
		views[kind] = c.shown[kind]
	}
	views["a new reader"] = c.readTransfers()
	if c.whole != nil {
		views["a reader of the mirror"] = c.readTransfers(c.inMirror)
		views["capture"], err = c.readLake(transfers, endsOf(views["a new reader"]), sightTransfer)
	}
	for kind, events := range views {
		if finding := c.transactions.check(slices.Concat(events, offsets)); finding != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", kind, finding))
		}
	}
	counts := map[string]int{}
	for a, steps := range c.steps {
		if slices.Contains(fates, fate(a.kind)) || a.kind == delaying {
			counts[a.kind] += steps
		}
	}
	c.t.Logf("%d commits were sent and %d took effect; without an error: %v", len(c.transactions.commitSent), len(offsets), counts)
	return err
}
