package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestConsumerGroups(t *testing.T) {
	m := foundedMachine(t)
	topic := submit(t, m, creation("orders", 1)).edit.topics[0]
	put := func(name string) error {
		return submit(t, m, command{PutConsumerGroup: &putConsumerGroup{topic.key(), ConsumerGroup{Name: name}, false}}).refusal
	}
	remove := func(name string) error {
		return submit(t, m, command{DeleteConsumerGroup: &deleteConsumerGroup{topic.key(), name}}).refusal
	}
	for i, step := range []struct{ got, want error }{
		{put("Billing"), nil},
		{put("audit"), nil},
		{put("billing"), nil},
		{put("$default"), nil},
		{put("gone"), nil},
		{put("a/b"), ErrInvalidConsumerGroup},
		{put(".."), ErrInvalidConsumerGroup},
		{put(strings.Repeat("a", MaxConsumerGroupName+1)), ErrInvalidConsumerGroup},
		{remove("GONE"), nil},
		{remove("gone"), ErrUnknownConsumerGroup},
		{remove("$Default"), ErrInvalidConsumerGroup},
	} {
		if !errors.Is(step.got, step.want) {
			t.Errorf("step %d: got %v, want %v", i, step.got, step.want)
		}
	}
	var names []string
	for _, g := range restored(t, m.Snapshot()).state.TopicByID(topic.ID).ConsumerGroups() {
		names = append(names, g.Name)
	}
	if want := []string{"$Default", "audit", "Billing"}; !slices.Equal(names, want) {
		t.Errorf("the groups are %q, want %q", names, want)
	}
	if len(topic.NamedGroups) > 0 {
		t.Error("an older view has changed")
	}

	for i := range MaxConsumerGroups - 2 {
		if err := put(fmt.Sprint("g", i)); err != nil {
			t.Fatal(err)
		}
	}
	if err := put("more"); !errors.Is(err, ErrLimit) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestStoredConsumerGroupCommands(t *testing.T) {
	m := foundedMachine(t)
	create := creation("orders", 1)
	create.CreateTopic.ID = ID{9}
	submit(t, m, create)
	const key = `"namespace":"default","id":"CQAAAAAAAAAAAAAAAAAAAA"`
	for _, stored := range []string{
		`"put_consumer_group":{` + key + `,"name":"a","created":"2026-01-02T03:04:05Z"}`,
		`"put_consumer_group":{` + key + `,"name":"b","created":"2026-01-02T03:04:05Z"}`,
		`"delete_consumer_group":{` + key + `,"name":"a"}`,
	} {
		if _, err := m.run(fmt.Appendf(nil, `{"version":%d,%s}`, formatVersion, stored)); err != nil {
			t.Fatal(err)
		}
	}
	const want = `"consumer_groups":[{"name":"b","created":"2026-01-02T03:04:05Z"}]`
	if got := string(m.Snapshot()); !strings.Contains(got, want) {
		t.Errorf("the snapshot lacks %s: %s", want, got)
	}
}
