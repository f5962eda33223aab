//go:build !race

package fault

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/fault/volatile"
)

// A campaign seldom sets a clock back just while its node holds an abandoned transaction.
func TestAClockThatIsSetBackPutsNoTimeOutOff(t *testing.T) {
	t.Parallel()
	server := startAlone(t, volatileBinary(t, "caudal")).nodes[0]
	ctx := patient(t)
	client := connect(t, server.Listeners["kafka"], kgo.TransactionalID("deserter"), kgo.TransactionTimeout(5*time.Second))
	admin := kadm.NewClient(client)
	_, err := admin.CreateTopic(ctx, 1, 1, nil, transfers)
	must(t, errors.Join(err, client.BeginTransaction()))
	must(t, client.ProduceSync(ctx, &kgo.Record{Topic: transfers}).FirstErr())
	must(t, volatile.Troubles{ClockAhead: -time.Hour}.Inflict(server.DataDir))
	must(t, await(ctx, statusPoll, func() error {
		stable, err := listOffsets(ctx, admin.ListCommittedOffsets, transfers)
		return errors.Join(err, checkStable(map[int32]int64{0: 1}, stable))
	}))
}
