package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/cluster"
)

// A configResource is something that has settings.
type configResource struct {
	kind kmsg.ConfigResourceType
	name string
}

var (
	errNoSettings = fmt.Errorf("%w: only topics, groups and brokers have settings, and --log-level stands in for loggers", errNonsense)
	errUnnamed    = fmt.Errorf("%w: a topic or a group must have a name", errNonsense)
)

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
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.groupConfigs(r.name)
	}
	return nil, errNoSettings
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
	t, err := c.session.TopicSettings(name)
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

func (c *client) groupConfigs(name string) ([]configEntry, error) {
	overrides, err := c.session.GroupSettings(name)
	if err == nil && name == "" {
		err = errUnnamed
	}
	if err != nil {
		return nil, err
	}
	return layeredConfigs(cluster.GroupSettings, layer{overrides, kmsg.ConfigSourceGroupConfig}), nil
}

// A layer is the settings that were given at one place.
type layer struct {
	overrides map[string]string
	source    kmsg.ConfigSource
}

// layeredConfigs takes each setting from the first layer that has it, and lists the rest as its synonyms.
func layeredConfigs(settings []*cluster.Setting, layers ...layer) []configEntry {
	entries := make([]configEntry, len(settings))
	for i, s := range settings {
		entries[i] = newConfigEntry(s.Name, &s.Default, kmsg.ConfigSourceDefaultConfig, s.Kind, &s.Doc)
		entries[i].ConfigSynonyms[0].Name = cmp.Or(s.BrokerName, s.Name)
		for _, l := range slices.Backward(layers) {
			if value, given := l.overrides[s.Name]; given {
				outranked := entries[i].ConfigSynonyms
				entries[i] = newConfigEntry(s.Name, &value, l.source, s.Kind, &s.Doc)
				entries[i].ConfigSynonyms = append(entries[i].ConfigSynonyms, outranked...)
			}
		}
	}
	return entries
}
