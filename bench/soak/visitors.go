package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	random "math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

const (
	pace      = 250 * time.Millisecond
	tableKeys = 500
)

var visitors = []visitor{
	{"Kafka producer", produce},
	{"transactional producer", transact},
	{"first classic member", consume(kgo.ConsumerGroup("classic"), kgo.ConsumeTopics(events, table))},
	{"second classic member", consume(kgo.ConsumerGroup("classic"), kgo.ConsumeTopics(events, table))},
	{"member of a consumer-protocol group", consume(kgo.ConsumerGroup("modern"), kgo.ConsumeTopics(events), kgo.ServerSideBalancer())},
	{"read_committed reader", consume(kgo.ConsumeTopics(transfers), kgo.FetchIsolationLevel(kgo.ReadCommitted()))},
	{"AMQP sender", sendAMQP},
	{"AMQP reader", receiveAMQP},
	{"HTTP sender", sendHTTP},
	{"bridge consumer", pollBridge},
	{"administrator", administer},
}

func value() []byte { return []byte(strings.Repeat(rand.Text(), 1+random.IntN(40))) }

func produce(v *visit) error {
	client, err := v.kafka(kgo.ProducerLinger(0))
	if err != nil {
		return err
	}
	return v.every(pace, func() (int, error) {
		var records []*kgo.Record
		for range 20 {
			records = append(records, &kgo.Record{Topic: events, Key: []byte(rand.Text()), Value: value()})
		}
		for _, v := range [][]byte{value(), value(), value(), nil} {
			records = append(records, &kgo.Record{Topic: table, Key: fmt.Append(nil, random.IntN(tableKeys)), Value: v})
		}
		return len(records), client.ProduceSync(v, records...).FirstErr()
	})
}

// transact may leave a transaction open, for its next visit or a time-out to end.
func transact(v *visit) error {
	client, err := v.kafka(kgo.TransactionalID(fmt.Sprint("teller-", random.IntN(4))), kgo.TransactionTimeout(5*time.Second), kgo.DefaultProduceTopic(transfers))
	if err != nil {
		return err
	}
	return v.every(pace, func() (int, error) {
		records := []*kgo.Record{{Key: []byte(rand.Text()), Value: value()}, {Key: []byte(rand.Text()), Value: value()}}
		if err := cmp.Or(client.BeginTransaction(), client.ProduceSync(v, records...).FirstErr()); err != nil || !rest(v, pace) {
			return 0, err
		}
		return len(records), client.EndTransaction(v, random.IntN(4) > 0)
	})
}

func consume(options ...kgo.Opt) func(*visit) error {
	return func(v *visit) error {
		client, err := v.kafka(append([]kgo.Opt{
			kgo.SessionTimeout(6 * time.Second), kgo.RebalanceTimeout(6 * time.Second), kgo.HeartbeatInterval(time.Second), kgo.AutoCommitInterval(time.Second),
		}, options...)...)
		if err != nil {
			return err
		}
		return v.every(2*pace, func() (int, error) {
			fetches := client.PollFetches(v)
			return fetches.NumRecords(), fetches.Err()
		})
	}
}

func sendAMQP(v *visit) error {
	session, err := v.amqp()
	if err != nil {
		return err
	}
	sender, err := session.NewSender(v, events, nil)
	if err != nil {
		return err
	}
	return v.every(pace, func() (int, error) {
		return 1, sender.Send(v, &amqp.Message{Data: [][]byte{value()}, ApplicationProperties: map[string]any{"sent": time.Now()}}, nil)
	})
}

func receiveAMQP(v *visit) error {
	session, err := v.amqp()
	if err != nil {
		return err
	}
	receiver, err := session.NewReceiver(v, fmt.Sprintf("%s/ConsumerGroups/$Default/Partitions/%d", events, random.IntN(partitions)), &amqp.ReceiverOptions{
		Credit: 300, Properties: map[string]any{"com.microsoft:epoch": time.Now().UnixMilli()},
		Filters: []amqp.LinkFilter{amqp.NewSelectorFilter(fmt.Sprintf("amqp.annotation.x-opt-enqueued-time > '%d'", time.Now().UnixMilli()-5000))},
	})
	if err != nil {
		return err
	}
	return v.every(0, func() (int, error) {
		_, err := receiver.Receive(v, nil)
		return 1, err
	})
}

// caller returns what makes a visit's HTTP requests.
func (v *visit) caller() func(method, path, mediaType, body string) harness.Call {
	client, base := v.web()
	return func(method, path, mediaType, body string) harness.Call {
		return harness.Call{Client: client, Method: method, URL: base + path, ConnectionString: v.node.ConnectionString, MediaType: mediaType, Body: body}
	}
}

func sendHTTP(v *visit) error {
	call := v.caller()
	return v.every(2*pace, func() (int, error) {
		_, hubErr := call(http.MethodPost, "/"+events+"/messages", "text/plain", string(value())).Do(v)
		_, bridgeErr := call(http.MethodPost, "/bridge/topics/"+events, harness.BridgeBinary, `{"records":[{"value":"c29haw=="}]}`).Do(v)
		return 2, errors.Join(hubErr, bridgeErr)
	})
}

// pollBridge always deletes its consumer, since the cluster would keep it for a day.
func pollBridge(v *visit) (err error) {
	call, name := v.caller(), rand.Text()
	consumer := "/bridge/consumers/web/instances/" + name
	if _, err := call(http.MethodPost, "/bridge/consumers/web", harness.BridgeControl, `{"name":"`+name+`"}`).Do(v.line); err != nil {
		return err
	}
	defer func() {
		_, deleteErr := call(http.MethodDelete, consumer, "", "").Do(v.line)
		err = errors.Join(err, deleteErr)
	}()
	if _, err := call(http.MethodPost, consumer+"/subscription", harness.BridgeControl, `{"topics":["`+events+`"]}`).Do(v); err != nil {
		return err
	}
	return v.every(2*pace, func() (int, error) {
		var records []struct{}
		err := call(http.MethodGet, consumer+"/records?timeout=1000", harness.BridgeBinary, "").Decode(v, &records)
		return len(records), err
	})
}

// administer uses a topic and a group that never come back.
func administer(v *visit) error {
	name := "passing-" + rand.Text()
	client, err := v.kafka(kgo.DefaultProduceTopic(name), kgo.MetadataMinAge(pace))
	if err != nil {
		return err
	}
	admin := kadm.NewClient(client)
	ctx, cancel := context.WithTimeout(v.line, patience/2)
	defer cancel()
	if _, err := admin.CreateTopic(ctx, 2, -1, nil, name); err != nil {
		return err
	}
	var offsets kadm.Offsets
	offsets.AddOffset(name, 0, 0, -1)
	err = cmp.Or(client.ProduceSync(ctx, kgo.SliceRecord(value())).FirstErr(), admin.CommitAllOffsets(ctx, name, offsets))
	_, lagErr := admin.Lag(ctx)
	_, groupErr := admin.DeleteGroup(ctx, name)
	_, topicErr := admin.DeleteTopic(ctx, name)
	if err = errors.Join(err, lagErr, groupErr, topicErr); err == nil {
		v.done += 6
		<-v.Done()
	}
	return err
}
