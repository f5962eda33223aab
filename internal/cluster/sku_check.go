package cluster

import (
	"cmp"
	"fmt"
	"slices"
)

// BatchFraming is what max.message.bytes counts beyond a batch's own length.
const BatchFraming = 12

// checkLimits reports how an edit would take a namespace past its SKU. It runs when a
// command is applied, so requests on several nodes cannot pass a limit together.
func (v *View) checkLimits(e edit) error {
	for _, t := range e.topics {
		if n := v.Namespace(t.Namespace); n != nil && n.SKU != "" {
			if err := cmp.Or(n.checkTopic(t), n.checkGrowth(v, t)); err != nil {
				return err
			}
		}
	}
	for _, r := range e.rules {
		if n := v.Namespace(r.Namespace); n != nil && n.SKU != "" && v.rules.get(r.path()) == nil {
			if err := n.checkRules(v, r.Topic, 1); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkContents reports what the namespace holds beyond the limits that it is about to get.
func (n *Namespace) checkContents(v *View) error {
	if n.SKU == "" || n.Limits() == v.Namespace(n.Name).Limits() {
		return nil
	}
	err := cmp.Or(n.checkTotals(v, 0, 0), n.checkRules(v, "", 0))
	for t := range v.Topics(n.Name) {
		err = cmp.Or(err, n.checkTopic(t), n.checkRules(v, t.Name, 0))
	}
	return err
}

func (n *Namespace) beyond(format string, args ...any) error {
	return fmt.Errorf("%w: the %s SKU allows %s", ErrLimit, n.SKU, fmt.Sprintf(format, args...))
}

func (n *Namespace) checkTopic(t *Topic) error {
	l, c := n.Limits(), &t.Config
	switch {
	case len(t.Partitions) > l.PartitionsPerTopic:
		return n.beyond("%d partitions in a topic, and %s would have %d", l.PartitionsPerTopic, t.Name, len(t.Partitions))
	case len(t.NamedGroups)+1 > l.ConsumerGroups:
		return n.beyond("%d consumer groups on a topic, and %s would have %d", l.ConsumerGroups, t.Name, len(t.NamedGroups)+1)
	case slices.ContainsFunc(t.NamedGroups, func(g ConsumerGroup) bool { return len(g.Name) > l.ConsumerGroupName }):
		return n.beyond("%d characters in the name of a consumer group, and one of %s would have more", l.ConsumerGroupName, t.Name)
	case c.Delete && (c.RetentionMs < 0 || c.RetentionMs > l.Retention.Milliseconds()):
		return n.beyond("a retention of %.0f hours, and %s would have retention.ms=%d", l.Retention.Hours(), t.Name, c.RetentionMs)
	case c.MaxMessageBytes > l.EventBytes+BatchFraming:
		return n.beyond("a max.message.bytes of %d, and %s would have %d", l.EventBytes+BatchFraming, t.Name, c.MaxMessageBytes)
	}
	return nil
}

func (n *Namespace) checkGrowth(v *View, t *Topic) error {
	switch former := v.TopicByID(t.ID); {
	case former == nil:
		return n.checkTotals(v, 1, len(t.Partitions))
	case len(former.Partitions) == len(t.Partitions):
		return nil
	case n.Limits().FixedPartitions:
		return n.beyond("no topic to gain partitions")
	default:
		return n.checkTotals(v, 0, len(t.Partitions)-len(former.Partitions))
	}
}

// checkTotals takes the numbers that are to be added.
func (n *Namespace) checkTotals(v *View, topics, partitions int) error {
	for t := range v.Topics(n.Name) {
		topics, partitions = topics+1, partitions+len(t.Partitions)
	}
	switch l := n.Limits(); {
	case topics > l.Topics:
		return n.beyond("%d topics, and the namespace would have %d", l.Topics, topics)
	case l.Partitions > 0 && partitions > l.Partitions:
		return n.beyond("%d partitions at these units, and the namespace would have %d", l.Partitions, partitions)
	}
	return nil
}

func (n *Namespace) checkRules(v *View, topic string, added int) error {
	if most, rules := n.Limits().Rules, len(slices.Collect(v.Rules(n.Name, topic)))+added; rules > most {
		return n.beyond("%d access rules on a namespace or topic, and %s would have %d", most, cmp.Or(topic, n.Name), rules)
	}
	return nil
}
