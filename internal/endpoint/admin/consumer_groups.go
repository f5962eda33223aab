package admin

import (
	"time"

	"caudal/internal/broker"
)

// ConsumerGroup is a name under which Event Hubs clients read a topic.
type ConsumerGroup struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
}

func (s *Server) listConsumerGroups(r request) (any, error) {
	t, err := r.session.Topic(broker.TopicRef{Name: r.PathValue("topic")})
	if err != nil {
		return nil, err
	}
	var groups []ConsumerGroup
	for _, g := range t.ConsumerGroups() {
		groups = append(groups, ConsumerGroup(g))
	}
	return map[string][]ConsumerGroup{"consumer_groups": groups}, nil
}

func (s *Server) putConsumerGroup(r request) (any, error) {
	group, err := r.session.PutConsumerGroup(r.Context(), r.PathValue("topic"), r.PathValue("group"))
	return ConsumerGroup(group), err
}

func (s *Server) deleteConsumerGroup(r request) (any, error) {
	return nil, r.session.DeleteConsumerGroup(r.Context(), r.PathValue("topic"), r.PathValue("group"))
}
