package cluster

import (
	"context"
	"slices"
)

// RevokePublisher refuses a publisher of the topic or, if revoked is false, admits it again.
func (c *Cluster) RevokePublisher(ctx context.Context, t *Topic, name string, revoked bool) (*Topic, error) {
	return c.changeTopic(ctx, command{RevokePublisher: &revokePublisher{t.key(), name, revoked}}, false)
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
	case r.Revoked && !found:
		t.RevokedPublishers = slices.Insert(slices.Clone(t.RevokedPublishers), at, r.Name)
	case !r.Revoked && found:
		t.RevokedPublishers = slices.Delete(slices.Clone(t.RevokedPublishers), at, at+1)
	}
	return edit{header: v.header, topics: []*Topic{t}}, nil
}
