package transactions

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestLibrdkafkaCommitsAbortsAndIsFenced(t *testing.T) {
	d := drive(t, "source", "copy")
	producer := d.connect(kgo.DefaultProduceTopic("source"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerLinger(0))
	var want []string
	for i := range 10 {
		require.NoError(t, producer.ProduceSync(d.ctx, kgo.StringRecord(fmt.Sprint(i))).FirstErr())
		want = append(want, fmt.Sprint("committed-", i))
	}
	require.Equal(t, want, strings.Fields(d.run(installed+"/python-new/bin/python", "-B", "../python/librdkafka_pipe.py", bootstrap())))
	require.Len(t, d.readAll("copy", kgo.ReadUncommitted()), 30)
	d.await("the offsets are committed", func() bool {
		offsets, err := d.FetchOffsets(d.ctx, "source-readers")
		return err == nil && offsets["source"][0].At+offsets["source"][1].At == 10
	})
}
