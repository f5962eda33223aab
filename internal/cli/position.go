package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// position is a place in some of a topic's partitions. With nothing set it is
// the end of all of them.
type position struct {
	partitions []int32
	start      bool
	offset     *int64
	time       time.Time
}

// place is a position in one partition.
type place struct {
	partition          int32
	start, end, offset int64
}

// addFlags adds --partition, and the flags for an offset and a time under the
// command's own names. At most one of those and of others may be given.
func (p *position) addFlags(cmd *cobra.Command, verb, offsetFlag, timeFlag string, others ...string) {
	flags := cmd.Flags()
	flags.Func("partition", "only these partitions, as a comma-separated `list`", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			partition, err := parsePartition(strings.TrimSpace(text))
			if err != nil {
				return err
			}
			p.partitions = append(p.partitions, partition)
		}
		return nil
	})
	addParsed(flags, &p.offset, parseOffset, offsetFlag, "", verb+" this `offset`; needs --partition if there are several")
	addParsed(flags, &p.time, parseTime, timeFlag, "", verb+" this `time`: 2026-03-01T12:00:00Z, a local '2026-03-01 12:00', or a duration ago such as 15m")
	cmd.MarkFlagsMutuallyExclusive(append(others, offsetFlag, timeFlag)...)
}

func parsePartition(text string) (int32, error) {
	partition, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("want a partition's number, from 0 up")
	}
	return int32(partition), nil
}

func parseOffset(text string) (*int64, error) {
	offset, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return nil, errors.New("want an offset, from 0 up")
	}
	return new(int64(offset)), nil
}

func parseTime(text string) (time.Time, error) {
	if ago, err := parseDuration(text); err == nil && text != "0" {
		return time.Now().Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, normalTime(text), time.Local); err == nil && !t.IsZero() {
			return t, nil
		}
	}
	return time.Time{}, errors.New("want a time such as 2026-03-01T12:00:00Z or '2026-03-01 12:00', or a duration ago such as 15m or 7d")
}

// normalTime spells the variants that RFC 3339 allows as Go's layout does.
func normalTime(text string) string { return strings.Replace(strings.ToUpper(text), " ", "T", 1) }

// resolve finds a position's offsets, in the order of the partitions.
func (c *client) resolve(ctx context.Context, topic string, p position) ([]place, error) {
	if _, err := c.topic(ctx, topic); err != nil {
		return nil, err
	}
	starts, err := offsetsOf(topic)(c.admin.ListStartOffsets(ctx, topic))
	if err != nil {
		return nil, err
	}
	ends, err := offsetsOf(topic)(c.admin.ListEndOffsets(ctx, topic))
	if err != nil {
		return nil, err
	}
	targets := ends
	switch {
	case p.start:
		targets = starts
	case !p.time.IsZero():
		// Negative times have meanings of their own in the protocol.
		if targets, err = offsetsOf(topic)(c.admin.ListOffsetsAfterMilli(ctx, max(p.time.UnixMilli(), 0), topic)); err != nil {
			return nil, err
		}
	}
	for _, partition := range p.partitions {
		if _, ok := ends[partition]; !ok {
			return nil, noPartition(topic, partition, len(ends))
		}
	}
	if p.offset != nil && len(p.partitions) == 0 && len(ends) > 1 {
		return nil, fmt.Errorf("topic %q has %d partitions, each with its own offsets: add --partition", topic, len(ends))
	}

	var places []place
	for partition, end := range ends {
		if len(p.partitions) > 0 && !slices.Contains(p.partitions, partition) {
			continue
		}
		// A time after the last event is given as the end at a later moment, which lies past newer events.
		at := place{partition, starts[partition].Offset, end.Offset, min(targets[partition].Offset, end.Offset)}
		if p.offset != nil {
			at.offset = *p.offset
		}
		places = append(places, at)
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.partition, b.partition) })
	return places, nil
}

// extents gives each partition's first offset and its end, or unknownOffset for both while it has no leader.
func (c *client) extents(ctx context.Context, topic kadm.TopicDetail) (places []place, _ error) {
	starts, startErr := c.admin.ListStartOffsets(ctx, topic.Topic)
	ends, endErr := c.admin.ListEndOffsets(ctx, topic.Topic)
	if err := cmp.Or(startErr, endErr); err != nil && !errors.As(err, new(*kadm.ShardErrors)) {
		return nil, topicError(topic.Topic, err)
	}
	for _, p := range topic.Partitions.Sorted() {
		at := place{partition: p.Partition, start: unknownOffset, end: unknownOffset}
		start, hasStart := starts.Lookup(topic.Topic, p.Partition)
		end, hasEnd := ends.Lookup(topic.Topic, p.Partition)
		switch err := cmp.Or(start.Err, end.Err); {
		case err == nil && hasStart && hasEnd:
			at.start, at.end = start.Offset, end.Offset
		case err != nil && !kerr.IsRetriable(err):
			return nil, topicError(topic.Topic, err)
		}
		places = append(places, at)
	}
	return places, nil
}

const unknownOffset = -1

// resolveWithin is resolve for a position that must be readable.
func (c *client) resolveWithin(ctx context.Context, topic string, p position) ([]place, error) {
	places, err := c.resolve(ctx, topic, p)
	for _, at := range places {
		if p.offset != nil && (at.offset < at.start || at.offset > at.end) {
			return nil, at.outside(topic)
		}
	}
	return places, err
}

func (p place) outside(topic string) error {
	return fmt.Errorf("offset %d is outside partition %d of topic %q, which starts at %d and ends at %d", p.offset, p.partition, topic, p.start, p.end)
}

// offsetsOf picks one topic out of a listing, and fails if any partition did.
func offsetsOf(topic string) func(kadm.ListedOffsets, error) (map[int32]kadm.ListedOffset, error) {
	return func(listed kadm.ListedOffsets, err error) (map[int32]kadm.ListedOffset, error) {
		return listed[topic], topicError(topic, cmp.Or(err, listed.Error()))
	}
}

// topic returns a topic's partitions, and never creates it.
func (c *client) topic(ctx context.Context, name string) (kadm.TopicDetail, error) {
	topics, err := c.admin.ListTopicsWithInternal(ctx, name)
	return topics[name], topicError(name, cmp.Or(err, topics.Error()))
}

func topicError(topic string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		return missingError{"topic", topic}
	}
	return fmt.Errorf("topic %q: %w", topic, err)
}

// missingError tells of a topic or group that does not exist.
type missingError struct{ kind, name string }

func (e missingError) Error() string { return fmt.Sprintf("%s %q does not exist", e.kind, e.name) }

func noPartition(topic string, partition int32, count int) error {
	return fmt.Errorf("topic %q has no partition %d; its last is %d", topic, partition, count-1)
}
