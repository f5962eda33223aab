package kafka_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribeTopicPartitionsInPages(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 3)
	c.createTopic("refunds", 2)
	pages := func(limit int32, cursor *kmsg.DescribeTopicPartitionsRequestCursor, names ...string) (text string) {
		req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: cursor}
		for _, name := range names {
			req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
		}
		for {
			resp := c.roundTrip(req).(*kmsg.DescribeTopicPartitionsResponse)
			for _, topic := range resp.Topics {
				if text += *topic.Topic + ":"; topic.ErrorCode != 0 {
					text += fmt.Sprint("error-", topic.ErrorCode)
				}
				for _, p := range topic.Partitions {
					equal(t, "its nodes", fmt.Sprint(p.LeaderID, p.Replicas, p.ISR), "1 [1] [1]")
					text += fmt.Sprint(p.Partition)
				}
				text += " "
			}
			if resp.NextCursor == nil {
				return text
			}
			text, req.Cursor = text+"| ", &kmsg.DescribeTopicPartitionsRequestCursor{Topic: resp.NextCursor.Topic, Partition: resp.NextCursor.Partition}
		}
	}
	equal(t, "by twos", pages(2, nil), "orders:01 | orders:2 refunds:0 | refunds:1 ")
	equal(t, "by threes", pages(3, nil), "orders:012 | refunds:01 ")
	equal(t, "without a limit", pages(0, nil, "refunds"), "refunds:0 | refunds:1 ")
	equal(t, "by name", pages(9, nil, "refunds", "no good", "missing", "refunds"), "missing:error-3 no good:error-17 refunds:01 ")
	equal(t, "past a topic's end", pages(9, &kmsg.DescribeTopicPartitionsRequestCursor{Topic: "orders", Partition: 7}), "orders: refunds:01 ")
	equal(t, "from a topic that is not named", pages(9, &kmsg.DescribeTopicPartitionsRequestCursor{Topic: "orders"}, "refunds"), "refunds:error-42 ")
}

func TestSettingsOfBrokersAndGroups(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1)
	const broker, group = kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeGroupConfig
	const rate, session = "leader.replication.throttled.rate", "consumer.session.timeout.ms"
	alter := func(kind kmsg.ConfigResourceType, name string, edit settingEdit) int16 {
		return c.alter(resourceEdit{ResourceType: kind, ResourceName: name, Configs: []settingEdit{edit}})[0].ErrorCode
	}
	sources := func(kind kmsg.ConfigResourceType, name, key string) (text string) {
		for _, e := range c.configs(4, kind, name, key).Configs {
			text = *e.Value + " from"
			for _, s := range e.ConfigSynonyms {
				text += fmt.Sprintf(" %d", s.Source)
			}
		}
		return text
	}
	equal(t, "for all brokers", sources(broker, "", rate), "")
	wantCode(t, alter(broker, "", setTo(rate, "2000")), nil)
	wantCode(t, alter(broker, "1", setTo(rate, "1000")), nil)
	equal(t, "for one broker", sources(broker, "1", rate), "1000 from 2 3 5")
	wantCode(t, alter(broker, "1", settingEdit{Name: rate, Op: kmsg.IncrementalAlterConfigOpDelete}), nil)
	equal(t, "once deleted", sources(broker, "1", rate), "2000 from 3 5")
	wantCode(t, alter(broker, "01", setTo(rate, "1")), kerr.InvalidRequest)
	wantCode(t, alter(kmsg.ConfigResourceTypeBrokerLogger, "1", setTo("root", "DEBUG")), kerr.InvalidRequest)

	wantCode(t, alter(group, "billing", setTo(session, "50000")), nil)
	wantCode(t, alter(group, "billing", setTo(session, "1")), kerr.InvalidConfig)
	wantCode(t, alter(group, "billing", setTo("consumer.heartbeat.interval.ms", "50000")), kerr.InvalidConfig)
	wantCode(t, alter(group, "billing", setTo("share.auto.offset.reset", "earliest")), kerr.InvalidConfig)
	equal(t, "for a group", sources(group, "billing", session), "50000 from 8 5")
	equal(t, "for another", sources(group, "audit", session), "45000 from 5")

	list := func(version int16, kinds ...int8) (text string) {
		resp := c.roundTrip(&kmsg.ListConfigResourcesRequest{Version: version, ResourceTypes: kinds}).(*kmsg.ListConfigResourcesResponse)
		for _, r := range resp.ConfigResources {
			text += fmt.Sprintf("%d:%s ", r.Type, r.Name)
		}
		return fmt.Sprint(text, resp.ErrorCode)
	}
	equal(t, "resources", fmt.Sprint([]string{list(1), list(1, int8(group)), list(0), list(1, 3)}), "[2:orders 4:1 32:billing 0 32:billing 0 0 35]")
}

func logDirRequest(dir, topic string) *kmsg.AlterReplicaLogDirsRequest {
	return &kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: topic, Partitions: []int32{0}}},
	}}}
}

func TestACopyCanGoOnlyToTheFolderThatItIsIn(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1)
	folder := c.roundTrip(&kmsg.DescribeLogDirsRequest{Version: 4}).(*kmsg.DescribeLogDirsResponse).Dirs[0].Dir
	for req, want := range map[kmsg.Request]*kerr.Error{
		logDirRequest(folder, "orders"): nil, logDirRequest("/other", "orders"): kerr.LogDirNotFound, logDirRequest(folder, "missing"): kerr.ReplicaNotAvailable,
	} {
		wantCode(t, c.roundTrip(req).(*kmsg.AlterReplicaLogDirsResponse).Topics[0].Partitions[0].ErrorCode, want)
	}
}

func TestRecordsAreNotDeletedFromATopicThatIsOnlyCompacted(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	for policy, want := range map[string]*kerr.Error{"compact": kerr.PolicyViolation, "compact,delete": nil} {
		name := fmt.Sprint("topic-", len(policy))
		c.createTopic(name, 1, "cleanup.policy", policy)
		req := &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{}}}}}
		wantCode(t, c.roundTrip(req).(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0].ErrorCode, want)
	}
}
