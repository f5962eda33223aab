package cli

import (
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal"
)

func TestGroupCommandsKnowTheConsumerProtocol(t *testing.T) {
	dataDir := t.TempDir()
	n := caudal.StartTest(t, caudal.Config{DataDir: dataDir, Dev: true})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	expect := func(args, pattern string) {
		t.Helper()
		p, output := startCommand(t, dataDir, args), ""
		for p.out.Scan() {
			output += p.out.Text() + "\n"
		}
		if must(<-p.done); !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("%s printed\n%s\nwithout %s", args, output, pattern)
		}
	}
	expect("topic create orders", "orders")
	member, err := kgo.NewClient(
		kgo.SeedBrokers(n.KafkaAddr()), kgo.DefaultProduceTopic("orders"), kgo.ClientID("till"),
		kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ServerSideBalancer(), kgo.DisableAutoCommit(),
	)
	must(err)
	defer member.Close()
	must(member.ProduceSync(t.Context(), kgo.StringRecord("a"), kgo.StringRecord("b"), kgo.StringRecord("c")).FirstErr())
	must(member.CommitRecords(t.Context(), member.PollRecords(t.Context(), 1).Records()...))
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 3, -1)
	must(kadm.NewClient(member).CommitAllOffsets(t.Context(), "audit", offsets))

	expect("group list", `audit +Empty +0 +0\nbilling +Stable +1 +2\n`)
	expect("group list --json", `"audit","type":"classic".*"billing","type":"consumer"`)
	expect("group describe billing", `orders +0 +1 +3 +2 +\S{2,}\n(?s).* till +/127.0.0.1`)
	startCommand(t, dataDir, "group reset billing --to-latest").expectError(t, "has 1 active member")
	startCommand(t, dataDir, "group delete billing").expectError(t, "has 1 active member")

	member.Close()
	expect("group reset billing --to-latest", `orders +0 +1 +3\n`)
	expect("group describe billing", `is Empty, with 0 members and a lag of 0`)
	expect("group delete billing", "billing")
	startCommand(t, dataDir, "group describe billing").expectError(t, "does not exist")
}
