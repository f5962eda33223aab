package compat

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const adminTimeout = 60_000

// topicAdministrator makes, changes and deletes two topics.
type topicAdministrator struct {
	*sequence
	ids        map[string][16]byte // also of deleted topics
	partitions map[string]int32    // of those that exist
}

func topicMoves(s *sequence) []func() {
	a := topicAdministrator{s, map[string][16]byte{}, map[string]int32{}}
	return []func(){a.create, a.create, a.create, a.remove, a.grow, a.metadata, a.replaceSettings, a.editSettings, a.editSettings, a.settings, a.settings}
}

func (a topicAdministrator) topic() string {
	return mostly(a.sequence, a.name+pick(a.sequence, ".a", ".a", ".b"), a.name+"_a", "no spaces", "..", "", strings.Repeat("x", 250))
}

// subject is a topic, which counts as the request's flaw unless it exists or not as the request needs.
func (a topicAdministrator) subject(exists bool) string {
	topic := a.topic()
	s := a.sequence
	s.flawed = s.flawed || (a.partitions[topic] > 0) != exists || topic == a.name+".a" && a.partitions[a.name+"_a"] > 0
	return topic
}

// alter sends a request that may add or remove partitions, and notes how many there are afterwards.
func (a topicAdministrator) alter(request kmsg.Request) {
	a.change(request)
	for _, name := range []string{a.name + ".a", a.name + ".b", a.name + "_a"} {
		found := a.ask(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}).(*kmsg.MetadataResponse).Topics[0]
		if a.partitions[name] = int32(len(found.Partitions)); found.ErrorCode == 0 {
			a.ids[name] = found.TopicID
		}
	}
}

func (a topicAdministrator) topicID() [16]byte {
	if id, created := a.ids[a.topic()]; created {
		return id
	}
	return unknownTopicID
}

func (a topicAdministrator) setting() (name string, value *string) {
	valid := pick(a.sequence, "retention.ms=1000000", "retention.ms=-1", "cleanup.policy=compact", "cleanup.policy=delete, compact",
		"compression.type=zstd", "min.cleanable.dirty.ratio=0.25", "preallocate=TRUE", "segment.bytes= 2000000", "message.timestamp.type=LogAppendTime")
	name, text, given := strings.Cut(mostly(a.sequence, valid, "retention.ms=-2", "retention.ms=soon", "retention.ms=", "retention.ms", "cleanup.policy=shred",
		"segment.bytes=1000", "min.cleanable.dirty.ratio=2", "min.insync.replicas=0", "compression.type=rar", "no.such.setting=1"), "=")
	if !given {
		return name, nil
	}
	return name, &text
}

func (a topicAdministrator) create() {
	t := kmsg.CreateTopicsRequestTopic{
		Topic: a.subject(false), NumPartitions: mostly(a.sequence, 1+a.Int32N(2), 0, -2), ReplicationFactor: mostly(a.sequence, pick[int16](a.sequence, 1, -1), 0, 7),
	}
	if !a.flawed && a.sometimes() {
		t.NumPartitions, t.ReplicationFactor = mostly[int32](a.sequence, -1, 1), -1
		t.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Partition: mostly[int32](a.sequence, 0, 1), Replicas: a.replicas()}}
	}
	if a.IntN(2) == 0 {
		name, value := a.setting()
		t.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: name, Value: value}}
	}
	request := &kmsg.CreateTopicsRequest{Version: a.version(kmsg.CreateTopics, 4), TimeoutMillis: adminTimeout, ValidateOnly: a.sometimes()}
	request.Topics = mostly(a.sequence, []kmsg.CreateTopicsRequestTopic{t}, []kmsg.CreateTopicsRequestTopic{t, t})
	a.alter(request)
}

func (a topicAdministrator) replicas() []int32 {
	return mostly(a.sequence, []int32{1}, []int32{1, 1}, []int32{77}, []int32{})
}

func (a topicAdministrator) remove() {
	name := a.topic()
	t := pick(a.sequence, kmsg.DeleteTopicsRequestTopic{Topic: &name}, kmsg.DeleteTopicsRequestTopic{TopicID: a.topicID()})
	t = mostly(a.sequence, t, kmsg.DeleteTopicsRequestTopic{}, kmsg.DeleteTopicsRequestTopic{Topic: &name, TopicID: unknownTopicID})
	a.alter(&kmsg.DeleteTopicsRequest{
		Version: a.version(kmsg.DeleteTopics), TimeoutMillis: adminTimeout,
		TopicNames: mostly(a.sequence, []string{name}, []string{name, name}), Topics: []kmsg.DeleteTopicsRequestTopic{t},
	})
}

func (a topicAdministrator) grow() {
	t := kmsg.CreatePartitionsRequestTopic{Topic: a.subject(true)}
	present := a.partitions[t.Topic]
	t.Count = mostly(a.sequence, present+1, present, 0, -1)
	t.Assignment = mostly(a.sequence, nil, []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{77}}})
	a.alter(&kmsg.CreatePartitionsRequest{
		Version: a.version(kmsg.CreatePartitions), TimeoutMillis: adminTimeout, ValidateOnly: a.sometimes(),
		Topics: mostly(a.sequence, []kmsg.CreatePartitionsRequestTopic{t}, []kmsg.CreatePartitionsRequestTopic{t, t}),
	})
}

func (a topicAdministrator) metadata() {
	request := &kmsg.MetadataRequest{Version: a.version(kmsg.Metadata), AllowAutoTopicCreation: a.sometimes(), IncludeTopicAuthorizedOperations: a.sometimes()}
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: new(a.topic())}}
	if request.Version >= 12 && a.sometimes() {
		request.Topics = []kmsg.MetadataRequestTopic{{TopicID: a.topicID()}}
	}
	a.ask(request)
}

func (a topicAdministrator) replaceSettings() {
	topic := a.subject(true)
	name, value := a.setting()
	a.change(&kmsg.AlterConfigsRequest{
		Version: a.version(kmsg.AlterConfigs), ValidateOnly: a.sometimes(), Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: name, Value: value}},
		}},
	})
}

func (a topicAdministrator) editSettings() {
	topic := a.subject(true)
	edit := kmsg.IncrementalAlterConfigsRequestResourceConfig{Op: pick(a.sequence, kmsg.IncrementalAlterConfigOpSet, kmsg.IncrementalAlterConfigOpDelete)}
	if edit.Name, edit.Value = a.setting(); !a.flawed && a.sometimes() {
		edit.Op = pick(a.sequence, kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract)
		edit.Name, edit.Value = mostly(a.sequence, "cleanup.policy", "retention.ms"), new(pick(a.sequence, "compact", "delete"))
	}
	type edits = []kmsg.IncrementalAlterConfigsRequestResourceConfig
	a.change(&kmsg.IncrementalAlterConfigsRequest{
		Version: a.version(kmsg.IncrementalAlterConfigs), ValidateOnly: a.sometimes(), Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, Configs: mostly(a.sequence, edits{edit}, edits{edit, edit}),
		}},
	})
}

func (a topicAdministrator) settings() {
	a.ask(&kmsg.DescribeConfigsRequest{Version: a.version(kmsg.DescribeConfigs), Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: a.topic(), ConfigNames: pick(a.sequence, nil, []string{"cleanup.policy", "no.such.setting"}),
	}}})
}
