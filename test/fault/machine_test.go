package fault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

// A machine is a node on a disk in memory, with a client.
type machine struct {
	t    *testing.T
	ctx  context.Context
	disk *vfs.Mem
	// beforeChange, if set, sees the disk before each change to it.
	beforeChange func(disk *vfs.Mem, moment string)

	node    *node.Node
	address string
	client  *kgo.Client
	admin   *kadm.Client
}

func (m *machine) start() error {
	if disk := m.disk; m.beforeChange != nil {
		disk.SetHook(func(op vfs.Op) error {
			m.beforeChange(disk, fmt.Sprintf("before %s %s", op.Kind, op.Name))
			return nil
		})
	}
	started, err := node.Start(m.ctx, node.Config{DataDir: "/srv/caudal", FS: m.disk, Dev: true, Memory: node.MinMemory})
	if err != nil {
		return err
	}
	m.t.Cleanup(func() { started.Close() })
	m.node, m.address = started, started.Info().Listeners[node.Kafka]
	m.client = connect(m.t, m.address)
	m.admin = kadm.NewClient(m.client)
	return nil
}

func (m *machine) stop() error {
	m.client.Close()
	return m.node.Close()
}

// restart starts a new node on what is left of the disk, which the old node's shutdown does not reach.
func restart(whatIsLeft func(*vfs.Mem) *vfs.Mem) func(*machine) error {
	return func(m *machine) error {
		m.disk.SetHook(nil)
		m.disk = whatIsLeft(m.disk)
		return errors.Join(m.stop(), m.start())
	}
}

func createTopic(topic string) func(*machine) error {
	return func(m *machine) error {
		_, err := m.admin.CreateTopic(m.ctx, 1, 1, nil, topic)
		return err
	}
}

func deleteTopic(topic string) func(*machine) error {
	return func(m *machine) error {
		_, err := m.admin.DeleteTopic(m.ctx, topic)
		return err
	}
}

func setRetention(topic, ms string) func(*machine) error {
	return func(m *machine) error {
		altered, err := m.admin.AlterTopicConfigs(m.ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: &ms}}, topic)
		if err != nil {
			return err
		}
		return altered[0].Err
	}
}

// produce sends a value that repeats the key.
func produce(topic, key string, repeats int) func(*machine) error {
	return func(m *machine) error {
		event := &kgo.Record{Topic: topic, Key: []byte(key), Value: bytes.Repeat([]byte(key), repeats)}
		return m.client.ProduceSync(m.ctx, event).FirstErr()
	}
}

func commitAt(topic string, offset int64) func(*machine) error {
	return func(m *machine) error { return m.admin.CommitAllOffsets(m.ctx, group, firstPartitionAt(topic, offset)) }
}

func deleteBefore(topic string, offset int64) func(*machine) error {
	return func(m *machine) error {
		deleted, err := m.admin.DeleteRecords(m.ctx, firstPartitionAt(topic, offset))
		return errors.Join(err, deleted.Error())
	}
}

// state is all that a client can see, in the story's words.
func (m *machine) state() string {
	topics, err := m.admin.ListTopics(m.ctx)
	must(m.t, errors.Join(err, topics.Error()))
	if len(topics) == 0 {
		return "no topics"
	}
	var states []string
	for _, topic := range topics.Names() {
		state := fmt.Sprintf("%s %s ms, at %d:", topic, m.retention(topic), committed(m.ctx, m.t, m.client, topic))
		readTopic(m.ctx, m.t, connect(m.t, m.address), topic, func(r *kgo.Record) {
			state += fmt.Sprintf(" %d=%s", r.Offset, r.Key)
			if bytes.Count(r.Value, r.Key)*len(r.Key) != len(r.Value) {
				state += "(damaged)"
			}
		})
		states = append(states, state)
	}
	return strings.Join(states, "; ")
}

func (m *machine) retention(topic string) string {
	described, err := m.admin.DescribeTopicConfigs(m.ctx, topic)
	must(m.t, err)
	must(m.t, described[0].Err)
	for _, config := range described[0].Configs {
		if config.Key == "retention.ms" {
			return config.MaybeValue()
		}
	}
	return "unknown"
}
