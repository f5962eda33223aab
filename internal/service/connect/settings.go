package connect

import (
	"slices"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/pattern"
	"caudal/internal/service/connect/api"
	"caudal/internal/service/connect/convert"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/transform"
)

// The runtime's own settings.
const (
	nameSetting    = "name"
	classSetting   = "connector.class"
	tasksSetting   = "tasks.max"
	nodeSetting    = "node"
	runAsSetting   = "run.as"
	topicsSetting  = "topics"
	patternSetting = "topics.regex"
	resetSetting   = "consumer.override.auto.offset.reset"
	batchSetting   = "batch.size"
	lingerSetting  = "batch.linger.ms"

	toleranceSetting    = "errors.tolerance"
	deadTopicSetting    = "errors.deadletterqueue.topic.name"
	deadFactorSetting   = "errors.deadletterqueue.topic.replication.factor"
	deadHeadersSetting  = "errors.deadletterqueue.context.headers.enable"
	logSetting          = "errors.log.enable"
	logValuesSetting    = "errors.log.include.messages"
	retryTimeoutSetting = "errors.retry.timeout"
	retryDelaySetting   = "errors.retry.delay.max.ms"

	createSetting     = "topic.creation.enable"
	creationPrefix    = "topic.creation.default."
	partitionsSetting = creationPrefix + "partitions"
	factorSetting     = creationPrefix + "replication.factor"

	asNamespace = "namespace"
)

var commonSettings = []plugin.Setting{
	{Name: nameSetting, Required: true, Check: checkName, Doc: "The connector's name in its namespace."},
	{Name: classSetting, Required: true, Doc: "The kind of connector."},
	{Name: tasksSetting, Type: plugin.Int, Default: "1", Min: 1, Max: MaxTasks, Doc: "The most tasks. Only a sink that can share its partitions has more than one."},
	{Name: runAsSetting, Default: "creator", Choices: []string{"creator", asNamespace},
		Doc: "Whose rights it has: those of whoever last set its configuration, or the roles of the namespace's identity."},
}

var nodeSettings = []plugin.Setting{
	{Name: nodeSetting, Type: plugin.Int, Min: 1, Max: cluster.LastNodeID, Doc: "The id of the node that has the files. It is the node that takes the request, unless set."},
}

var sinkSettings = []plugin.Setting{
	{Name: topicsSetting, Type: plugin.List, Doc: "The topics to read."},
	{Name: patternSetting, Doc: "A regular expression for the whole names of the topics to read, in place of topics.",
		Check: func(text string) error { _, err := pattern.Compile(text); return err }},
	{Name: resetSetting, Choices: []string{"earliest", "latest"},
		Doc: "Where to go on in a partition without an offset, or whose events are gone. Unless set, it starts at the earliest, and stops at a gap."},
	{Name: batchSetting, Type: plugin.Int, Default: "500", Min: 1, Max: 100_000, Doc: "The most records in a batch."},
	{Name: lingerSetting, Type: plugin.Int, Default: "0", Max: 60_000, Doc: "How long a batch that is not full waits for more."},
}

var sourceSettings = []plugin.Setting{
	{Name: createSetting, Type: plugin.Boolean, Default: "true", Doc: "Whether a missing topic is created."},
	{Name: partitionsSetting, Type: plugin.Int, Default: "-1", Min: -1, Max: 1 << 20, Doc: "The partitions of a new topic, or -1 for the node's default."},
	{Name: factorSetting, Type: plugin.Int, Default: "-1", Min: -1, Max: 127, Doc: "The copies of a new topic, or -1 for the cluster's default."},
	{Name: creationPrefix + "*", Doc: "Any setting of a new topic, such as " + creationPrefix + "cleanup.policy."},
}

var errorSettings = []plugin.Setting{
	{Name: toleranceSetting, Default: "none", Choices: []string{"none", "all"},
		Doc: "With none, a record that cannot be handled stops its task. With all, it goes to the dead-letter topic."},
	{Name: deadTopicSetting, Check: cluster.CheckTopicName, Doc: "The dead-letter topic, which is created if it is missing."},
	{Name: deadFactorSetting, Type: plugin.Int, Default: "-1", Min: -1, Max: 127, Doc: "The copies of a new dead-letter topic, or -1 for the cluster's default."},
	{Name: deadHeadersSetting, Type: plugin.Boolean, Default: "true", Doc: "Whether a dead letter has headers that say where it came from and why."},
	{Name: logSetting, Type: plugin.Boolean, Default: "false", Doc: "Whether each dead letter is also logged."},
	{Name: logValuesSetting, Type: plugin.Boolean, Default: "false", Doc: "Whether that log shows the beginning of its value."},
	{Name: retryTimeoutSetting, Type: plugin.Int, Default: "-1", Min: -1, Max: 1 << 40, Doc: "For how many milliseconds an error that may pass is retried, or -1 for ever."},
	{Name: retryDelaySetting, Type: plugin.Int, Default: "10000", Min: 1, Max: 3_600_000, Doc: "The longest pause between two tries."},
}

func converterSettings(part, standard, kind string) []plugin.Setting {
	name := part + ".converter"
	settings := []plugin.Setting{
		{Name: name, Default: standard, Choices: convert.Names, Doc: "How the " + part + " is stored in the topic."},
		{Name: name + ".schemas.enable", Type: plugin.Boolean, Default: "false", Doc: "Whether JsonConverter has the envelope of schema and payload."},
	}
	if kind == api.Source {
		settings = append(settings, plugin.Setting{Name: name + ".auto.register.schemas", Type: plugin.Boolean, Default: "true",
			Doc: "Whether AvroConverter registers the source's own schema, and does not write by the subject's latest."})
	}
	return settings
}

// A class is a plugin, with all the settings that its connectors take.
type class struct {
	*plugin.Plugin
	kind     string
	settings []setting
}

type setting struct {
	plugin.Setting
	group string
}

func newClass(p *plugin.Plugin) *class {
	c := &class{Plugin: p, kind: api.Sink}
	if p.NewSource != nil {
		c.kind = api.Source
	}
	c.define("Common", commonSettings)
	if p.Files {
		c.define("Common", nodeSettings)
	}
	if c.kind == api.Sink {
		c.define("Common", sinkSettings)
	} else {
		c.define("Topic Creation", sourceSettings)
	}
	c.define("Converters", slices.Concat(converterSettings("key", convert.String, c.kind), converterSettings("value", convert.JSON, c.kind)))
	c.define("Transforms", transform.Settings)
	c.define("Error Handling", errorSettings)
	c.define("Connector", p.Settings)
	return c
}

func (c *class) define(group string, settings []plugin.Setting) {
	for _, s := range settings {
		if i := slices.IndexFunc(c.settings, func(known setting) bool { return known.Name == s.Name }); i >= 0 {
			c.settings[i].Default = s.Default
			continue
		}
		if s.Type == "" {
			s.Type = plugin.String
		}
		c.settings = append(c.settings, setting{s, group})
	}
}

// find gives the definition of a key: its own, or the one with the longest beginning that covers it.
func (c *class) find(key string) (found *setting) {
	for i := range c.settings {
		s := &c.settings[i]
		switch prefix, open := strings.CutSuffix(s.Name, "*"); {
		case !open && s.Name == key:
			return s
		case open && len(key) > len(prefix) && strings.HasPrefix(key, prefix) && (found == nil || len(s.Name) > len(found.Name)):
			found = s
		}
	}
	return found
}

// isCalled takes a name as Connect does: whole or without its package, and with or without "Connector".
func (c *class) isCalled(name string) bool {
	return slices.ContainsFunc(append([]string{c.Class}, c.Aliases...), func(known string) bool {
		short := simpleName(known)
		return strings.EqualFold(name, known) || strings.EqualFold(name, short) || strings.EqualFold(name+"Connector", short)
	})
}

func simpleName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

// tasks is how many a connector with these settings has.
func (c *class) tasks(config plugin.Config) int {
	if c.Parallel && c.kind == api.Sink {
		return config.Int(tasksSetting)
	}
	return 1
}

// subscription tells which topics a sink reads.
func subscription(config plugin.Config) func(topic string) bool {
	if whole, err := pattern.Compile(`^(?:` + config[patternSetting] + `)$`); err == nil && config[patternSetting] != "" {
		return whole.MatchString
	}
	listed := config.List(topicsSetting)
	return func(topic string) bool { return slices.Contains(listed, topic) }
}
