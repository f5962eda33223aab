package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// batchOverhead and headerOverhead bound the bytes that frame an event in a batch.
	batchOverhead  = 88
	headerOverhead = 10
	// Reading pauses while this much awaits the server's acknowledgement.
	maxInFlightBytes  = 16 << 20
	maxInFlightEvents = 50_000
)

type produceSettings struct {
	file            string
	jsonl           bool
	key             []byte
	keySeparator    string
	headers         []kgo.RecordHeader
	partition       int32
	ignorePartition bool
	codec           kgo.CompressionCodec
	encoding        encodeSettings
}

// destination is what a topic takes.
type destination struct {
	topic      string
	partitions int
	maxBytes   int
	settings   map[string]string
	encoders   []*encoder
}

func newProduceCommand(r *remote) *cobra.Command {
	s := produceSettings{partition: anyPartition}
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Send events from standard input or a file",
		Long: `Send one event for each line of standard input or of a file. Blank lines are skipped.

With --format jsonl each line is an object with "value" and any of "key",
"headers", "partition" and "timestamp", as 'caudal consume --json' prints them.

With --schema, or if the topic requires a schema, each value is JSON and is encoded.

The command succeeds only if the server acknowledged every event.`,
		Example: `  echo hello | caudal produce greetings
  caudal produce orders --file orders.txt --key-separator : --header source=import
  echo '{"id":7}' | caudal produce orders --schema orders-value
  caudal consume orders --from-beginning --exit-at-end --json | caudal produce copy --format jsonl`,
		Args: takes("TOPIC"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			return s.produce(ctx, cmd, c, args[0])
		}),
	}
	flags := cmd.Flags()
	flags.StringVarP(&s.file, "file", "f", "-", "read this `file`; - is standard input")
	addParsed(flags, &s.jsonl, oneOf(map[string]bool{"lines": false, "jsonl": true}), "format", "lines", "`format` of the input: lines or jsonl")
	flags.Func("key", "the `key` of every event that has none of its own", func(key string) error { s.key = []byte(key); return nil })
	addKeySeparator(cmd, &s.keySeparator, "split each line into key and value at the first `text`")
	flags.Func("header", "add a header to every event, as `NAME=VALUE`; repeatable", func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("want NAME=VALUE")
		}
		s.headers = append(s.headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		return nil
	})
	addParsed(flags, &s.partition, parsePartition, "partition", "", "send every event to the partition with this `number`")
	flags.BoolVar(&s.ignorePartition, "ignore-partition", false, `place events by key, whatever their "partition" says`)
	addParsed(flags, &s.codec, oneOf(map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}), "compression", "none", "`codec`: none, gzip, snappy, lz4 or zstd")
	s.encoding.addFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("key", "key-separator")
	cmd.MarkFlagsMutuallyExclusive("partition", "ignore-partition")
	return cmd
}

func addKeySeparator(cmd *cobra.Command, separator *string, usage string) {
	addParsed(cmd.Flags(), separator, func(text string) (string, error) {
		if text == "" {
			return "", errors.New("want at least one character")
		}
		return strings.ReplaceAll(text, `\t`, "\t"), nil
	}, "key-separator", "", usage+`; \t is a tab`)
}

func (s *produceSettings) produce(ctx context.Context, cmd *cobra.Command, c *client, topic string) error {
	if s.jsonl && s.keySeparator != "" {
		return usageError(cmd, errors.New(`--key-separator is for --format lines; JSON Lines have "key"`))
	}
	input := cmd.InOrStdin()
	if s.file != "-" {
		file, err := os.Open(s.file)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	to, err := c.findDestination(ctx, topic)
	if err != nil {
		return err
	}
	if int(s.partition) >= to.partitions {
		return noPartition(topic, s.partition, to.partitions)
	}
	if to.encoders, err = s.encoding.encoders(ctx, c, topic, to.settings); err != nil {
		return err
	}
	producer, err := c.newProducer(to, partitioner{}, s.codec)
	if err != nil {
		return err
	}
	sent, err := deliver(cmd.Context(), producer, c.timeout, input, func(row line) (*kgo.Record, error) {
		if row.number == 1 && !cmd.Flags().Changed("format") && bytes.HasPrefix(row.text, []byte(`{"topic":`)) {
			warn(cmd, "each line is sent whole as a value; for the output of 'caudal consume --json', add --format jsonl")
		}
		return s.record(row.text, to)
	})
	if err != nil {
		return err
	}
	return c.show(cmd.OutOrStdout(), struct {
		Topic        string `json:"topic"`
		Acknowledged int64  `json:"acknowledged"`
	}{topic, sent}, fmt.Sprintf("Sent %s to topic %q.\n", count(sent, "event"), topic))
}

// findDestination lets a development server create the topic.
func (c *client) findDestination(ctx context.Context, topic string) (destination, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics, req.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &topic}}, true
	resp, err := req.RequestWith(ctx, c.kafka)
	if err != nil {
		return destination{}, topicError(topic, err)
	}
	to := destination{topic: topic}
	for _, found := range resp.Topics {
		if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
			return destination{}, topicError(topic, err)
		}
		to.partitions = len(found.Partitions)
	}
	configs, err := c.topicConfigs(ctx, topic)
	if err != nil {
		return destination{}, err
	}
	to.settings = map[string]string{}
	for _, config := range configs {
		to.settings[config.Key] = config.MaybeValue()
	}
	if to.maxBytes, err = strconv.Atoi(to.settings["max.message.bytes"]); err != nil {
		return destination{}, fmt.Errorf("the server does not tell max.message.bytes of topic %q", topic)
	}
	to.maxBytes = min(to.maxBytes, maxLine)
	return to, nil
}

// record makes the event of one line, and refuses it here if the topic would:
// by the time of the server's refusal, later lines would be on their way.
func (s *produceSettings) record(text []byte, to destination) (*kgo.Record, error) {
	r, err := s.parse(text)
	if err != nil {
		return nil, err
	}
	if r.Key == nil {
		r.Key = s.key
	}
	r.Headers = slices.Concat(r.Headers, s.headers)
	for _, e := range to.encoders {
		if err := e.encode(r); err != nil {
			return nil, err
		}
	}
	if s.partition != anyPartition || s.ignorePartition {
		r.Partition = s.partition
	}
	if int(r.Partition) >= to.partitions {
		return nil, fmt.Errorf("%w (--ignore-partition places events by key)", noPartition(to.topic, r.Partition, to.partitions))
	}
	if size := framedSize(r); size > to.maxBytes {
		return nil, fmt.Errorf("the event takes %d bytes, and max.message.bytes of topic %q is %d", size, to.topic, to.maxBytes)
	}
	return r, nil
}

func (s *produceSettings) parse(text []byte) (*kgo.Record, error) {
	if s.jsonl {
		return parseEvent(text)
	}
	r := &kgo.Record{Partition: anyPartition, Value: bytes.Clone(text)}
	if s.keySeparator != "" {
		var found bool
		if r.Key, r.Value, found = bytes.Cut(r.Value, []byte(s.keySeparator)); !found {
			return nil, fmt.Errorf("it has no key separator %q", s.keySeparator)
		}
	}
	return r, nil
}

func framedSize(r *kgo.Record) int {
	size := batchOverhead + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

// partitioner honours a record's own partition, and otherwise does as the Java
// producer: murmur2 of the key, or one partition per batch for events without one.
type partitioner struct{}

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return &topicPartitioner{java: kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

type topicPartitioner struct {
	java kgo.TopicPartitioner
	// own is that of the record at hand. The client writes its first choice into a
	// record, and asks again if that would start a batch.
	own int32
}

// RequiresConsistency comes first for each record.
func (p *topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	p.own = r.Partition
	return p.own != anyPartition || p.java.RequiresConsistency(r)
}

func (p *topicPartitioner) Partition(r *kgo.Record, n int) int {
	if p.own != anyPartition {
		return int(p.own)
	}
	return p.java.Partition(r, n)
}

func (p *topicPartitioner) OnNewBatch() { p.java.(kgo.TopicPartitionerOnNewBatch).OnNewBatch() }

func (c *client) newProducer(to destination, placing kgo.Partitioner, codec kgo.CompressionCodec) (*kgo.Client, error) {
	return c.newKafkaClient(
		kgo.DefaultProduceTopic(to.topic),
		kgo.RecordPartitioner(placing),
		kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(int32(max(to.maxBytes, 512))), // the client's own minimum
		kgo.MaxBufferedBytes(max(maxInFlightBytes, 2*to.maxBytes)),
		kgo.MaxBufferedRecords(maxInFlightEvents),
		kgo.StopProducerOnDataLossDetected(),
	)
}
