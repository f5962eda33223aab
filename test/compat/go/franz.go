package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/compat/protocol"
)

type franzClient struct {
	protocol.Connection
	producer *kgo.Client
}

func (f *franzClient) open(options ...kgo.Opt) *kgo.Client {
	client := must(f.Franz(append(options, kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)))...))
	check(client.Ping(context.Background()))
	return client
}

func (f *franzClient) openProducer(c protocol.Command) {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	acks := map[int]kgo.Acks{0: kgo.NoAck(), 1: kgo.LeaderAck(), -1: kgo.AllISRAcks()}
	options := []kgo.Opt{kgo.ProducerBatchCompression(codecs[c.Codec]), kgo.RequiredAcks(acks[c.Acks]), kgo.ProducerLinger(linger)}
	if !c.Idempotent {
		options = append(options, kgo.DisableIdempotentWrite())
	}
	f.producer = f.open(options...)
}

func (f *franzClient) closeProducer() {
	if f.producer != nil {
		f.producer.Close()
	}
}

func (f *franzClient) send(c protocol.Command) (acks []protocol.Position) {
	records := protocol.Records(c.Topic, c.Events)
	check(f.producer.ProduceSync(context.Background(), records...).FirstErr())
	for _, r := range records {
		acks = append(acks, protocol.Position{Partition: r.Partition, Offset: r.Offset})
	}
	return acks
}

func (f *franzClient) consume(ctx context.Context, c protocol.Command) {
	balancers := map[string]kgo.GroupBalancer{protocol.Eager: kgo.RangeBalancer(), protocol.Cooperative: kgo.CooperativeStickyBalancer()}
	options := []kgo.Opt{
		kgo.ConsumerGroup(c.Group), kgo.ConsumeTopics(c.Topics...), kgo.Balancers(balancers[c.Assignor]),
		kgo.HeartbeatInterval(interval), kgo.AutoCommitInterval(interval),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			for _, partitions := range revoked {
				reply(protocol.Reply{Revoked: partitions})
			}
		}),
	}
	if c.Instance != "" {
		options = append(options, kgo.InstanceID(c.Instance))
	}
	consumer := f.open(options...)
	defer consumer.Close()
	for ctx.Err() == nil {
		fetches := consumer.PollFetches(ctx)
		fetches.EachError(func(topic string, partition int32, err error) { log.Println(topic, partition, err) })
		fetches.EachRecord(func(r *kgo.Record) { reply(protocol.Reply{Event: new(protocol.FromRecord(r))}) })
	}
}

func (f *franzClient) administer(c protocol.Command) (values []string) {
	ctx, admin := context.Background(), kadm.NewClient(f.open())
	defer admin.Close()
	switch c.Op {
	case protocol.OffsetAt:
		offsets := must(admin.ListOffsetsAfterMilli(ctx, c.Number, c.Topic))
		check(offsets.Error())
		return text(offsets[c.Topic][0].Offset)
	case protocol.Brokers:
		for _, b := range must(admin.ListBrokers(ctx)) {
			values = append(values, fmt.Sprintf("%s:%d", b.Host, b.Port))
		}
	case protocol.Topics:
		return must(admin.ListTopics(ctx)).Names()
	case protocol.CreateTopic:
		must(admin.CreateTopic(ctx, int32(c.Number), -1, nil, c.Topic))
	case protocol.GrowTopic:
		check(must(admin.UpdatePartitions(ctx, int(c.Number), c.Topic)).Error())
	case protocol.Partitions:
		return text(len(must(admin.ListTopics(ctx, c.Topic))[c.Topic].Partitions))
	case protocol.SetRetention:
		change := []kadm.AlterConfig{{Name: retentionKey, Value: new(strconv.FormatInt(c.Number, 10))}}
		check(must(admin.AlterTopicConfigs(ctx, change, c.Topic))[0].Err)
	case protocol.Retention:
		for _, config := range must(admin.DescribeTopicConfigs(ctx, c.Topic))[0].Configs {
			if config.Key == retentionKey {
				return text(config.MaybeValue())
			}
		}
	case protocol.DeleteTopic:
		must(admin.DeleteTopic(ctx, c.Topic))
	case protocol.Groups:
		return must(admin.ListGroups(ctx)).Groups()
	case protocol.GroupState:
		return text(must(admin.DescribeGroups(ctx, c.Group))[c.Group].State)
	case protocol.Committed:
		return text(must(admin.FetchOffsets(ctx, c.Group))[c.Topic][0].At)
	case protocol.DeleteGroup:
		must(admin.DeleteGroup(ctx, c.Group))
	default:
		log.Fatal("unknown op ", c.Op)
	}
	return values
}
