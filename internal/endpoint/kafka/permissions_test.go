package kafka_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
)

const anyRight, send, listen, manage = 0, access.Send, access.Listen, access.Manage

// A permission is what a request asks: of a rule or a role all of rights, and of the
// ACLs, as in Kafka, all of needs, as "OPERATION TYPE NAME".
type permission struct {
	rights  access.Right
	request kmsg.Request
	needs   []string
}

func needs(rights access.Right, request kmsg.Request, acls ...string) permission {
	return permission{rights, request, acls}
}

func permissions() []permission {
	const (
		readTopic, writeTopic, describeTopic = "Read Topic orders", "Write Topic orders", "Describe Topic orders"
		readGroup, describeGroup             = "Read Group billing", "Describe Group billing"
		writeID, describeID                  = "Write TransactionalID till", "Describe TransactionalID till"
		cluster                              = " Cluster kafka-cluster"
		topic, group, id                     = "orders", "billing", "till"
	)
	first := []int32{0}
	describeConfigs := func(kind kmsg.ConfigResourceType, name string) kmsg.Request {
		return &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
	}
	alterConfigs := func(kind kmsg.ConfigResourceType, name string) kmsg.Request {
		return &kmsg.IncrementalAlterConfigsRequest{Resources: []resourceEdit{{ResourceType: kind, ResourceName: name}}}
	}
	noSession := joinRequest(group)
	noSession.SessionTimeoutMillis = 1
	return []permission{
		needs(send, produceRequest(topic, batchOf("event")), writeTopic),
		needs(listen, fetchRequest(topic, 0), readTopic),
		needs(anyRight, listOffsetsRequest(topic, -1), describeTopic),
		needs(anyRight, &kmsg.OffsetForLeaderEpochRequest{Version: 4, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}},
		}}, describeTopic),
		needs(send, &kmsg.InitProducerIDRequest{}, "IdempotentWrite"+cluster),
		needs(anyRight, metadataRequest(12, topic), describeTopic),
		needs(anyRight, &kmsg.DescribeTopicPartitionsRequest{Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: topic}}}, describeTopic),
		needs(anyRight, &kmsg.DescribeClusterRequest{}),

		needs(manage, createTopicRequest(topic, 1), "Create Topic orders"),
		needs(manage, &kmsg.DeleteTopicsRequest{TopicNames: []string{"missing"}}, "Delete Topic missing"),
		needs(manage, &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 1}}}, "Alter Topic orders"),
		needs(manage, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{}}},
		}}, "Delete Topic orders"),
		needs(anyRight, describeConfigs(kmsg.ConfigResourceTypeTopic, topic), "DescribeConfigs Topic orders"),
		needs(listen, describeConfigs(kmsg.ConfigResourceTypeGroupConfig, group), "DescribeConfigs Group billing"),
		needs(anyRight, describeConfigs(kmsg.ConfigResourceTypeBroker, "1"), "DescribeConfigs"+cluster),
		needs(manage, alterConfigs(kmsg.ConfigResourceTypeTopic, topic), "AlterConfigs Topic orders"),
		needs(manage, alterConfigs(kmsg.ConfigResourceTypeGroupConfig, group), "AlterConfigs Group billing"),
		needs(manage, alterConfigs(kmsg.ConfigResourceTypeBroker, "1"), "AlterConfigs"+cluster),
		needs(manage, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic},
		}}, "AlterConfigs Topic orders"),
		needs(anyRight, &kmsg.ListConfigResourcesRequest{Version: 1}, "DescribeConfigs"+cluster),

		needs(anyRight, &kmsg.DescribeLogDirsRequest{Version: 4}, "Describe"+cluster),
		needs(manage, logDirRequest("/other", topic), "Alter"+cluster),
		needs(anyRight, &kmsg.ListPartitionReassignmentsRequest{}, "Describe"+cluster),
		needs(manage, &kmsg.AlterPartitionAssignmentsRequest{}, "Alter"+cluster),
		needs(manage, &kmsg.ElectLeadersRequest{Version: 2, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: first}}}, "Alter"+cluster),

		needs(manage, describeACLsRequest(3, anyACL()), "Describe"+cluster),
		needs(manage, &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{creation("User:eve * Deny All Topic *")}}, "Alter"+cluster),
		needs(manage, &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{}}}, "Alter"+cluster),
		needs(manage, &kmsg.DescribeUserSCRAMCredentialsRequest{}, "Describe"+cluster),
		needs(manage, &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []deletion{{Name: "eve", Mechanism: scram256}}}, "Alter"+cluster),
		needs(manage, &kmsg.DescribeClientQuotasRequest{}, "DescribeConfigs"+cluster),
		needs(manage, quotaRequest("user=eve", "producer_byte_rate", 1), "AlterConfigs"+cluster),

		needs(listen, &kmsg.FindCoordinatorRequest{CoordinatorKey: group}, describeGroup),
		needs(listen, noSession, readGroup),
		needs(listen, &kmsg.SyncGroupRequest{Group: group}, readGroup),
		needs(listen, &kmsg.HeartbeatRequest{Group: group}, readGroup),
		needs(listen, &kmsg.LeaveGroupRequest{Group: group}, readGroup),
		needs(listen, &kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{}}},
		}}, readGroup, readTopic),
		needs(listen, &kmsg.OffsetFetchRequest{Version: 7, Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: first}}}, describeGroup, describeTopic),
		needs(listen, &kmsg.ListGroupsRequest{}, describeGroup),
		needs(listen, &kmsg.DescribeGroupsRequest{Groups: []string{group}}, describeGroup),
		needs(manage, &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 1}}},
		}}, "Delete Group billing", readTopic),
		needs(manage, &kmsg.DeleteGroupsRequest{Groups: []string{"missing"}}, "Delete Group missing"),
		needs(listen, &kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: group, MemberID: "m", MemberEpoch: 7, RebalanceTimeoutMillis: -1, SubscribedTopicNames: []string{topic},
		}, readGroup, describeTopic),
		needs(listen, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}}, describeGroup),

		needs(anyRight, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: id}, describeID),
		needs(send, &kmsg.InitProducerIDRequest{TransactionalID: new(id), TransactionTimeoutMillis: 60_000}, writeID),
		needs(send, &kmsg.AddPartitionsToTxnRequest{
			TransactionalID: id, ProducerEpoch: 99, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: first}},
		}, writeID, writeTopic),
		needs(send|listen, &kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerEpoch: 99, Group: group}, writeID, readGroup),
		needs(send|listen, &kmsg.TxnOffsetCommitRequest{TransactionalID: id, ProducerEpoch: 99, Group: group, Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{}}},
		}}, writeID, readGroup, readTopic),
		needs(send, &kmsg.EndTxnRequest{TransactionalID: id, ProducerEpoch: 99}, writeID),
		needs(anyRight, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}}, describeID),
		needs(anyRight, &kmsg.ListTransactionsRequest{}, describeID),
		needs(listen, &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: first}}}, readTopic),
		needs(manage, &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{
			{Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic, Partitions: first}}},
		}}, "Alter"+cluster),
	}
}

// refuses reports whether a reply has an authorization error anywhere, or is a listing that shows nothing.
func refuses(resp kmsg.Response) bool {
	switch listing := resp.(type) {
	case *kmsg.ListGroupsResponse:
		return len(listing.Groups) == 0
	case *kmsg.ListTransactionsResponse:
		return len(listing.TransactionStates) == 0
	}
	return hasDenial(reflect.ValueOf(resp).Elem())
}

func hasDenial(reply reflect.Value) bool {
	for field, value := range reply.Fields() {
		if field.Name == "ErrorCode" && value.Int() != 0 && strings.HasSuffix(kerr.TypedErrorForCode(int16(value.Int())).Message, "AUTHORIZATION_FAILED") {
			return true
		}
		for i := 0; value.Kind() == reflect.Slice && field.Type.Elem().Kind() == reflect.Struct && i < value.Len(); i++ {
			if hasDenial(value.Index(i)) {
				return true
			}
		}
	}
	return false
}

func TestEveryRequestAsksOfTheACLsWhatKafkaDoes(t *testing.T) {
	t.Parallel()
	n := startNode(t, withoutDev)
	root := n.dialRoot()
	root.createTopic("orders", 2)
	wantCode(t, root.commit("billing", nonMember, "orders", "", 0), nil)
	ada := n.dialUser(root, "ada")
	acls := func(verb string, needs ...string) (texts []string) {
		for _, need := range needs {
			texts = append(texts, "User:ada * "+verb+" "+need)
		}
		return texts
	}
	expect := func(p permission, refused bool, texts []string) {
		t.Helper()
		if root.setACLs(texts...); refuses(ada.roundTrip(p.request)) != refused {
			t.Errorf("%s with %q: want it refused: %v", kmsg.NameForKey(p.request.Key()), texts, refused)
		}
	}

	untested := map[int16]bool{}
	for _, api := range root.roundTrip(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		untested[api.ApiKey] = !slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}, kmsg.Key(api.ApiKey))
	}
	for _, p := range permissions() {
		untested[p.request.Key()] = false
		expect(p, false, acls("Allow", p.needs...))
		for _, need := range p.needs {
			// Every other operation on the resource will not do. Kafka takes ClusterAction in place of some.
			_, resource, _ := strings.Cut(need, " ")
			denied := acls("Deny", need, "ClusterAction Cluster kafka-cluster")
			expect(p, true, slices.Concat(acls("Allow", p.needs...), acls("Allow", "All "+resource), denied))
		}
	}
	for key, missing := range untested {
		if missing {
			t.Errorf("%s has no row in the table", kmsg.NameForKey(key))
		}
	}

	for _, instead := range []permission{
		needs(0, &kmsg.InitProducerIDRequest{}, "Write Topic ord..."),
		needs(0, createTopicRequest("orders", 1), "Create Cluster kafka-cluster"),
		needs(0, &kmsg.DeleteTopicsRequest{TopicNames: []string{"missing"}}, "Delete Cluster kafka-cluster"),
		needs(0, &kmsg.ListGroupsRequest{}, "Describe Cluster kafka-cluster"),
	} {
		expect(instead, false, acls("Allow", instead.needs...))
	}
	expect(needs(0, &kmsg.InitProducerIDRequest{}), true, append(acls("Allow", "Write Topic orders"), acls("Deny", "Write Topic ord...")...))
}
