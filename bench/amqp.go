package main

import (
	"context"
	"fmt"

	"github.com/Azure/go-amqp"

	"caudal/internal/access"
	"caudal/internal/load"
	"caudal/internal/node"
	"caudal/test/harness"
)

// These follow Azure's SDK for Go, which stands on the same library.
const (
	amqpBatchFormat = 0x80013700
	amqpCredit      = 300
)

// amqpClient has one link for each partition, with one batch in flight or with a reader.
type amqpClient struct {
	address    string
	options    amqp.ConnOptions
	partitions int32
	batch      *amqp.Message
}

func overAMQP(n *harness.Process, w load.Workload, useTLS bool) (load.Workload, error) {
	key, err := access.ParseConnectionString(n.ConnectionString)
	if err != nil {
		return w, err
	}
	a := amqpClient{
		address: "amqp://" + n.Listeners[node.AMQP], options: amqp.ConnOptions{SASLType: amqp.SASLTypePlain(key.KeyName, key.Key)},
		partitions: w.Partitions, batch: &amqp.Message{Format: amqpBatchFormat},
	}
	for range batchBytes / w.ValueBytes {
		event, err := amqp.NewMessage(load.RandomBytes(w.ValueBytes)).MarshalBinary()
		if err != nil {
			return w, err
		}
		a.batch.Data = append(a.batch.Data, event)
	}
	if useTLS {
		a.address = "amqps://" + n.Listeners[node.AMQPTLS]
		a.options.TLSConfig, err = trust(n.CAFile)
	}
	w.Send, w.Read = a.send, a.read
	return w, err
}

// eachSession runs work for each partition on one new connection.
func (a amqpClient) eachSession(ctx context.Context, work func(context.Context, *amqp.Session, int32) (int64, error)) (load.Result, error) {
	conn, err := amqp.Dial(ctx, a.address, &a.options)
	if err != nil {
		return load.Result{}, err
	}
	defer func() { _ = conn.Close() }()
	return eachPartition(ctx, a.partitions, func(ctx context.Context, partition int32) (int64, error) {
		session, err := conn.NewSession(ctx, nil)
		if err != nil {
			return 0, err
		}
		return work(ctx, session, partition)
	})
}

func (a amqpClient) send(ctx context.Context, topic string, limit load.Limit) (load.Result, error) {
	another := batchesUntil(limit)
	return a.eachSession(ctx, func(ctx context.Context, session *amqp.Session, partition int32) (events int64, _ error) {
		sender, err := session.NewSender(ctx, fmt.Sprintf("%s/Partitions/%d", topic, partition), nil)
		for more := true; err == nil && more; more = another() {
			err = sender.Send(ctx, a.batch, nil)
			events += int64(len(a.batch.Data))
		}
		return events, err
	})
}

func (a amqpClient) read(ctx context.Context, topic string, ends []int64) (load.Result, error) {
	return a.eachSession(ctx, func(ctx context.Context, session *amqp.Session, partition int32) (events int64, _ error) {
		address := fmt.Sprintf("%s/ConsumerGroups/$Default/Partitions/%d", topic, partition)
		receiver, err := session.NewReceiver(ctx, address, &amqp.ReceiverOptions{Credit: -1})
		if err == nil {
			err = receiver.IssueCredit(amqpCredit / 2)
		}
		for ; err == nil && events < ends[partition]; events++ {
			if events%(amqpCredit/2) == 0 {
				err = receiver.IssueCredit(amqpCredit / 2)
			}
			if err == nil {
				_, err = receiver.Receive(ctx, nil)
			}
		}
		return events, err
	})
}
