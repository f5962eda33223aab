package kafka

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/txn"
)

// brokerConfigs gives, under Kafka's names, the facts that clients and tools look up.
// The name "" asks only for what was set on all brokers at run time.
func (c *client) brokerConfigs(name string) ([]configEntry, error) {
	ofAll, err := c.session.NodeSettings("")
	if err != nil {
		return nil, err
	}
	common := layer{ofAll, kmsg.ConfigSourceDynamicDefaultBrokerConfig}
	if name == "" {
		return slices.DeleteFunc(layeredConfigs(cluster.NodeSettings, common), func(e configEntry) bool { return e.IsDefault }), nil
	}
	if node := c.brokerID(); name != strconv.Itoa(int(node)) {
		return nil, fmt.Errorf("%w: this is broker %d, not %.32q", errNonsense, node, name)
	}
	own, err := c.session.NodeSettings(name)
	if err != nil {
		return nil, err
	}
	defaults, err := c.session.Defaults()
	if err != nil {
		return nil, err
	}
	entries := c.brokerFacts(defaults)
	for _, s := range slices.Concat(cluster.Settings, cluster.GroupSettings) {
		if s.BrokerName != "" {
			entries = append(entries, brokerDefault(s))
		}
	}
	for i := range entries {
		entries[i].ReadOnly = true
	}
	return append(entries, layeredConfigs(cluster.NodeSettings, layer{own, kmsg.ConfigSourceDynamicBrokerConfig}, common)...), nil
}

func (c *client) brokerFacts(defaults broker.Defaults) []configEntry {
	fact := func(name string, value any, kind cluster.Kind, doc string) configEntry {
		return newConfigEntry(name, new(fmt.Sprint(value)), kmsg.ConfigSourceStaticBrokerConfig, kind, &doc)
	}
	const followsNodes = "It follows the number of nodes."
	return []configEntry{
		fact("auto.create.topics.enable", defaults.AutoCreate, cluster.Boolean, "Topics are created on first use only with --dev."),
		fact("broker.id", c.brokerID(), cluster.Int, "The node's id."),
		fact("default.replication.factor", defaults.ReplicationFactor, cluster.Int, followsNodes),
		fact("delete.topic.enable", true, cluster.Boolean, "The Manage right or an ACL can delete topics."),
		fact("group.initial.rebalance.delay.ms", c.server.initialRebalanceDelay.Milliseconds(), cluster.Int, "Set with --initial-rebalance-delay."),
		fact("max.request.partition.size.limit", maxPagePartitions, cluster.Int, "The most partitions in a page of DescribeTopicPartitions."),
		fact("node.id", c.brokerID(), cluster.Int, "The node's id."),
		fact("num.partitions", defaults.Partitions, cluster.Int, "Set with --default-partitions."),
		fact("offsets.topic.replication.factor", defaults.ReplicationFactor, cluster.Int, followsNodes),
		fact("sasl.enabled.mechanisms", strings.Join(saslMechanisms, ","), cluster.List, "PLAIN takes a connection string."),
		fact("socket.request.max.bytes", maxProduceBytes, cluster.Int, "The largest Produce."),
		fact("transaction.max.timeout.ms", txn.MaxTimeout.Milliseconds(), cluster.Int, "The longest transaction.timeout.ms."),
		fact("transaction.state.log.replication.factor", defaults.ReplicationFactor, cluster.Int, followsNodes),
		fact("transactional.id.expiration.ms", txn.Retention.Milliseconds(), cluster.Int, "How long an id outlasts its last use."),
	}
}
