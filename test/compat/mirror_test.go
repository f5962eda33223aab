package compat

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/compat/protocol"
)

const (
	mirrorProperties = `clusters=kafka,caudal
kafka->caudal.enabled=true
caudal->kafka.enabled=true
topics=mirrored
groups=from-.*
sync.group.offsets.enabled=true
replication.factor=-1
checkpoints.topic.replication.factor=-1
heartbeats.topic.replication.factor=-1
offset-syncs.topic.replication.factor=-1
config.storage.replication.factor=-1
offset.storage.replication.factor=-1
status.storage.replication.factor=-1
offset.storage.partitions=1
status.storage.partitions=1
offset.lag.max=0
emit.checkpoints.interval.seconds=1
sync.group.offsets.interval.seconds=1
kafka.offset.flush.interval.ms=1000
caudal.offset.flush.interval.ms=1000
plugin.discovery=service_load
kafka.plugin.discovery=service_load
caudal.plugin.discovery=service_load
`
	mirroredTopic      = "mirrored"
	mirroredPartitions = 3
	// Each source partition starts here, so that an offset that is not translated is wrong.
	mirroredStart = 5
)

func TestBesideApacheKafka(t *testing.T) {
	t.Parallel()
	caudal, _ := startCaudalSite(t)
	kafka := startKafkaSite(t)
	var comparing sync.WaitGroup // It mostly waits, so it runs beside the other whatever -parallel says.
	defer comparing.Wait()
	comparing.Go(func() { t.Run("SameAnswers", func(t *testing.T) { compareAnswers(t, kafka, caudal) }) })
	t.Run("MirrorMaker", func(t *testing.T) { mirrorBothWays(t, kafka, caudal) })
}

func mirrorBothWays(t *testing.T, kafka, caudal site) {
	flows := []*mirrorFlow{prepareFlow(t, kafka, caudal), prepareFlow(t, caudal, kafka)}
	maker := startKafkaProgram(t, "mirror-maker", "connect.mirror.MirrorMaker", mirrorProperties+kafka.properties("kafka.")+caudal.properties("caudal."))
	for _, f := range flows {
		f.requireCopied(maker)
		f.requireGroupFailsOver(maker)
	}
}

// mirrorFlow is one direction: a topic, and a group that has read all of it.
type mirrorFlow struct {
	t           *testing.T
	target      site
	producer    *kgo.Client
	group, copy string
	backlog     []protocol.Event // as the copy must have them
	ends        kadm.Offsets     // of the source, and the group's position
}

func prepareFlow(t *testing.T, source, target site) *mirrorFlow {
	f := &mirrorFlow{t: t, target: target, group: "from-" + source.name, copy: source.name + "." + mirroredTopic}
	f.producer = source.connect(t, kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	admin := source.admin(t)
	admin.createTopic(mirroredTopic, mirroredPartitions, "retention.ms=86400000", "compression.type=producer")
	f.backlog = f.write(orders(0, 300))
	var starts kadm.Offsets
	for partition := range int32(mirroredPartitions) {
		starts.AddOffset(mirroredTopic, partition, mirroredStart, -1)
	}
	deleted, err := admin.DeleteRecords(t.Context(), starts)
	require.NoError(t, err)
	require.NoError(t, deleted.Error())
	f.ends = admin.ends(mirroredTopic).Offsets()
	await(t, func() error { return admin.CommitAllOffsets(t.Context(), f.group, f.ends) })
	return f
}

// write returns the events that the copy must get.
func (f *mirrorFlow) write(events []protocol.Event) (copies []protocol.Event) {
	for i := range events {
		events[i].Headers = []protocol.Header{{Key: "origin", Value: []byte(f.group)}}
	}
	records := protocol.Records(mirroredTopic, events)
	require.NoError(f.t, f.producer.ProduceSync(f.t.Context(), records...).FirstErr())
	for _, r := range records {
		if e := protocol.FromRecord(r); e.Offset >= mirroredStart {
			e.Topic, e.Offset = f.copy, e.Offset-mirroredStart
			copies = append(copies, e)
		}
	}
	return copies
}

func (f *mirrorFlow) requireRead(maker daemon, want []protocol.Event, options ...kgo.Opt) {
	f.t.Helper()
	reader := f.target.connect(f.t, append(options, kgo.ConsumeTopics(f.copy))...)
	requireSame(f.t, want, (&stored{records: maker.awaitRecords(reader, len(want))}).events())
}

func (f *mirrorFlow) requireCopied(maker daemon) {
	admin := f.target.admin(f.t)
	maker.await(func() error {
		ends, err := admin.ListEndOffsets(f.t.Context(), f.copy)
		if err != nil {
			return err
		}
		return ends.Error()
	})
	f.requireRead(maker, f.backlog)
	admin.awaitSetting(f.copy, "retention.ms", "86400000")
}

// requireGroupFailsOver has the group go on at the target, where it must get exactly what it has not read at the source.
func (f *mirrorFlow) requireGroupFailsOver(maker daemon) {
	admin := f.target.admin(f.t)
	maker.await(func() error {
		translated, err := admin.FetchOffsets(f.t.Context(), f.group)
		f.ends.Each(func(end kadm.Offset) {
			if got, _ := translated.Lookup(f.copy, end.Partition); err == nil && got.At != end.At-mirroredStart {
				err = fmt.Errorf("%s is at %d in partition %d of %s, want %d", f.group, got.At, end.Partition, f.copy, end.At-mirroredStart)
			}
		})
		return err
	})
	f.requireRead(maker, f.write(orders(300, 100)), kgo.ConsumerGroup(f.group))
}
