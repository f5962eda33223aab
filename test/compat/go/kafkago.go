package main

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/plain"

	"caudal/test/compat/protocol"
)

// kafkaGoClient uses both of the library's protocol stacks: Writer and Client have one, Reader and Conn the other.
type kafkaGoClient struct {
	protocol.Connection
	writer *kafka.Writer
}

func (k *kafkaGoClient) transport() *kafka.Transport {
	return &kafka.Transport{ClientID: k.ClientID, TLS: must(k.TLS()), SASL: plain.Mechanism{Username: k.User, Password: k.Password}}
}

func (k *kafkaGoClient) dialer() *kafka.Dialer {
	t := k.transport()
	return &kafka.Dialer{ClientID: t.ClientID, TLS: t.TLS, SASLMechanism: t.SASL, Timeout: 10 * time.Second}
}

func (k *kafkaGoClient) openProducer(c protocol.Command) {
	k.writer = &kafka.Writer{
		Addr: kafka.TCP(k.Address), Transport: k.transport(), Balancer: &kafka.Hash{},
		RequiredAcks: kafka.RequiredAcks(c.Acks), BatchTimeout: linger, MaxAttempts: retries,
		Completion: func(messages []kafka.Message, _ error) {
			for _, m := range messages {
				*m.WriterData.(*protocol.Position) = protocol.Position{Partition: int32(m.Partition), Offset: m.Offset}
			}
		},
	}
	check(k.writer.Compression.UnmarshalText([]byte(c.Codec)))
}

func (k *kafkaGoClient) closeProducer() {
	if k.writer != nil {
		check(k.writer.Close())
	}
}

func (k *kafkaGoClient) send(c protocol.Command) []protocol.Position {
	acks, messages := make([]protocol.Position, len(c.Events)), make([]kafka.Message, len(c.Events))
	for i, e := range c.Events {
		messages[i] = kafka.Message{Topic: c.Topic, Key: e.Key, Value: e.Value, Time: time.UnixMilli(e.Timestamp), WriterData: &acks[i]}
		for _, h := range e.Headers {
			messages[i].Headers = append(messages[i].Headers, kafka.Header(h))
		}
	}
	check(k.writer.WriteMessages(context.Background(), messages...))
	return acks
}

func (k *kafkaGoClient) consume(ctx context.Context, c protocol.Command) {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{k.Address}, Dialer: k.dialer(), GroupID: c.Group, GroupTopics: c.Topics,
		HeartbeatInterval: interval, CommitInterval: interval, JoinGroupBackoff: interval, MaxWait: time.Second,
		// After a restart it may join under a new id, and then waits this long for its old self.
		RebalanceTimeout: 10 * time.Second,
		ErrorLogger:      kafka.LoggerFunc(log.Printf),
	})
	for ctx.Err() == nil {
		m, err := reader.ReadMessage(ctx)
		if err != nil {
			log.Print(err)
			continue
		}
		e := protocol.Event{Topic: m.Topic, Timestamp: m.Time.UnixMilli(), Key: m.Key, Value: m.Value}
		e.Partition, e.Offset = int32(m.Partition), m.Offset
		for _, h := range m.Headers {
			e.Headers = append(e.Headers, protocol.Header(h))
		}
		reply(protocol.Reply{Event: &e})
	}
	check(reader.Close())
}

func (k *kafkaGoClient) administer(c protocol.Command) (values []string) {
	ctx, client := context.Background(), &kafka.Client{Addr: kafka.TCP(k.Address), Transport: k.transport()}
	conn := must(k.dialer().Dial("tcp", k.Address))
	defer func() { check(conn.Close()) }()
	switch c.Op {
	case protocol.OffsetAt:
		leader := must(k.dialer().DialLeader(ctx, "tcp", k.Address, c.Topic, 0))
		values = text(must(leader.ReadOffset(time.UnixMilli(c.Number))))
		check(leader.Close())
	case protocol.Brokers:
		for _, b := range must(conn.Brokers()) {
			values = append(values, fmt.Sprintf("%s:%d", b.Host, b.Port))
		}
	case protocol.Topics:
		for _, p := range must(conn.ReadPartitions()) {
			values = append(values, p.Topic)
		}
	case protocol.CreateTopic:
		check(conn.CreateTopics(kafka.TopicConfig{Topic: c.Topic, NumPartitions: int(c.Number), ReplicationFactor: 1}))
	case protocol.GrowTopic:
		request := &kafka.CreatePartitionsRequest{Topics: []kafka.TopicPartitionsConfig{{Name: c.Topic, Count: int32(c.Number)}}}
		check(must(client.CreatePartitions(ctx, request)).Errors[c.Topic])
	case protocol.Partitions:
		return text(len(must(conn.ReadPartitions(c.Topic))))
	case protocol.SetRetention:
		request := &kafka.AlterConfigsRequest{Resources: []kafka.AlterConfigRequestResource{{
			ResourceType: kafka.ResourceTypeTopic, ResourceName: c.Topic,
			Configs: []kafka.AlterConfigRequestConfig{{Name: retentionKey, Value: strconv.FormatInt(c.Number, 10)}},
		}}}
		for _, err := range must(client.AlterConfigs(ctx, request)).Errors {
			check(err)
		}
	case protocol.Retention:
		request := &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{{
			ResourceType: kafka.ResourceTypeTopic, ResourceName: c.Topic, ConfigNames: []string{retentionKey},
		}}}
		return text(must(client.DescribeConfigs(ctx, request)).Resources[0].ConfigEntries[0].ConfigValue)
	case protocol.DeleteTopic:
		check(must(client.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: []string{c.Topic}})).Errors[c.Topic])
	case protocol.Groups:
		for _, g := range must(client.ListGroups(ctx, &kafka.ListGroupsRequest{})).Groups {
			values = append(values, g.GroupID)
		}
	case protocol.GroupState:
		return text(must(client.DescribeGroups(ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{c.Group}})).Groups[0].GroupState)
	case protocol.Committed:
		request := &kafka.OffsetFetchRequest{GroupID: c.Group, Topics: map[string][]int{c.Topic: {0}}}
		return text(must(client.OffsetFetch(ctx, request)).Topics[c.Topic][0].CommittedOffset)
	case protocol.DeleteGroup:
		check(must(client.DeleteGroups(ctx, &kafka.DeleteGroupsRequest{GroupIDs: []string{c.Group}})).Errors[c.Group])
	default:
		log.Fatal("unknown op ", c.Op)
	}
	return values
}
