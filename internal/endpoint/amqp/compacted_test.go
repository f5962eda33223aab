package amqp_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestACompactedHubTakesOnlyEventsWithKeys(t *testing.T) {
	s := start(t)
	c, producer := s.root(), s.kafka()
	altered := must(kadm.NewClient(producer).AlterTopicConfigs(s.ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, "orders"))
	s.check(altered[0].Err)
	s.refused(c.send("orders", text("no key")), "amqp:not-allowed")
	s.check(c.send("orders", keyed("key")))
	s.check(producer.ProduceSync(s.ctx, kgo.KeyStringRecord("key", "value")).FirstErr())
	if err := producer.ProduceSync(s.ctx, kgo.StringRecord("no key")).FirstErr(); !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("a record without a key: %v", err)
	}
	if ends := s.ends(); ends[0]+ends[1] != 2 {
		t.Errorf("the partitions end at %v", ends)
	}
}
