package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// A sender sends one event over a connection of its own, and reports whether it was taken
// or refused for its rate. Like a client that means harm, it ignores the advice to wait.
type sender func(ctx context.Context, event []byte) (taken bool, err error)

func (t tenant) kafka(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(t.nodes[0].Listeners["kafka"]), kgo.DefaultProduceTopic(topic),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: t.key.String()}.AsMechanism()))...)
}

// overAMQP connects until ctx ends.
func (t tenant) overAMQP(ctx context.Context, node int) (sender, error) {
	address := "amqp://" + t.nodes[node%len(t.nodes)].Listeners["amqp"]
	conn, err := amqp.Dial(ctx, address, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(t.key.KeyName, t.key.Key)})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return nil, err
	}
	link, err := session.NewSender(ctx, topic, nil)
	return func(ctx context.Context, event []byte) (bool, error) {
		err := link.Send(ctx, amqp.NewMessage(event), nil)
		if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Condition == "com.microsoft:server-busy" {
			return false, nil
		}
		return err == nil, err
	}, err
}

// overHTTP connects until ctx ends.
func (t tenant) overHTTP(ctx context.Context, node int) (sender, error) {
	url := "http://" + t.nodes[node%len(t.nodes)].Listeners["http"] + "/" + topic + "/messages"
	transport, token := new(http.Transport), t.key.Token(time.Now().Add(24*time.Hour))
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	return func(ctx context.Context, event []byte) (bool, error) {
		r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(event))
		if err != nil {
			return false, err
		}
		r.Header.Set("Authorization", token)
		answer, err := transport.RoundTrip(r)
		if err != nil {
			return false, err
		}
		defer func() { _ = answer.Body.Close() }()
		text, err := io.ReadAll(answer.Body)
		if answer.StatusCode != http.StatusCreated && answer.StatusCode != http.StatusTooManyRequests {
			return false, fmt.Errorf("HTTP gave %s %s", answer.Status, text)
		}
		return answer.StatusCode == http.StatusCreated, err
	}, nil
}
