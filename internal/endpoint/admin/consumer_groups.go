package admin

import (
	"net/http"
	"time"
)

func consumerGroupRoutes() map[string]methods {
	return map[string]methods{
		topicPath + "/consumer-groups": {http.MethodGet: {
			handle: (*Server).listConsumerGroups, id: "listConsumerGroups", gives: ConsumerGroups{},
			summary: "The topic's Event Hubs consumer groups, $Default first",
		}},
		topicPath + "/consumer-groups/{group}": {
			http.MethodGet: {handle: (*Server).getConsumerGroup, id: "getConsumerGroup", summary: "A consumer group", gives: ConsumerGroup{}},
			http.MethodPut: {
				handle: (*Server).putConsumerGroup, id: "putConsumerGroup", takes: ConsumerGroupChange{}, bodyOptional: true, gives: ConsumerGroup{},
				summary: "Create a consumer group, unless it exists in any letter case, and set its metadata",
			},
			http.MethodDelete: {
				handle: (*Server).deleteConsumerGroup, id: "deleteConsumerGroup", summary: "Delete a consumer group, which ends its readers",
			},
		},
	}
}

// ConsumerGroup is a name under which Event Hubs clients read a topic.
type ConsumerGroup struct {
	Name         string    `json:"name"`
	Created      time.Time `json:"created"`
	UserMetadata string    `json:"user_metadata,omitempty"`
}

// ConsumerGroups is a list of them.
type ConsumerGroups struct {
	Groups []ConsumerGroup `json:"consumer_groups"`
}

// ConsumerGroupChange leaves alone what it does not name.
type ConsumerGroupChange struct {
	UserMetadata *string `json:"user_metadata,omitempty" doc:"A note of up to 1,024 characters."`
}

func (s *Server) listConsumerGroups(r request) (any, error) {
	t, err := r.session.FreshTopic(r.PathValue("topic"))
	if err != nil {
		return nil, err
	}
	var list ConsumerGroups
	for _, g := range t.ConsumerGroups() {
		list.Groups = append(list.Groups, ConsumerGroup(g))
	}
	return list, nil
}

func (s *Server) getConsumerGroup(r request) (any, error) {
	t, err := r.session.FreshTopic(r.PathValue("topic"))
	if err != nil {
		return nil, err
	}
	group, err := t.ConsumerGroup(r.PathValue("group"))
	return ConsumerGroup(group), err
}

func (s *Server) putConsumerGroup(r request) (any, error) {
	var body ConsumerGroupChange
	if r.ContentLength != 0 {
		if err := r.decode(&body); err != nil {
			return nil, err
		}
	}
	group, err := r.session.AnnotateConsumerGroup(r.Context(), r.PathValue("topic"), r.PathValue("group"), body.UserMetadata)
	return ConsumerGroup(group), err
}

func (s *Server) deleteConsumerGroup(r request) (any, error) {
	return nil, r.session.DeleteConsumerGroup(r.Context(), r.PathValue("topic"), r.PathValue("group"))
}
