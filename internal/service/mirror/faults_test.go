package mirror_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/node/nodetest"
	"caudal/internal/service/mirror"
)

func TestEveryBatchIsCopiedOnceThroughLossesOnBothSides(t *testing.T) {
	t.Parallel()
	const partitions = 3
	rng, ctx := rand.New(rand.NewPCG(1, 2)), t.Context()
	source, target := use(t, nodetest.Start(t, 1)), use(t, nodetest.Start(t, 3))
	source.createTopic("mixed", partitions)
	target.follow(source, "mixed")
	plain := source.connect(kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	writer := source.connect(kgo.TransactionalID("mixed"))
	write := func() {
		source.check(writer.BeginTransaction())
		for i := range 20 {
			value := strings.Repeat(fmt.Sprint(rng.Uint64()), 1+rng.IntN(2000))
			source.check(produce(ctx, []*kgo.Client{plain, writer}[i%2], "mixed", rng.Int32N(partitions), value, "small"))
		}
		source.check(writer.EndTransaction(ctx, rng.IntN(2) == 0))
	}

	write()
	lost := target.Nodes[rng.IntN(3)]
	lost.Kill()
	write()
	source.Nodes[0].Kill()
	source.Nodes[0].Start()
	lost.Start()
	write()
	stopped := target.Node(target.Nodes[0].Cluster().Controller())
	stopped.Stop()
	write()
	source.check(writer.BeginTransaction(), produce(ctx, writer, "mixed", 0, "open"))
	source.commit("mixed", "mixed", 5)
	for index := range partitions {
		target.awaitSame(source, "mixed", index)
	}
	target.awaitReport("mixed", func(r mirror.Report) bool { return r.CaughtUp && len(r.Problems) == 0 })
	target.check(same(target.act("mixed", "promote").OpenTransactions, 1))
	target.awaitCommitted("mixed", "mixed", 5)

	stopped.Start()
	target.await(func() error {
		c := stopped.Cluster()
		topic := c.View().Topic("default", "mixed")
		status := c.Partition(topic.Partitions[0]).Status()
		want, err := target.stored("mixed", 0)
		if err != nil {
			return err
		}
		return same(fmt.Sprint(topic.Config.Mirrored, status.Start, status.End, status.Stable), "false "+want[0])
	})
}
