package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/replica"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func submit(t failer, m *machine, c command) outcome {
	t.Helper()
	data, err := c.encode()
	if err != nil {
		t.Fatalf("encode: %v", err)
	}
	return m.Apply(replica.Entry{Command: data}).(outcome)
}

func foundedMachine(t failer) *machine {
	t.Helper()
	m := newMachine()
	root := Rule{ID: ID{2}, Namespace: DefaultNamespace, Name: RootRule, Rights: Send | Listen | Manage}
	operator := Rule{ID: ID{4}, Name: OperatorRule.Name}
	if o := submit(t, m, command{Found: &found{ID{1}, Description{Address: "1"}, time.Unix(0, 0).UTC(), root, operator, ID{3}, 2, ID{5}, 1}}); o.refusal != nil {
		t.Fatalf("found: %v", o.refusal)
	}
	return m
}

func creation(name string, partitions int32) command {
	return command{CreateTopic: &createTopic{
		NewTopic: NewTopic{Namespace: DefaultNamespace, Name: name, Partitions: partitions}, ID: newID(),
	}}
}

func restored(t failer, snapshot []byte) *machine {
	t.Helper()
	m := newMachine()
	if err := m.Restore(snapshot); err != nil {
		t.Fatalf("restore: %v", err)
	}
	return m
}

// contents is all that a view holds, derived parts included.
func contents(v *View) []any {
	var topics []string
	for t := range v.topics.all() {
		topics = append(topics, fmt.Sprint(*t, v.TopicByID(t.ID) == t))
	}
	return []any{
		v.header, v.partitions, v.loads, v.byID.len(), topics,
		slices.Collect(v.lookalikes.all()), slices.Collect(v.rules.all()),
	}
}

func randomCommand(t *rapid.T, v *View, known []ID) command {
	if rapid.Bool().Draw(t, "about nodes") {
		return randomControl(t, v)
	}
	name := rapid.SampledFrom([]string{"a.b", "a_b", "orders", "Orders", "no good", ""}).Draw(t, "topic")
	topic := topicKey{DefaultNamespace, rapid.SampledFrom(known).Draw(t, "id")}
	rule := RuleKey{DefaultNamespace, name, rapid.SampledFrom([]string{"sender", RootRule}).Draw(t, "rule")}
	count := rapid.Int32Range(-1, 6).Draw(t, "count")
	change := ConfigChange{
		Name:  rapid.SampledFrom([]string{"retention.ms", "cleanup.policy", "other"}).Draw(t, "setting"),
		Op:    ConfigOp(rapid.IntRange(0, 3).Draw(t, "op")),
		Value: rapid.SampledFrom([]string{"5", "-1", "delete", "compact"}).Draw(t, "value"),
	}
	return rapid.SampledFrom([]command{
		creation(name, count),
		{GrowTopic: &growTopic{topicKey: topic, Total: count}},
		{AlterTopic: &alterTopic{topic, count == 0, []ConfigChange{change}}},
		{DeleteTopic: &deleteTopic{topic}},
		{PutRule: &putRule{newRule(rule.Namespace, rule.Topic, rule.Name, Right(count+1))}},
		{RenewKey: &renewKey{rule, KeySlot(count), newKey()}},
		{DeleteRule: &deleteRule{rule}},
		{ClaimProducers: &claimProducers{Count: producerBlock}},
	}).Draw(t, "command")
}

func TestAnyHistoryKeepsTheMetadataSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := foundedMachine(t)
		restarted := restored(t, m.Snapshot())
		known := []ID{{3}} // the internal topic, which no namespace may touch
		owners := map[string]string{}

		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			cmd := randomCommand(t, m.state, known)
			before, _ := m.view()
			was := contents(before)
			_, foreseen := cmd.operation().plan(before)
			o := submit(t, m, cmd)
			submit(t, restarted, cmd)
			restarted = restored(t, restarted.Snapshot())

			switch now := contents(m.state); {
			case fmt.Sprint(foreseen) != fmt.Sprint(o.refusal):
				t.Fatalf("a dry run said %v, and Apply %v", foreseen, o.refusal)
			case !reflect.DeepEqual(contents(before), was):
				t.Fatalf("an older view changed")
			case o.refusal != nil && !reflect.DeepEqual(now, was):
				t.Fatalf("refused with %v, yet changed", o.refusal)
			case !reflect.DeepEqual(now, contents(restarted.state)):
				t.Fatalf("restarts made %v of %v", contents(restarted.state), now)
			}
			for _, topic := range o.edit.topics {
				known = append(known, topic.ID)
			}
			checkSoundness(t, m.state, owners)
		}
	})
}

// checkSoundness notes in owners what each group and replica id has ever named.
func checkSoundness(t *rapid.T, v *View, owners map[string]string) {
	for topic := range v.topics.all() {
		for i, p := range topic.Partitions {
			checkPlacement(t, v, p)
			ids := []string{fmt.Sprint("group ", p.Group)}
			for _, id := range p.Replicas {
				ids = append(ids, fmt.Sprint("serial ", id.Serial()))
			}
			for _, id := range ids {
				owner := fmt.Sprint(topic.ID, "/", i)
				if former, used := owners[id]; used && former != owner || id == "group 1" || id == "serial 1" {
					t.Fatalf("%s is reused for %s", id, owner)
				}
				owners[id] = owner
			}
		}
	}
	for r := range v.rules.all() {
		if r.Topic != "" && v.Topic(r.Namespace, r.Topic) == nil {
			t.Fatalf("the rule %s outlived its topic %s", r.Name, r.Topic)
		}
	}
	if root := v.Rule(DefaultNamespace, "", RootRule); root == nil || root.Rights&Manage == 0 {
		t.Fatalf("the root rule is %+v", root)
	}
	if v.Topic(DefaultNamespace, "a.b") != nil && v.Topic(DefaultNamespace, "a_b") != nil {
		t.Fatalf("lookalikes coexist")
	}
	if groups := v.Topic(internalNamespace, GroupsTopic); groups == nil || len(groups.Partitions) != 2 || groups.Config.RetentionMs != -1 {
		t.Fatalf("the internal topic is %+v", groups)
	}
}

func TestLimitsOnPartitions(t *testing.T) {
	m := foundedMachine(t)
	if o := submit(t, m, creation("wide", MaxPartitionsPerTopic+1)); !errors.Is(o.refusal, ErrInvalidPartitions) {
		t.Errorf("past the limit for a topic: %v", o.refusal)
	}
	var last *Topic
	for i := range MaxPartitions / MaxPartitionsPerTopic {
		o := submit(t, m, creation(fmt.Sprint("t", i), MaxPartitionsPerTopic))
		if o.refusal != nil {
			t.Fatalf("up to the limit: %v", o.refusal)
		}
		last = o.edit.topics[0]
	}
	if o := submit(t, m, creation("more", 1)); !errors.Is(o.refusal, ErrLimit) {
		t.Errorf("past the limit in all: %v", o.refusal)
	}
	submit(t, m, command{DeleteTopic: &deleteTopic{last.key()}})
	if o := submit(t, m, creation("more", 1)); o.refusal != nil {
		t.Errorf("after a deletion made room: %v", o.refusal)
	}
}

func machineWithTopics(t failer, topics int) *machine {
	m := foundedMachine(t)
	for i := range topics {
		submit(t, m, creation(fmt.Sprint("topic-", i), 1))
	}
	return m
}

// A change that copied the tables would take hundreds of allocations more.
func TestAChangeCostsLittleMoreAmongManyTopics(t *testing.T) {
	cost := func(topics int) float64 {
		m := machineWithTopics(t, topics)
		return testing.AllocsPerRun(20, func() {
			created := submit(t, m, creation("one-more", 1)).edit.topics[0]
			m.take()
			submit(t, m, command{DeleteTopic: &deleteTopic{created.key()}})
			m.take()
		})
	}
	if few, many := cost(10), cost(5000); many > 2*few {
		t.Errorf("%v allocations among 5,000 topics, and %v among 10", many, few)
	}
}

func storedCommands(t testing.TB) [][]byte {
	t.Helper()
	log, err := os.ReadFile("testdata/format1_commands.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Fields(log)
}

// The files are what format 1 stores, and must load for ever.
func TestFormat1(t *testing.T) {
	m := newMachine()
	for i, data := range storedCommands(t) {
		if o := m.Apply(replica.Entry{Index: uint64(i + 1), Command: data}).(outcome); o.refusal != nil {
			t.Fatalf("%s: %v", data, o.refusal)
		}
	}
	want, err := os.ReadFile("testdata/format1_snapshot.json")
	if err != nil {
		t.Fatal(err)
	}
	if got := m.Snapshot(); !bytes.Equal(got, bytes.TrimSpace(want)) {
		t.Errorf("the commands lead to\n%s\nwant\n%s", got, want)
	}
	orders := restored(t, want).state.Topic(DefaultNamespace, "orders")
	if len(orders.Partitions) != 2 || orders.Config.RetentionMs != 60000 || !orders.Config.AppendTime {
		t.Errorf("the snapshot gives %+v", orders)
	}
}

func TestCommandsOfANewerVersionAreRefusedAndKept(t *testing.T) {
	for _, newer := range []string{`{"version":2,"claim_producers":{"count":1}}`, `{"version":1,"add_node":{"id":2}}`} {
		m := foundedMachine(t)
		m.Apply(replica.Entry{Command: []byte(newer)})
		if o := submit(t, m, creation("after", 1)); o.refusal == nil {
			t.Errorf("a command was applied out of turn after %s", newer)
		}
		m = restored(t, m.Snapshot())
		if _, err := m.view(); err == nil {
			t.Errorf("%s went unreported after a restart", newer)
		}
		if len(m.unread) != 2 || string(m.unread[0]) != newer {
			t.Fatalf("kept %q", m.unread)
		}

		m.unread[0] = []byte(`{"version":1,"claim_producers":{"count":1}}`) // as if it were now understood
		view, err := restored(t, m.Snapshot()).view()
		if err != nil || view.NextProducer != 1 || view.Topic(DefaultNamespace, "after") == nil {
			t.Errorf("the kept commands were not applied: %v", err)
		}
	}
	if err := newMachine().Restore([]byte(`{"version":2,"more":1}`)); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer snapshot: %v", err)
	}
}

func FuzzCommand(f *testing.F) {
	commands := storedCommands(f)
	for _, data := range commands {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m := newMachine()
		for _, command := range [][]byte{commands[0], commands[1], data} {
			m.Apply(replica.Entry{Command: command})
		}
		if first := m.Snapshot(); !bytes.Equal(restored(t, first).Snapshot(), first) {
			t.Errorf("a restart changes %s", first)
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	f.Add(machineWithTopics(f, 2).Snapshot())
	f.Fuzz(func(t *testing.T, data []byte) {
		m := newMachine()
		if len(data) == 0 || m.Restore(data) != nil {
			return
		}
		if first := m.Snapshot(); !bytes.Equal(restored(t, first).Snapshot(), first) {
			t.Errorf("a restart changes %s", first)
		}
	})
}

func BenchmarkSnapshot(b *testing.B) {
	for _, topics := range []int{100, 10_000} {
		m := foundedMachine(b)
		for i := range topics {
			submit(b, m, creation(fmt.Sprint("topic-", i), int32(10_000/topics)))
		}
		data := m.Snapshot()
		b.Run(fmt.Sprintf("write 10000 partitions of %d topics", topics), func(b *testing.B) {
			for b.Loop() {
				m.Snapshot()
			}
		})
		b.Run(fmt.Sprintf("read 10000 partitions of %d topics", topics), func(b *testing.B) {
			for b.Loop() {
				restored(b, data)
			}
		})
	}
}
