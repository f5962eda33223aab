package cluster

import (
	"bytes"
	"testing"
)

func TestOnlyWhatTheFirstReleaseCannotApplyIsMarked(t *testing.T) {
	expect := func(c command, want bool) {
		t.Helper()
		if data, err := c.encode(); err != nil || bytes.Contains(data, []byte(`"newer":true`)) != want {
			t.Errorf("%s, %v; want it marked: %v", data, err, want)
		}
	}
	for _, data := range storedCommands(t) {
		c, err := decodeCommand(data)
		if err != nil {
			t.Fatal(err)
		}
		expect(c, false)
	}
	for name, newer := range map[string]bool{"retention.ms": false, "interop": false, "status": true, "user.metadata": true, "capture.enabled": true} {
		expect(topicIn(DefaultNamespace, "orders", 1, ConfigChange{Name: name}), newer)
		expect(command{AlterTopic: &alterTopic{Changes: []ConfigChange{{Name: name, Op: DeleteConfig}}}}, newer)
	}
	expect(command{PutConsumerGroup: &putConsumerGroup{}}, false)
	expect(command{PutConsumerGroup: &putConsumerGroup{Annotate: true}}, true)
	expect(command{ClaimProducers: &claimProducers{First: 1}}, true)
	expect(creating(Namespace{Name: "shop"}), true)
}
