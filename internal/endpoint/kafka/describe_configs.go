package kafka

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// A configResource is something that has settings.
type configResource struct {
	kind kmsg.ConfigResourceType
	name string
}

type configEntry = kmsg.DescribeConfigsResponseResourceConfig

// describeConfigs serves versions 0 to 4. Version 0, which Kafka 4 dropped, is
// the only one that Java 1.0 has. Version 1 adds sources and synonyms, and 3
// types and documentation.
func describeConfigs(_ context.Context, c *client, req *kmsg.DescribeConfigsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeConfigsResponse()
	resources, _ := distinct(req.Resources, func(r kmsg.DescribeConfigsRequestResource) configResource {
		return configResource{r.ResourceType, r.ResourceName}
	})
	for _, r := range resources {
		entries, err := c.configsOf(configResource{r.ResourceType, r.ResourceName})
		entries = slices.DeleteFunc(entries, func(e configEntry) bool {
			return len(r.ConfigNames) > 0 && !slices.Contains(r.ConfigNames, e.Name)
		})
		for i := range entries {
			if !req.IncludeSynonyms {
				entries[i].ConfigSynonyms = nil
			}
			if !req.IncludeDocumentation {
				entries[i].Documentation = nil
			}
		}
		resp.Resources = append(resp.Resources, kmsg.DescribeConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName,
			ErrorCode: errorCode(err), ErrorMessage: errorMessage(err), Configs: entries,
		})
	}
	return resp
}

func (c *client) configsOf(r configResource) ([]configEntry, error) {
	switch r.kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.topicConfigs(r.name)
	case kmsg.ConfigResourceTypeBroker:
		return c.brokerConfigs(r.name)
	}
	return nil, fmt.Errorf("%w: only topics and brokers have settings", errNonsense)
}

func settingOf(t *cluster.Topic, s *cluster.Setting) (*string, kmsg.ConfigSource) {
	if value, overridden := t.Value(s); overridden {
		return new(value), kmsg.ConfigSourceDynamicTopicConfig
	}
	return &s.Default, kmsg.ConfigSourceDefaultConfig
}

// newConfigEntry lists the entry as its own first synonym, as Kafka does.
func newConfigEntry(name string, value *string, source kmsg.ConfigSource, kind cluster.Kind, doc *string) configEntry {
	return configEntry{
		Name: name, Value: value, Source: source, IsDefault: source == kmsg.ConfigSourceDefaultConfig,
		ConfigType: kmsg.ConfigType(kind), Documentation: doc,
		ConfigSynonyms: []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: name, Value: value, Source: source}},
	}
}

func (c *client) topicConfigs(name string) ([]configEntry, error) {
	if err := cluster.CheckTopicName(name); err != nil {
		return nil, err
	}
	t, err := c.session.Topic(broker.TopicRef{Name: name})
	if err != nil {
		return nil, err
	}
	entries := make([]configEntry, len(cluster.Settings))
	for i, s := range cluster.Settings {
		value, source := settingOf(t, s)
		entry := newConfigEntry(s.Name, value, source, s.Kind, &s.Doc)
		if entry.IsDefault {
			entry.ConfigSynonyms = nil
		}
		if s.BrokerName != "" {
			entry.ConfigSynonyms = append(entry.ConfigSynonyms, brokerDefault(s).ConfigSynonyms...)
		}
		entries[i] = entry
	}
	return entries, nil
}

func brokerDefault(s *cluster.Setting) configEntry {
	return newConfigEntry(s.BrokerName, &s.Default, kmsg.ConfigSourceDefaultConfig, s.Kind, &s.Doc)
}

// brokerConfigs gives, under Kafka's names, the facts that clients and tools look up.
func (c *client) brokerConfigs(name string) ([]configEntry, error) {
	defaults, err := c.session.Defaults()
	if err != nil || name == "" { // "" asks for what was changed on all brokers at run time
		return nil, err
	}
	node := c.brokerID()
	if name != strconv.Itoa(int(node)) {
		return nil, fmt.Errorf("%w: this is broker %d, not %.32q", errNonsense, node, name)
	}
	fixed := func(name string, value any, kind cluster.Kind, doc string) configEntry {
		return newConfigEntry(name, new(fmt.Sprint(value)), kmsg.ConfigSourceStaticBrokerConfig, kind, &doc)
	}
	entries := []configEntry{
		fixed("auto.create.topics.enable", defaults.AutoCreate, cluster.Boolean, "Topics are created on first use only with --dev."),
		fixed("broker.id", node, cluster.Int, "The node's id."),
		fixed("default.replication.factor", defaults.ReplicationFactor, cluster.Int, "It follows the number of nodes."),
		fixed("delete.topic.enable", true, cluster.Boolean, "The Manage right can delete topics."),
		fixed("node.id", node, cluster.Int, "The node's id."),
		fixed("num.partitions", defaults.Partitions, cluster.Int, "Set with --default-partitions."),
	}
	for _, s := range cluster.Settings {
		if s.BrokerName != "" {
			entries = append(entries, brokerDefault(s))
		}
	}
	for i := range entries {
		entries[i].ReadOnly = true
	}
	return entries, nil
}
