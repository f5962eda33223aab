package bridge

import (
	"net/http"
	"slices"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/record"
)

type replicaInfo struct {
	Broker int32 `json:"broker"`
	Leader bool  `json:"leader"`
	InSync bool  `json:"in_sync"`
}

type partitionInfo struct {
	Partition int           `json:"partition"`
	Leader    int32         `json:"leader"`
	Replicas  []replicaInfo `json:"replicas"`
}

func (c *call) topicRef() broker.TopicRef { return broker.TopicRef{Name: c.r.PathValue("topic")} }

func (c *call) partitionInPath(t *cluster.Topic) (int32, error) {
	index, err := cluster.ParsePartition(c.r.PathValue("partition"))
	if err != nil {
		return 0, refuse(http.StatusUnprocessableEntity, "Specified partition is not a valid number")
	}
	return index, checkPartition(t, index)
}

func checkPartition(t *cluster.Topic, index int32) error {
	if index < 0 || int(index) >= len(t.Partitions) {
		return refuse(http.StatusNotFound, "Topic %s has no partition %d.", t.Name, index)
	}
	return nil
}

func (c *call) listTopics() error {
	names := []string{}
	for _, t := range c.session.Topics() {
		names = append(names, t.Name)
	}
	return c.answer(names)
}

func (c *call) getTopic() error {
	t, err := c.session.TopicSettings(c.topicRef().Name)
	if err != nil {
		return err
	}
	settings := map[string]string{}
	for _, s := range cluster.Settings {
		settings[s.Name], _ = t.Value(s)
	}
	return c.answer(map[string]any{"name": t.Name, "configs": settings, "partitions": c.partitionsOf(t)})
}

func (c *call) partitionsOf(t *cluster.Topic) (all []partitionInfo) {
	for i, state := range c.session.Describe(t) {
		p := partitionInfo{Partition: i, Leader: state.Node}
		for _, node := range state.Replicas {
			p.Replicas = append(p.Replicas, replicaInfo{node, node == state.Node, slices.Contains(state.InSync, node)})
		}
		all = append(all, p)
	}
	return all
}

func (c *call) listPartitions() error {
	t, err := c.session.Topic(c.topicRef())
	if err != nil {
		return err
	}
	return c.answer(c.partitionsOf(t))
}

func (c *call) findPartition() (*cluster.Topic, int32, error) {
	t, err := c.session.Topic(c.topicRef())
	if err != nil {
		return nil, 0, err
	}
	index, err := c.partitionInPath(t)
	return t, index, err
}

func (c *call) getPartition() error {
	t, index, err := c.findPartition()
	if err != nil {
		return err
	}
	return c.answer(c.partitionsOf(t)[index])
}

func (c *call) getOffsets() error {
	t, index, err := c.findPartition()
	if err != nil {
		return err
	}
	query := []peer.Query{{Topic: broker.TopicRef{ID: t.ID}, Partition: index, Epoch: record.NoEpoch, Ask: peer.AskEnd}}
	if c.session.Lookup(c.ctx, query); query[0].Err != nil {
		return query[0].Err
	}
	return c.answer(map[string]record.Offset{"beginning_offset": query[0].Status.Start, "end_offset": query[0].Status.End})
}

func (c *call) createTopic() error {
	var body struct {
		Name       string `json:"topic_name"`
		Partitions int32  `json:"partitions_count"`
		Factor     int16  `json:"replication_factor"`
	}
	if err := c.decode(&body); err != nil {
		return err
	}
	_, err := c.session.CreateTopic(c.ctx, broker.NewTopic{Name: body.Name, Partitions: body.Partitions, ReplicationFactor: body.Factor})
	if err == nil {
		c.w.WriteHeader(http.StatusCreated)
	}
	return err
}
