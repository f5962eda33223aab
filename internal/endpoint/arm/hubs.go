package arm

import (
	"errors"
	"fmt"
	"maps"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

func (c *call) showHub(t *cluster.Topic) resource[hubProperties] {
	return wrap(c.namespace, propertiesOf(t), "eventhubs", t.Name)
}

func (c *call) shownHub(t *cluster.Topic, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return c.showHub(t), nil
}

func (c *call) listHubs() (any, error) {
	return page(c, c.session.TopicsFor(access.DescribeTopicSettings), c.showHub)
}

func (c *call) getHub() (any, error) { return c.shownHub(c.session.TopicSettings(c.hub)) }

func (c *call) putHub() (any, error) {
	var body resource[hubProperties]
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	var partitions int32
	if given := body.Properties.PartitionCount; given != nil {
		if partitions = *given; partitions < 1 {
			return nil, fmt.Errorf("%w: partitionCount must be at least 1", cluster.ErrInvalidPartitions)
		}
	}
	t, err := c.session.TopicSettings(c.hub)
	if errors.Is(err, cluster.ErrUnknownTopic) {
		given, err := body.Properties.changesFrom(hubProperties{})
		if err != nil {
			return nil, err
		}
		settings := broker.HubSettings()
		maps.Copy(settings, given)
		return c.shownHub(c.session.CreateTopic(c.Context(), broker.NewTopic{Name: c.hub, Partitions: partitions, Settings: settings}))
	}
	if err != nil {
		return nil, err
	}
	changes, err := body.Properties.changesFrom(propertiesOf(t))
	if err != nil {
		return nil, err
	}
	return c.shownHub(c.session.ChangeTopic(c.Context(), c.hub, partitions, cluster.SetAll(changes)))
}

func (c *call) deleteHub() (any, error) {
	_, err := c.session.DeleteTopic(c.Context(), broker.TopicRef{Name: c.hub})
	return deleted(err, cluster.ErrUnknownTopic)
}

type groupProperties struct {
	UserMetadata *string  `json:"userMetadata,omitempty"`
	CreatedAt    readOnly `json:"createdAt"`
	UpdatedAt    readOnly `json:"updatedAt,omitempty"`
}

func (c *call) showGroup(g cluster.ConsumerGroup) resource[groupProperties] {
	return wrap(c.namespace, groupProperties{UserMetadata: unlessEmpty(g.UserMetadata), CreatedAt: g.Created}, "eventhubs", c.hub, "consumergroups", g.Name)
}

func (c *call) listGroups() (any, error) {
	t, err := c.session.FreshTopic(c.hub)
	if err != nil {
		return nil, err
	}
	return page(c, t.ConsumerGroups(), c.showGroup)
}

func (c *call) getGroup() (any, error) {
	t, err := c.session.FreshTopic(c.hub)
	if err != nil {
		return nil, err
	}
	group, err := t.ConsumerGroup(c.PathValue("group"))
	return c.showGroup(group), err
}

func (c *call) putGroup() (any, error) {
	var body resource[groupProperties]
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	group, err := c.session.AnnotateConsumerGroup(c.Context(), c.hub, c.PathValue("group"), body.Properties.UserMetadata)
	return c.showGroup(group), err
}

func (c *call) deleteGroup() (any, error) {
	return deleted(c.session.DeleteConsumerGroup(c.Context(), c.hub, c.PathValue("group")), cluster.ErrUnknownConsumerGroup)
}
