package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/node"
)

type (
	resourceEdit = kmsg.IncrementalAlterConfigsRequestResource
	settingEdit  = kmsg.IncrementalAlterConfigsRequestResourceConfig
)

func setTo(name, value string) settingEdit { return settingEdit{Name: name, Value: &value} }

func topicEdit(topic string, edits ...settingEdit) resourceEdit {
	return resourceEdit{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, Configs: edits}
}

func (c *conn) alter(edits ...resourceEdit) []kmsg.IncrementalAlterConfigsResponseResource {
	c.t.Helper()
	return c.roundTrip(&kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: edits}).(*kmsg.IncrementalAlterConfigsResponse).Resources
}

func (c *conn) configs(version int16, kind kmsg.ConfigResourceType, name string, keys ...string) kmsg.DescribeConfigsResponseResource {
	c.t.Helper()
	req := &kmsg.DescribeConfigsRequest{Version: version, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, ConfigNames: keys},
	}}
	return c.roundTrip(req).(*kmsg.DescribeConfigsResponse).Resources[0]
}

// overrides gives the settings that a topic has of its own, as text.
func (c *conn) overrides(topic string) string {
	c.t.Helper()
	own := map[string]string{}
	for _, config := range c.configs(4, kmsg.ConfigResourceTypeTopic, topic).Configs {
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			own[config.Name] = *config.Value
		}
	}
	return fmt.Sprint(own)
}

func TestDescribeTopicConfigs(t *testing.T) {
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1, "segment.bytes", " 2000000")
	describe := func(version int16) string {
		var text strings.Builder
		for _, e := range c.configs(version, kmsg.ConfigResourceTypeTopic, "orders", "retention.ms", "segment.bytes", "other").Configs {
			fmt.Fprintf(&text, "%s=%s default:%v source:%d type:%d", e.Name, *e.Value, e.IsDefault, e.Source, e.ConfigType)
			for _, s := range e.ConfigSynonyms {
				fmt.Fprintf(&text, " %s=%s", s.Name, *s.Value)
			}
			text.WriteString("; ")
		}
		return text.String()
	}
	equal(t, "version 0", describe(0),
		"retention.ms=604800000 default:true source:-1 type:0; segment.bytes=2000000 default:false source:-1 type:0; ")
	equal(t, "version 4", describe(4), "retention.ms=604800000 default:false source:5 type:5 log.retention.ms=604800000; "+
		"segment.bytes=2000000 default:false source:1 type:3 segment.bytes=2000000 log.segment.bytes=1073741824; ")

	wantCode(t, c.configs(4, kmsg.ConfigResourceTypeTopic, "missing").ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, c.configs(4, kmsg.ConfigResourceTypeTopic, "no good").ErrorCode, kerr.InvalidTopicException)
	wantCode(t, c.configs(4, 3, "orders").ErrorCode, kerr.InvalidRequest)
}

func TestDescribeBrokerConfigs(t *testing.T) {
	c := dial(t, startNode(t, func(c *node.Config) { c.DefaultPartitions = 4 }).addr)
	values := map[string]string{}
	for _, e := range c.configs(1, kmsg.ConfigResourceTypeBroker, "1", "num.partitions", "auto.create.topics.enable", "message.max.bytes").Configs {
		equal(t, "read-only", e.ReadOnly, true)
		values[e.Name] = *e.Value
	}
	equal(t, "settings", fmt.Sprint(values), "map[auto.create.topics.enable:true message.max.bytes:1048588 num.partitions:4]")
	wantCode(t, c.configs(1, kmsg.ConfigResourceTypeBroker, "").ErrorCode, nil)
	wantCode(t, c.configs(1, kmsg.ConfigResourceTypeBroker, "7").ErrorCode, kerr.InvalidRequest)
}

func TestAlteredSettingsAreInForceAtOnce(t *testing.T) {
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1, "retention.ms", "-1")
	wantCode(t, c.alter(topicEdit("orders", setTo("max.message.bytes", "100"), setTo("message.timestamp.type", "LogAppendTime")))[0].ErrorCode, nil)
	large := strings.Repeat("x", 100)
	wantCode(t, produced(c.roundTrip(produceRequest("orders", batchOf(large))))[0].ErrorCode, kerr.MessageTooLarge)
	equal(t, "has an append time", produced(c.roundTrip(produceRequest("orders", batchOf("x"))))[0].LogAppendTime > 0, true)

	c.alter(topicEdit("orders", settingEdit{Name: "max.message.bytes", Op: kmsg.IncrementalAlterConfigOpDelete}))
	c.produce("orders", batchOf(large))
	equal(t, "settings", c.overrides("orders"), "map[message.timestamp.type:LogAppendTime retention.ms:-1]")

	replace := &kmsg.AlterConfigsRequest{ValidateOnly: true, Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "orders",
		Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "segment.ms", Value: new("60000")}},
	}}}
	for _, want := range []string{c.overrides("orders"), "map[segment.ms:60000]"} {
		wantCode(t, c.roundTrip(replace).(*kmsg.AlterConfigsResponse).Resources[0].ErrorCode, nil)
		equal(t, "settings", c.overrides("orders"), want)
		replace.ValidateOnly = false
	}
	equal(t, "append time", produced(c.roundTrip(produceRequest("orders", batchOf("x"))))[0].LogAppendTime, -1)
}

func TestRefusedAlterationsChangeNothing(t *testing.T) {
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1)
	good := setTo("segment.ms", "60000")
	for name, refusal := range map[string]struct {
		edits []resourceEdit
		want  *kerr.Error
	}{
		"no such policy": {[]resourceEdit{topicEdit("orders", good, setTo("cleanup.policy", "shred"))}, kerr.InvalidConfig},
		"not a list":     {[]resourceEdit{topicEdit("orders", good, settingEdit{Name: "retention.ms", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("1")})}, kerr.InvalidConfig},
		"null value":     {[]resourceEdit{topicEdit("orders", good, settingEdit{Name: "retention.ms"})}, kerr.InvalidRequest},
		"setting twice":  {[]resourceEdit{topicEdit("orders", good, good)}, kerr.InvalidRequest},
		"resource twice": {[]resourceEdit{topicEdit("orders", good), topicEdit("orders", good)}, kerr.InvalidRequest},
		"unnamed topic":  {[]resourceEdit{topicEdit("", good)}, kerr.InvalidRequest},
		"missing topic":  {[]resourceEdit{topicEdit("missing", good)}, kerr.UnknownTopicOrPartition},
		"broker":         {[]resourceEdit{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", Configs: []settingEdit{good}}}, kerr.InvalidConfig},
	} {
		for _, answer := range c.alter(refusal.edits...) {
			if answer.ErrorCode != refusal.want.Code || answer.ErrorMessage == nil {
				t.Errorf("%s: %v, want %v", name, kerr.ErrorForCode(answer.ErrorCode), refusal.want)
			}
		}
	}
	equal(t, "settings", c.overrides("orders"), "map[]")
}
