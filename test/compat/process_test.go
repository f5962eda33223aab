package compat

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/protocol"
	"caudal/test/harness"
)

// process is a running client program.
type process struct {
	t       *testing.T
	id      string // its client id
	input   io.WriteCloser
	replies chan protocol.Reply // to commands other than Consume

	mu      sync.Mutex
	events  []protocol.Event
	revoked []int32

	ended      chan struct{}
	err        error           // valid once ended
	complaints strings.Builder // likewise
}

func (c client) start(t *testing.T, id string) *process {
	t.Helper()
	named := connection
	named.ClientID = id
	return c.startWith(t, named)
}

func (c client) startWith(t *testing.T, connection protocol.Connection) *process {
	t.Helper()
	env := c.env
	if c.classes != nil {
		env = []string{c.classes.options(func(options string) { c.warmUp(t, options) })}
	}
	p := &process{t: t, id: connection.ClientID, replies: make(chan protocol.Reply, 1), ended: make(chan struct{})}
	cmd := exec.CommandContext(t.Context(), c.command[0], c.command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = t.TempDir(), append(os.Environ(), env...), &p.complaints
	harness.EndWithParent(cmd)
	var err error
	p.input, err = cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	go func() {
		p.err = errors.Join(p.collect(out), cmd.Wait())
		close(p.ended)
	}()
	t.Cleanup(func() {
		<-p.ended
		if t.Failed() {
			t.Logf("%s said:\n%s", p.id, tail(p.complaints.String()))
		}
	})
	p.write(connection)
	return p
}

func (p *process) collect(out io.Reader) error {
	for decoder := json.NewDecoder(out); decoder.More(); {
		var reply protocol.Reply
		if err := decoder.Decode(&reply); err != nil {
			return err
		}
		p.mu.Lock()
		p.revoked = append(p.revoked, reply.Revoked...)
		if reply.Event != nil {
			p.events = append(p.events, *reply.Event)
		}
		p.mu.Unlock()
		select {
		case p.replies <- reply:
		default: // a consumer's, which nobody waits for
		}
	}
	return nil
}

func (p *process) write(message any) {
	p.t.Helper()
	require.NoError(p.t, json.NewEncoder(p.input).Encode(message))
}

// try reports false if the program ends instead of replying.
func (p *process) try(command protocol.Command) (reply protocol.Reply, ok bool) {
	p.t.Helper()
	p.write(command)
	select {
	case reply = <-p.replies:
		return reply, true
	case <-p.ended:
	case <-time.After(*patience):
		p.t.Fatalf("%s gave no reply to %s", p.id, command.Op)
	}
	return reply, false
}

func (p *process) call(command protocol.Command) protocol.Reply {
	p.t.Helper()
	reply, ok := p.try(command)
	require.True(p.t, ok, "%s ended during %s", p.id, command.Op)
	return reply
}

// openProducer opens the safest producer that c has.
func (p *process) openProducer(c client, codec string) *process {
	p.t.Helper()
	p.call(protocol.Command{Op: protocol.OpenProducer, Codec: codec, Acks: -1, Idempotent: c.has(idempotence)})
	return p
}

// send returns the events with the positions that were acknowledged for them.
func (p *process) send(topic string, events []protocol.Event) []protocol.Event {
	p.t.Helper()
	acks := p.call(protocol.Command{Op: protocol.Send, Topic: topic, Events: events}).Acks
	require.Len(p.t, acks, len(events))
	sent := slices.Clone(events)
	for i := range sent {
		sent[i].Topic, sent[i].Position = topic, acks[i]
	}
	return sent
}

func (p *process) consume(group string, topics ...string) *process {
	p.t.Helper()
	p.write(protocol.Command{Op: protocol.Consume, Group: group, Topics: topics, Assignor: protocol.Eager})
	return p
}

// finish has the program close its client, and returns the events that it has read.
func (p *process) finish() []protocol.Event {
	p.t.Helper()
	require.NoError(p.t, p.input.Close())
	select {
	case <-p.ended:
	case <-time.After(*patience):
		p.t.Fatalf("%s did not close", p.id)
	}
	require.NoError(p.t, p.err, p.id)
	return p.events
}

// takeRevoked returns the partitions that the consumer has lost since the last call.
func (p *process) takeRevoked() (partitions []int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	partitions, p.revoked = p.revoked, nil
	return partitions
}

func (p *process) hasEnded() bool { return closed(p.ended) }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// readAll reads the topics to their ends in a group, commits and leaves.
func (c client) readAll(t *testing.T, group string, topics ...string) []protocol.Event {
	t.Helper()
	consumer := c.start(t, "consumer").consume(group, topics...)
	observe(t).awaitCommitted(group, topics, consumer)
	return consumer.finish()
}
