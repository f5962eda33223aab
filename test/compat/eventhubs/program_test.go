package eventhubs

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/eventhubs/protocol"
	"caudal/test/harness"
)

// program is a running SDK program.
type program struct {
	t       *testing.T
	input   io.Writer
	replies chan protocol.Reply // closed when the program ends
	kill    func()
}

func command(t *testing.T, args []string, caFile string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "NODE_PATH="+installed+"/node/node_modules", "NODE_EXTRA_CA_CERTS="+caFile, "NO_PROXY=*", "no_proxy=*")
	harness.EndWithParent(cmd)
	return cmd
}

func (s sdk) start(t *testing.T, connection protocol.Connection) *program {
	t.Helper()
	var complaints strings.Builder
	cmd := command(t, s.command, connection.CAFile)
	cmd.Stderr = &complaints
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	p := &program{t, input, make(chan protocol.Reply, 10_000), func() { _ = cmd.Process.Kill() }}
	go func() {
		defer close(p.replies)
		for decoder := json.NewDecoder(output); decoder.More(); {
			var reply protocol.Reply
			if err := decoder.Decode(&reply); err != nil {
				p.replies <- protocol.Reply{Done: true, Error: "unreadable reply: " + err.Error()}
				break
			}
			p.replies <- reply
		}
		_ = cmd.Wait() // The end of the test kills it.
	}()
	t.Cleanup(func() {
		for range p.replies {
		}
		if t.Failed() {
			t.Logf("%s said:\n%s", s.name, harness.Tail(complaints.String()))
		}
	})
	p.write(connection)
	return p
}

func (p *program) write(message any) {
	p.t.Helper()
	require.NoError(p.t, json.NewEncoder(p.input).Encode(message))
}

func (p *program) next() protocol.Reply {
	p.t.Helper()
	select {
	case reply, running := <-p.replies:
		require.True(p.t, running, "the program has ended")
		return reply
	case <-time.After(*patience):
		require.FailNow(p.t, "the program gave no reply")
		return protocol.Reply{}
	}
}

// finish returns the last reply to a command, and the events before it.
func (p *program) finish() (reply protocol.Reply, events []protocol.Event) {
	p.t.Helper()
	for reply = p.next(); !reply.Done; reply = p.next() {
		events = append(events, *reply.Event)
	}
	return reply, events
}

// call runs a command that must succeed.
func (p *program) call(c protocol.Command) (protocol.Reply, []protocol.Event) {
	p.t.Helper()
	p.write(c)
	reply, events := p.finish()
	require.Empty(p.t, reply.Error, c.Op)
	return reply, events
}

// refusal returns the error of a command.
func (p *program) refusal(c protocol.Command) string {
	p.t.Helper()
	p.write(c)
	reply, _ := p.finish()
	return reply.Error
}

func receive(hub, partition string, count int) protocol.Command {
	return protocol.Command{Op: protocol.Receive, Hub: hub, Group: "$Default", Partition: partition, From: "earliest", Count: count}
}

func send(hub, partition string, bodies ...string) protocol.Command {
	c := protocol.Command{Op: protocol.Send, Hub: hub, Partition: partition}
	for _, body := range bodies {
		c.Events = append(c.Events, protocol.Event{Body: []byte(body)})
	}
	return c
}

func bodies(events []protocol.Event) (texts []string) {
	for _, e := range events {
		texts = append(texts, string(e.Body))
	}
	return texts
}

// forEach runs a subtest for each SDK. They run at once, whatever -parallel says, since they mostly wait.
func forEach(t *testing.T, body func(*testing.T, sdk)) {
	var running sync.WaitGroup
	for _, s := range sdks {
		running.Go(func() { t.Run(s.name, func(t *testing.T) { body(t, s) }) })
	}
	running.Wait()
}
