// Package compat drives a server with real Kafka clients. See README.md.
package compat

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/protocol"
)

var (
	useKafka = flag.Bool("kafka", false, "run against Apache Kafka instead of Caudal")
	patience = flag.Duration("patience", 2*time.Minute, "how long any one step may take")

	// connection reaches the server under test, and lifecycle restarts it.
	connection = protocol.Connection{ClientID: "driver"}
	lifecycle  server

	// scratch holds the programs and the server's data.
	scratch string
)

func TestMain(m *testing.M) {
	flag.StringVar(&connection.Address, "address", "", "run against the SASL_SSL listener of a server that is already running")
	flag.StringVar(&connection.User, "user", "$ConnectionString", "user name for -address")
	flag.StringVar(&connection.Password, "password", "", "password for -address")
	flag.StringVar(&connection.CAFile, "ca-file", "", "absolute path of the CA certificate for -address")
	// Cases wait much of their time. The command line overrides this.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	if scratch, err = os.MkdirTemp("", "caudal-compat"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if err := buildClients(); err != nil {
		return err
	}
	switch {
	case connection.Address != "":
		lifecycle = foreignServer{}
	case *useKafka:
		lifecycle, err = startKafka()
	default:
		lifecycle, err = startCaudal()
	}
	if err != nil {
		return err
	}
	if m.Run() != 0 {
		log.Printf("the server's output:\n%s", tail(lifecycle.Output()))
	}
	return lifecycle.Stop()
}

// output runs cmd and returns what it printed. Its error holds the command's complaints.
func output(cmd *exec.Cmd) (string, error) {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, tail(complaints.String()))
	}
	return strings.TrimSpace(string(out)), nil
}

func tail(text string) string { return text[max(0, len(text)-4000):] }

// await polls condition until it gives no error. If one of the watched clients ends, it gives up at once.
func await(t *testing.T, condition func() error, watched ...*process) {
	t.Helper()
	deadline, poll := time.Now().Add(*patience), time.Tick(50*time.Millisecond)
	for err := condition(); err != nil; err = condition() {
		for _, p := range watched {
			require.False(t, p.hasEnded(), "%s ended while %v", p.id, err)
		}
		require.True(t, (<-poll).Before(deadline), "gave up waiting: %v", err)
	}
}
