package transactions

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// tool runs the class behind kafka-transactions.sh.
func (d driver) tool(args ...string) string {
	d.t.Helper()
	return d.run(kafkaPeer, append([]string{"run", "tools.TransactionsCommand", "--bootstrap-server", bootstrap()}, args...)...)
}

func TestTheToolListsDescribesAndAborts(t *testing.T) {
	d := drive(t, "stuck")
	write := func(producer *kgo.Client, value string) {
		require.NoError(t, producer.ProduceSync(d.ctx,
			&kgo.Record{Partition: 0, Value: []byte(value)}, &kgo.Record{Partition: 1, Value: []byte(value)}).FirstErr())
	}
	options := []kgo.Opt{kgo.DefaultProduceTopic("stuck"), kgo.RecordPartitioner(kgo.ManualPartitioner())}
	write(d.connect(options...), "plain")
	producer := d.connect(append(options, kgo.TransactionalID("forgetful"), kgo.TransactionTimeout(10*time.Minute))...)
	require.NoError(t, producer.BeginTransaction())
	write(producer, "open")
	id, _, err := producer.ProducerID(d.ctx)
	require.NoError(t, err)

	require.Regexp(t, fmt.Sprintf(`forgetful\s+\d\s+%d\s+Ongoing`, id), d.tool("list"))
	require.Regexp(t, fmt.Sprintf(`forgetful\s+%d\s+0\s+Ongoing\s+600000\s.*(stuck-0,stuck-1|stuck-1,stuck-0)`, id),
		d.tool("describe", "--transactional-id", "forgetful"))
	require.Regexp(t, fmt.Sprintf(`(?m)^%d\s+0\s+-1\s+0\s+\d+\s+1\s*$`, id), d.tool("describe-producers", "--topic", "stuck", "--partition", "0"))

	d.tool("abort", "--topic", "stuck", "--partition", "0", "--start-offset", "1")
	require.Error(t, producer.EndTransaction(d.ctx, kgo.TryCommit))
	require.Equal(t, []string{"plain", "plain"}, d.readAll("stuck", kgo.ReadCommitted()))
	require.Equal(t, "plain\nplain", d.run(binary, "consume", "stuck", "--from-beginning", "--exit-at-end", "--data-dir", dataDir))
}
