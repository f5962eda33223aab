package main

import (
	"context"
	"log"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"caudal/test/compat/protocol"
)

type saramaClient struct {
	protocol.Connection
	producer sarama.SyncProducer
}

// config leaves Version at sarama's default, as most applications do.
func (s *saramaClient) config() *sarama.Config {
	config := sarama.NewConfig()
	config.ClientID = s.ClientID
	config.Net.TLS.Enable, config.Net.TLS.Config = true, must(s.TLS())
	config.Net.SASL.Enable, config.Net.SASL.User, config.Net.SASL.Password = true, s.User, s.Password
	return config
}

func (s *saramaClient) openProducer(c protocol.Command) {
	// A refused login shows here, and not after all the retries below.
	check(must(sarama.NewClient([]string{s.Address}, s.config())).Close())
	config := s.config()
	check(config.Producer.Compression.UnmarshalText([]byte(c.Codec)))
	config.Producer.RequiredAcks = sarama.RequiredAcks(c.Acks)
	config.Producer.Idempotent = c.Idempotent
	config.Producer.Return.Successes = true
	config.Producer.Flush.Frequency = linger
	config.Producer.Retry.Max = retries
	config.Metadata.Retry.Max = retries // it fails a batch whose leader it cannot look up
	config.Net.MaxOpenRequests = 1      // sarama keeps order only so
	s.producer = must(sarama.NewSyncProducer([]string{s.Address}, config))
}

func (s *saramaClient) closeProducer() {
	if s.producer != nil {
		check(s.producer.Close())
	}
}

func (s *saramaClient) send(c protocol.Command) (acks []protocol.Position) {
	var messages []*sarama.ProducerMessage
	for _, e := range c.Events {
		m := &sarama.ProducerMessage{Topic: c.Topic, Key: encoder(e.Key), Value: encoder(e.Value), Timestamp: time.UnixMilli(e.Timestamp)}
		for _, h := range e.Headers {
			m.Headers = append(m.Headers, sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value})
		}
		messages = append(messages, m)
	}
	if err := s.producer.SendMessages(messages); err != nil {
		log.Fatalf("%v: %v", err, err.(sarama.ProducerErrors)[0]) //nolint:errorlint // the only type that it returns
	}
	for _, m := range messages {
		acks = append(acks, protocol.Position{Partition: m.Partition, Offset: m.Offset})
	}
	return acks
}

func encoder(data []byte) sarama.Encoder {
	if data == nil {
		return nil
	}
	return sarama.ByteEncoder(data)
}

func (s *saramaClient) consume(ctx context.Context, c protocol.Command) {
	config := s.config()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = interval
	config.Consumer.Group.Heartbeat.Interval = interval
	config.Consumer.Group.Session.Timeout = 45 * time.Second
	config.Consumer.Group.InstanceId = c.Instance
	if c.Assignor == protocol.Cooperative {
		config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategyCooperativeSticky()}
	}
	group := must(sarama.NewConsumerGroup([]string{s.Address}, c.Group, config))
	for ctx.Err() == nil {
		if err := group.Consume(ctx, c.Topics, saramaHandler{}); err != nil {
			log.Print(err)
			time.Sleep(interval)
		}
	}
	check(group.Close())
}

type saramaHandler struct{}

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		e := protocol.Event{Topic: m.Topic, Timestamp: m.Timestamp.UnixMilli(), Key: m.Key, Value: m.Value}
		e.Partition, e.Offset = m.Partition, m.Offset
		for _, h := range m.Headers {
			e.Headers = append(e.Headers, protocol.Header{Key: string(h.Key), Value: h.Value})
		}
		reply(protocol.Reply{Event: &e})
		session.MarkMessage(m, "")
	}
	reply(protocol.Reply{Revoked: []int32{claim.Partition()}})
	return nil
}

func (s *saramaClient) administer(c protocol.Command) (values []string) {
	client := must(sarama.NewClient([]string{s.Address}, s.config()))
	admin := must(sarama.NewClusterAdminFromClient(client))
	defer func() { check(admin.Close()) }()
	switch c.Op {
	case protocol.OffsetAt:
		return text(must(client.GetOffset(c.Topic, 0, c.Number)))
	case protocol.Brokers:
		brokers, _, err := admin.DescribeCluster()
		check(err)
		for _, b := range brokers {
			values = append(values, b.Addr())
		}
	case protocol.Topics:
		return slices.Collect(maps.Keys(must(admin.ListTopics())))
	case protocol.CreateTopic:
		check(admin.CreateTopic(c.Topic, &sarama.TopicDetail{NumPartitions: int32(c.Number), ReplicationFactor: 1}, false))
	case protocol.GrowTopic:
		check(admin.CreatePartitions(c.Topic, int32(c.Number), nil, false))
	case protocol.Partitions:
		return text(len(must(admin.DescribeTopics([]string{c.Topic}))[0].Partitions))
	case protocol.SetRetention:
		change := sarama.IncrementalAlterConfigsEntry{Value: new(strconv.FormatInt(c.Number, 10))}
		check(admin.IncrementalAlterConfig(sarama.TopicResource, c.Topic, map[string]sarama.IncrementalAlterConfigsEntry{retentionKey: change}, false))
	case protocol.Retention:
		return text(*must(admin.ListTopics())[c.Topic].ConfigEntries[retentionKey])
	case protocol.DeleteTopic:
		check(admin.DeleteTopic(c.Topic))
	case protocol.Groups:
		return slices.Collect(maps.Keys(must(admin.ListConsumerGroups())))
	case protocol.GroupState:
		return text(must(admin.DescribeConsumerGroups([]string{c.Group}))[0].State)
	case protocol.Committed:
		return text(must(admin.ListConsumerGroupOffsets(c.Group, nil)).GetBlock(c.Topic, 0).Offset)
	case protocol.DeleteGroup:
		check(admin.DeleteConsumerGroup(c.Group))
	default:
		log.Fatal("unknown op ", c.Op)
	}
	return values
}
