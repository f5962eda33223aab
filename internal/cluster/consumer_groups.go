package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// DefaultConsumerGroup exists on every topic.
const DefaultConsumerGroup = "$Default"

// Limits on consumer groups.
const (
	MaxConsumerGroupName = 256
	MaxConsumerGroups    = 1000 // on one topic
)

// MaxUserMetadata is the most characters in the note that a topic or a consumer group carries.
const MaxUserMetadata = 1024

// Why a lookup or a change of a consumer group was refused.
var (
	ErrUnknownConsumerGroup = sentinel("no such consumer group")
	ErrInvalidConsumerGroup = sentinel("invalid consumer group")
)

// ConsumerGroup is a name under which Event Hubs clients read one topic. Unlike a
// Kafka group it stores no positions. Letter case does not tell two names apart.
type ConsumerGroup struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// UserMetadata is its owner's note.
	UserMetadata string `json:"user_metadata,omitempty"`
}

// ConsumerGroups returns the topic's groups in order of name, the default one first.
func (t *Topic) ConsumerGroups() []ConsumerGroup {
	return append([]ConsumerGroup{{Name: DefaultConsumerGroup, Created: t.Created}}, t.NamedGroups...)
}

// ConsumerGroup fails with ErrUnknownConsumerGroup.
func (t *Topic) ConsumerGroup(name string) (ConsumerGroup, error) {
	if strings.EqualFold(name, DefaultConsumerGroup) {
		return ConsumerGroup{Name: DefaultConsumerGroup, Created: t.Created}, nil
	}
	if at, found := t.findGroup(name); found {
		return t.NamedGroups[at], nil
	}
	return ConsumerGroup{}, fmt.Errorf("%w: %.*q", ErrUnknownConsumerGroup, MaxConsumerGroupName, name)
}

func (t *Topic) findGroup(name string) (at int, found bool) {
	return slices.BinarySearchFunc(t.NamedGroups, strings.ToLower(name), func(g ConsumerGroup, name string) int {
		return strings.Compare(strings.ToLower(g.Name), name)
	})
}

// CheckConsumerGroupName reports ErrInvalidConsumerGroup unless a group may have the name.
func CheckConsumerGroupName(name string) error {
	if strings.EqualFold(name, DefaultConsumerGroup) ||
		len(name) <= MaxConsumerGroupName && plainName.MatchString(name) && name != "." && name != ".." {
		return nil
	}
	return fmt.Errorf("%w: its name must be 1 to %d ASCII letters, digits, '.', '_' or '-', and %.*q is not",
		ErrInvalidConsumerGroup, MaxConsumerGroupName, MaxConsumerGroupName, name)
}

// PutConsumerGroup returns the group of that name, which it creates if it is missing.
func (c *Cluster) PutConsumerGroup(ctx context.Context, t *Topic, name string) (ConsumerGroup, error) {
	return c.putConsumerGroup(ctx, &putConsumerGroup{t.key(), ConsumerGroup{Name: name, Created: time.Now().UTC()}, false})
}

// AnnotateConsumerGroup is PutConsumerGroup, and also sets the group's UserMetadata.
func (c *Cluster) AnnotateConsumerGroup(ctx context.Context, t *Topic, name, metadata string) (ConsumerGroup, error) {
	return c.putConsumerGroup(ctx, &putConsumerGroup{t.key(), ConsumerGroup{name, time.Now().UTC(), metadata}, true})
}

func (c *Cluster) putConsumerGroup(ctx context.Context, put *putConsumerGroup) (ConsumerGroup, error) {
	t, err := c.changeTopic(ctx, command{PutConsumerGroup: put}, false)
	if err != nil {
		return ConsumerGroup{}, err
	}
	return t.ConsumerGroup(put.Name)
}

type putConsumerGroup struct {
	topicKey
	ConsumerGroup
	// Annotate gives the metadata to a group that exists, too.
	Annotate bool `json:"annotate,omitempty"`
}

func (p *putConsumerGroup) plan(v *View) (edit, error) {
	t, err := p.copyFrom(v)
	if err != nil {
		return edit{}, err
	}
	if err := CheckConsumerGroupName(p.Name); err != nil {
		return edit{}, err
	}
	isDefault := strings.EqualFold(p.Name, DefaultConsumerGroup)
	switch at, found := t.findGroup(p.Name); {
	case utf8.RuneCountInString(p.UserMetadata) > MaxUserMetadata:
		return edit{}, fmt.Errorf("%w: its user metadata can have %d characters", ErrInvalidConsumerGroup, MaxUserMetadata)
	case isDefault && p.UserMetadata != "":
		return edit{}, fmt.Errorf("%w: %s takes no user metadata", ErrInvalidConsumerGroup, DefaultConsumerGroup)
	case isDefault, found && !p.Annotate:
	case found:
		t.NamedGroups = slices.Clone(t.NamedGroups)
		t.NamedGroups[at].UserMetadata = p.UserMetadata
	case len(t.NamedGroups) >= MaxConsumerGroups:
		return edit{}, fmt.Errorf("%w: a topic can have %d consumer groups", ErrLimit, MaxConsumerGroups)
	default:
		t.NamedGroups = slices.Insert(slices.Clone(t.NamedGroups), at, p.ConsumerGroup)
	}
	return edit{header: v.header, topics: []*Topic{t}}, nil
}

// DeleteConsumerGroup removes any group but the default one, with the roles on it.
func (c *Cluster) DeleteConsumerGroup(ctx context.Context, t *Topic, name string) error {
	_, err := c.change(ctx, command{DeleteConsumerGroup: &deleteConsumerGroup{t.key(), name}}, false)
	return err
}

type deleteConsumerGroup struct {
	topicKey
	Name string `json:"name"`
}

func (d *deleteConsumerGroup) plan(v *View) (edit, error) {
	t, err := d.copyFrom(v)
	if err != nil {
		return edit{}, err
	}
	if _, err := t.ConsumerGroup(d.Name); err != nil {
		return edit{}, err
	}
	at, named := t.findGroup(d.Name)
	if !named {
		return edit{}, fmt.Errorf("%w: %s cannot be deleted", ErrInvalidConsumerGroup, DefaultConsumerGroup)
	}
	t.NamedGroups = slices.Delete(slices.Clone(t.NamedGroups), at, at+1)
	return edit{header: v.header, topics: []*Topic{t}, policy: policyEdit{namespace: v.withoutRoles(t, d.Name)}}, nil
}
