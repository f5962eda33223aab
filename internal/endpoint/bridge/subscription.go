package bridge

import (
	"crypto/rand"
	"maps"
	"net/http"
	"slices"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
)

func (c *call) subscribe() error {
	var body struct {
		Topics  []string `json:"topics"`
		Pattern string   `json:"topic_pattern"`
	}
	decoded := c.decode(&body)
	return c.finish(c.withConsumer(func(in *instance) error {
		switch {
		case decoded != nil:
			return decoded
		case body.Topics != nil && body.Pattern != "", !in.subscribed() && len(in.Cursors) > 0:
			return errExclusive
		case body.Topics == nil && body.Pattern == "":
			return refuse(http.StatusUnprocessableEntity, "A list (of Topics type) or a topic_pattern must be specified.")
		case len(body.Topics) == 0 && body.Pattern == "":
			return in.leave()
		}
		if _, err := group.CompilePattern(body.Pattern); err != nil {
			return err
		}
		for _, name := range body.Topics {
			if err := cluster.CheckTopicName(name); err != nil {
				return err
			}
			if err := c.session.Authorize(access.Consume, name); err != nil {
				return err
			}
		}
		// It joins at its first poll, so that it holds no partition which it does not read.
		if in.Topics, in.Pattern = body.Topics, body.Pattern; !in.subscribed() {
			in.MemberID = in.name + "-" + rand.Text()
		}
		return nil
	}))
}

func (c *call) unsubscribe() error { return c.finish(c.withConsumer((*instance).leave)) }

// listSubscription names the topics that the consumer has asked for or holds, and the partitions that it holds.
func (c *call) listSubscription() error {
	var held map[string][]int32
	err := c.withConsumer(func(in *instance) error {
		held = map[string][]int32{}
		for _, name := range in.Topics {
			if c.session.May(access.DescribeTopic, name) {
				held[name] = nil
			}
		}
		for _, k := range in.Cursors {
			if t, err := c.session.Topic(broker.TopicRef{ID: k.Topic}); err == nil {
				held[t.Name] = append(held[t.Name], k.Partition)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	topics, partitions := append([]string{}, slices.Sorted(maps.Keys(held))...), []map[string][]int32{}
	for _, name := range topics {
		if held[name] != nil {
			partitions = append(partitions, map[string][]int32{name: held[name]})
		}
	}
	return c.answer(map[string]any{"topics": topics, "partitions": partitions})
}

// named is a partition in a request.
type named struct {
	Topic     string `json:"topic"`
	Partition *int32 `json:"partition"`
}

type partitionList struct {
	Partitions []named `json:"partitions"`
}

// resolve finds a partition that the session may read.
func (c *call) resolve(n named) (cursor, error) {
	if n.Topic == "" || n.Partition == nil {
		return cursor{}, malformed("each entry needs a topic and a partition")
	}
	if err := c.session.Authorize(access.Consume, n.Topic); err != nil {
		return cursor{}, err
	}
	t, err := c.session.Topic(broker.TopicRef{Name: n.Topic})
	if err != nil {
		return cursor{}, err
	}
	return cursor{Topic: t.ID, Partition: *n.Partition}, checkPartition(t, *n.Partition)
}

func (c *call) assign() error {
	var body partitionList
	decoded := c.decode(&body)
	return c.finish(c.withConsumer(func(in *instance) (err error) {
		switch {
		case decoded != nil:
			return decoded
		case body.Partitions == nil:
			return malformed("partitions is missing")
		case in.subscribed():
			return errExclusive
		}
		partitions := make([]cursor, len(body.Partitions))
		for i, n := range body.Partitions {
			if partitions[i], err = c.resolve(n); err != nil {
				return err
			}
		}
		if err = in.autoCommit(); err == nil {
			in.hold(partitions)
		}
		return err
	}))
}
