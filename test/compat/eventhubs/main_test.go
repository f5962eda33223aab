// Package eventhubs drives a server with Azure's Event Hubs SDKs and with plain AMQP clients.
package eventhubs

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/internal/access"
	"caudal/test/compat/eventhubs/protocol"
	"caudal/test/harness"
)

var (
	patience = flag.Duration("patience", 2*time.Minute, "how long any one step may take")

	// scratch holds the programs, and installed the libraries.
	scratch, installed, here, binary string
	sdks                             []sdk
)

type sdk struct {
	name    string
	command []string
	// Not every SDK has a buffered producer, or tells of a partition's last event.
	buffers, tracksLast, processes bool
	// What its errors say.
	unauthorized, notFound, stolen string
}

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	if scratch, err = os.MkdirTemp("", "caudal-eventhubs"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if here, err = filepath.Abs("."); err != nil {
		return err
	}
	if installed, err = harness.Output(exec.Command("./install")); err != nil {
		return err
	}
	if binary, err = harness.Build(scratch); err != nil {
		return err
	}
	classPath := scratch + ":" + installed + "/java/*"
	for _, build := range []*exec.Cmd{
		exec.Command("go", "build", "-o", scratch+"/go-sdk", "./go"), exec.Command("javac", "-cp", classPath, "-d", scratch, "java/Sdk.java"),
	} {
		if _, err := harness.Output(build); err != nil {
			return err
		}
	}
	sdks = []sdk{
		{
			name: "python", command: python("sdk.py"), buffers: true, tracksLast: true, processes: true,
			unauthorized: "AuthenticationError", notFound: "could not be found", stolen: "another reader owns",
		},
		{
			name: "java", buffers: true, tracksLast: true,
			command:      []string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "Sdk"},
			unauthorized: "UNAUTHORIZED_ACCESS", notFound: "NOT_FOUND", stolen: "LINK_STOLEN",
		},
		{
			name: "javascript", command: node("sdk.js"), buffers: true, tracksLast: true,
			unauthorized: "UnauthorizedError", notFound: "MessagingEntityNotFoundError", stolen: "ReceiverDisconnectedError",
		},
		{
			name: "go", command: []string{scratch + "/go-sdk"}, processes: true,
			unauthorized: "(unauthorized)", notFound: "could not be found", stolen: "(ownershiplost)",
		},
	}
	m.Run()
	return nil
}

func python(program string) []string {
	return []string{installed + "/python/bin/python", "-B", here + "/python/" + program}
}

func node(program string) []string { return []string{"node", here + "/node/" + program} }

// server is a node without --dev that also has its plain ports open.
type server struct {
	*harness.Process
	dir string
}

func startServer(t *testing.T, args ...string) *server {
	t.Helper()
	dir := t.TempDir()
	p, err := harness.Start(binary, dir, append(args, "--advertise=localhost")...)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the server's output:\n%s", harness.Tail(p.Output()))
		}
		require.NoError(t, p.Stop())
	})
	return &server{p, dir}
}

// caudal runs a command against the server.
func (s *server) caudal(t *testing.T, input string, args ...string) string {
	t.Helper()
	cmd := exec.Command(binary, append(args, "--data-dir", s.dir)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := harness.Output(cmd)
	require.NoError(t, err)
	return out
}

// newHub creates a hub that is named after the test. Its capitals are for the SDKs that sign in lower case.
func (s *server) newHub(t *testing.T, partitions int) string {
	t.Helper()
	name := strings.ReplaceAll(t.Name(), "/", "-")
	s.caudal(t, "", "topic", "create", name, fmt.Sprint("--partitions=", partitions),
		"--config=partition.key.hash=azure", "--config=message.timestamp.type=LogAppendTime")
	return name
}

func (s *server) rootKey(t *testing.T) access.ConnectionString {
	t.Helper()
	credential, err := access.ParseConnectionString(s.ConnectionString)
	require.NoError(t, err)
	return credential
}

// over says how to reach the server by a transport, with a key.
func (s *server) over(transport string, key access.ConnectionString) protocol.Connection {
	listener := map[string]string{protocol.Plain: "amqp", protocol.TLS: "amqp_tls", protocol.WebSocket: "https"}[transport]
	c := protocol.Connection{Transport: transport, Address: strings.Replace(s.Listeners[listener], "127.0.0.1", "localhost", 1), CAFile: s.CAFile}
	key.Host, key.Port, key.Emulator = "localhost", 0, transport == protocol.Plain
	if c.ConnectionString = key.String(); key.Emulator {
		c.ConnectionString = strings.Replace(c.ConnectionString, "localhost", c.Address, 1)
	}
	return c
}
