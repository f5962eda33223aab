package admin

import (
	"fmt"
	"maps"
	"net/http"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/record"
)

func topicRoutes() map[string]methods {
	return map[string]methods{
		namespacePath + "/topics": {
			http.MethodGet:  {handle: (*Server).listTopics, id: "listTopics", summary: "The topics with their sizes", gives: Topics{}},
			http.MethodPost: {handle: (*Server).createTopic, id: "createTopic", summary: "Create a topic", takes: NewTopic{}, gives: Topic{}},
		},
		topicPath: {
			http.MethodGet: {handle: (*Server).getTopic, id: "getTopic", summary: "A topic's size and offsets by partition", gives: Topic{}},
			http.MethodPatch: {
				handle: (*Server).updateTopic, id: "updateTopic", takes: TopicChange{}, gives: Topic{},
				summary: "Change a topic's settings, its status among them, or add partitions",
			},
			http.MethodDelete: {handle: (*Server).deleteTopic, id: "deleteTopic", summary: "Delete a topic with its events and its rules"},
		},
		topicPath + "/settings": {http.MethodGet: {
			handle: (*Server).listSettings, id: "listTopicSettings", summary: "Every setting of a topic, with its default and its meaning", gives: Settings{},
		}},
	}
}

// Topics is a list of topics.
type Topics struct {
	Topics []Topic `json:"topics"`
}

// Topic is a topic's size and settings.
type Topic struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	Bytes   int64     `json:"bytes"`

	PartitionCount    int               `json:"partition_count"`
	ReplicationFactor int               `json:"replication_factor"`
	RetentionMs       *int64            `json:"retention_ms,omitempty" doc:"-1 is for ever. It is left out, as are settings, for a client that may not see them."`
	Settings          map[string]string `json:"settings,omitempty" doc:"Those that the topic was given."`
	// Partitions is in order, and left out of a list of topics.
	Partitions []Partition `json:"partitions,omitempty"`
}

// Partition is a partition's extent. While it has no leader, the offsets are -1.
type Partition struct {
	Partition   int   `json:"partition"`
	StartOffset int64 `json:"start_offset" doc:"-1 while the partition has no leader."`
	EndOffset   int64 `json:"end_offset" doc:"-1 while the partition has no leader."`
	Bytes       int64 `json:"bytes"`
}

// NewTopic asks for a topic.
type NewTopic struct {
	Name              string            `json:"name"`
	PartitionCount    int32             `json:"partition_count,omitempty" doc:"By default the node's --default-partitions."`
	ReplicationFactor int16             `json:"replication_factor,omitempty" doc:"By default it follows the cluster's."`
	Hub               bool              `json:"hub,omitempty" doc:"Keep time and place keys as Event Hubs does."`
	Settings          map[string]string `json:"settings,omitempty"`
}

// TopicChange leaves alone what it does not name.
type TopicChange struct {
	PartitionCount int32             `json:"partition_count,omitempty" doc:"The new total, which can only rise."`
	Settings       map[string]string `json:"settings,omitempty"`
	Unset          []string          `json:"unset,omitempty" doc:"Settings that return to their defaults."`
}

// Settings lists all of a topic's, in order of name.
type Settings struct {
	Settings []Setting `json:"settings"`
}

// Setting is one setting of one topic.
type Setting struct {
	Name       string `json:"name"`
	Value      string `json:"value"`
	Default    string `json:"default"`
	Overridden bool   `json:"overridden"`
	Accepts    string `json:"accepts"`
	Doc        string `json:"doc"`
}

// measure asks the partitions' leaders for their sizes.
func (r request) measure(topics ...*cluster.Topic) []Topic {
	var sizes []peer.Query
	for _, t := range topics {
		for i := range t.Partitions {
			sizes = append(sizes, peer.Query{Topic: broker.TopicRef{ID: t.ID}, Partition: int32(i), Epoch: record.NoEpoch, Ask: peer.AskSize})
		}
	}
	r.session.Lookup(r.Context(), sizes)
	measured := make([]Topic, len(topics))
	for i, t := range topics {
		topic := Topic{Name: t.Name, Created: t.Created.UTC(), PartitionCount: len(t.Partitions), ReplicationFactor: t.ReplicationFactor()}
		if r.session.May(access.DescribeTopicSettings, t.Name) {
			topic.RetentionMs, topic.Settings = &t.Config.RetentionMs, t.Overrides
		}
		for index, size := range sizes[:len(t.Partitions)] {
			partition := Partition{index, -1, -1, 0}
			if size.Err == nil {
				partition = Partition{index, int64(size.Status.Start), int64(size.Status.End), size.Bytes}
			}
			topic.Bytes += partition.Bytes
			topic.Partitions = append(topic.Partitions, partition)
		}
		measured[i], sizes = topic, sizes[len(t.Partitions):]
	}
	return measured
}

func (s *Server) listTopics(r request) (any, error) {
	topics := r.measure(r.session.Topics()...)
	for i := range topics {
		topics[i].Partitions = nil
	}
	return Topics{topics}, nil
}

func (r request) measured(t *cluster.Topic, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return r.measure(t)[0], nil
}

func (s *Server) getTopic(r request) (any, error) {
	return r.measured(r.session.FreshTopic(r.PathValue("topic")))
}

func (s *Server) createTopic(r request) (any, error) {
	var body NewTopic
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	settings := map[string]string{}
	if body.Hub {
		settings = broker.HubSettings()
	}
	maps.Copy(settings, body.Settings)
	return r.measured(r.session.CreateTopic(r.Context(), broker.NewTopic{
		Name: body.Name, Partitions: body.PartitionCount, ReplicationFactor: body.ReplicationFactor, Settings: settings,
	}))
}

func (s *Server) updateTopic(r request) (any, error) {
	var body TopicChange
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	changes := cluster.SetAll(body.Settings)
	for _, name := range body.Unset {
		if _, set := body.Settings[name]; set {
			return nil, fmt.Errorf("%w: %.100q is both set and unset", cluster.ErrInvalidConfig, name)
		}
		changes = append(changes, cluster.ConfigChange{Name: name, Op: cluster.DeleteConfig})
	}
	return r.measured(r.session.ChangeTopic(r.Context(), r.PathValue("topic"), body.PartitionCount, changes))
}

func (s *Server) deleteTopic(r request) (any, error) {
	_, err := r.session.DeleteTopic(r.Context(), broker.TopicRef{Name: r.PathValue("topic")})
	return nil, err
}

func (s *Server) listSettings(r request) (any, error) {
	t, err := r.session.TopicSettings(r.PathValue("topic"))
	if err != nil {
		return nil, err
	}
	var list Settings
	for _, setting := range cluster.Settings {
		value, overridden := t.Value(setting)
		list.Settings = append(list.Settings, Setting{setting.Name, value, setting.Default, overridden, setting.Accepts, setting.Doc})
	}
	return list, nil
}
