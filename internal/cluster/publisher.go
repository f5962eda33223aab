package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Limits on revoked publishers.
const (
	MaxRevokedPublishers = 10_000 // of one topic
	MaxPublisherName     = 256    // bytes
)

// Revokes reports whether the topic refuses a publisher. Letter case does not count,
// since a publisher's token opens its name in any.
func (t *Topic) Revokes(publisher string) bool {
	if len(t.RevokedPublishers) == 0 {
		return false
	}
	_, found := slices.BinarySearch(t.RevokedPublishers, strings.ToLower(publisher))
	return found
}

// RevokePublisher refuses a publisher of the topic or, if revoked is false, admits it again.
func (c *Cluster) RevokePublisher(ctx context.Context, t *Topic, name string, revoked bool) (*Topic, error) {
	if name == "" || !isLabel(name, MaxPublisherName) || strings.Contains(name, "/") {
		return nil, fmt.Errorf("%w: a publisher's name is 1 to %d bytes of text without '/'", ErrInvalid, MaxPublisherName)
	}
	return c.changeTopic(ctx, command{RevokePublisher: &revokePublisher{t.key(), strings.ToLower(name), revoked}}, false)
}

type revokePublisher struct {
	topicKey
	Name    string `json:"name"`
	Revoked bool   `json:"revoked"`
}

func (r *revokePublisher) plan(v *View) (edit, error) {
	t, err := r.copyFrom(v)
	if err != nil {
		return edit{}, err
	}
	switch at, found := slices.BinarySearch(t.RevokedPublishers, r.Name); {
	case r.Revoked && !found && len(t.RevokedPublishers) >= MaxRevokedPublishers:
		return edit{}, fmt.Errorf("%w: a topic can have %d revoked publishers", ErrLimit, MaxRevokedPublishers)
	case r.Revoked && !found:
		t.RevokedPublishers = slices.Insert(slices.Clone(t.RevokedPublishers), at, r.Name)
	case !r.Revoked && found:
		t.RevokedPublishers = slices.Delete(slices.Clone(t.RevokedPublishers), at, at+1)
	}
	return edit{header: v.header, topics: []*Topic{t}}, nil
}
