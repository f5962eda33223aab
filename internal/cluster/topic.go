package cluster

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Limits on topics.
const (
	MaxTopicName          = 249
	MaxPartitionsPerTopic = 10_000
	MaxPartitions         = 100_000 // of all topics together
)

// Topic is a named set of partitions.
type Topic struct {
	ID        ID        `json:"id"`
	Namespace string    `json:"namespace"` // empty for an internal topic
	Name      string    `json:"name"`
	Created   time.Time `json:"created"`
	// RequestedFactor is 0 for a topic that follows the cluster's default.
	RequestedFactor int16       `json:"requested_factor,omitempty"`
	Partitions      []Placement `json:"partitions"`
	// Overrides are the settings that the topic was given. Config is what they
	// and the defaults come to.
	Overrides map[string]string `json:"overrides,omitempty"`
	Config    TopicConfig       `json:"-"`
	// NamedGroups are its consumer groups but the default one, in order of name.
	NamedGroups []ConsumerGroup `json:"consumer_groups,omitempty"`
	// RevokedPublishers may not send. They are in order.
	RevokedPublishers []string `json:"revoked_publishers,omitempty"`
	// Producers with an id below PriorProducers may have written to a deleted topic of this name.
	PriorProducers int64 `json:"prior_producers,omitempty"`
	// Origin is nil unless a mirror writes the topic.
	Origin *Origin `json:"origin,omitempty"`
	// Shared is the PublicID of a topic that a pair has copied.
	Shared ID `json:"shared,omitzero"`
	// Frozen topics take no events, since their side of a pair has stopped its writes.
	Frozen bool `json:"frozen,omitempty"`
}

// ReplicationFactor is the number of copies that the first partition has, or is moving to.
func (t *Topic) ReplicationFactor() int { return len(t.Partitions[0].Replicas) }

// factorOf is the number of copies that the topic asks for.
func (h *header) factorOf(t *Topic) int { return cmp.Or(int(t.RequestedFactor), h.DefaultFactor()) }

func (t *Topic) path() path { return path{namespace: t.Namespace, topic: t.Name} }

var plainName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckTopicName reports ErrInvalidTopic unless Kafka would accept the name.
func CheckTopicName(name string) error {
	switch {
	case len(name) > MaxTopicName:
		return fmt.Errorf("%w: it has %d characters, and the most is %d", ErrInvalidTopic, len(name), MaxTopicName)
	case name == "" || name == "." || name == "..":
		return fmt.Errorf("%w: it cannot be %q", ErrInvalidTopic, name)
	case !plainName.MatchString(name):
		return fmt.Errorf("%w: %q may hold only ASCII letters, digits, '.', '_' and '-'", ErrInvalidTopic, name)
	}
	return nil
}

// lookalikeOf returns what all names that differ from p only in '.' and '_'
// have in common, if there can be such names. Kafka lets only one of them
// exist, because its metrics cannot tell them apart.
func lookalikeOf(p path) (path, bool) {
	p.topic = strings.ReplaceAll(p.topic, ".", "_")
	return p, strings.Contains(p.topic, "_")
}
