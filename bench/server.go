package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/test/harness"
)

const (
	caudalName   = "Caudal"
	kafkaName    = "Kafka"
	flushingName = "Kafka, flush.messages=1"
	natsName     = "NATS, sync always"
	diskName     = "the disk alone"
)

func isPeer(name string) bool {
	return name == kafkaName || name == flushingName || name == natsName || name == diskName
}

// A server is the running nodes of one product.
type server struct {
	// pids has an element for each node.
	pids []int
	// plain and secure say how a Kafka client reaches it and logs in.
	plain, secure []kgo.Opt
	kill          func(node int) error
	// stop and start are nil for a server that is never restarted. start starts the nodes
	// that do not run, and returns when the first process began.
	stop  func() error
	start func() (time.Time, error)
	// awaitDeletion is set if the server removes a deleted topic's files later.
	awaitDeletion func(ctx context.Context, topic string) error

	// nodes is set for Caudal, and profileURL if CPU profiles are wanted too.
	nodes      []*harness.Process
	profileURL string
	// counted, unless nil, is the usage at the end of the last round. All that follows is charged to the next.
	counted *usage

	nats *natsServer
}

func (s *server) endpoint(useTLS bool) []kgo.Opt {
	if useTLS {
		return slices.Clip(s.secure)
	}
	return slices.Clip(s.plain)
}

func trust(caFile string) (*tls.Config, error) {
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

func login(user, password string) kgo.Opt {
	return kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism())
}

// An entrant is a row of the report: a server, and the settings that its topics get.
type entrant struct {
	name     string
	server   *server
	settings map[string]*string
}

// A contest is the running servers, and how to measure them.
type contest struct {
	settings
	// work is the folder that holds the servers' data.
	work string
	// Caudal comes first.
	entrants []entrant
	lanes    []*lane
	// peaks is each entrant's highest memory in any race.
	peaks map[string]int64
	// disposable servers serve one trial, so their topics need no deletion.
	disposable bool
	closers    []func() error
}

func newContest(s settings, dir string) (*contest, error) {
	work, err := os.MkdirTemp(dir, "")
	c := &contest{settings: s, work: work, peaks: map[string]int64{}}
	c.onClose(func() error { return os.RemoveAll(work) })
	return c, err
}

func (c *contest) onClose(closer func() error) { c.closers = append(c.closers, closer) }

func (c *contest) close() (err error) {
	for _, closer := range slices.Backward(c.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

func (c *contest) startEntrants(ctx context.Context) error {
	for _, b := range c.builds {
		s, err := c.startCaudal(ctx, b, c.nodes)
		if err != nil {
			return err
		}
		s.counted, c.entrants = new(usage), append(c.entrants, entrant{name: b.name, server: s})
	}
	if slices.Contains(c.peers, kafkaPeer) || slices.Contains(c.peers, flushingPeer) {
		log.Print("starting Kafka")
		s, err := c.startKafka()
		if err != nil {
			return err
		}
		if slices.Contains(c.peers, kafkaPeer) {
			c.entrants = append(c.entrants, entrant{name: kafkaName, server: s})
		}
		if slices.Contains(c.peers, flushingPeer) {
			c.entrants = append(c.entrants, entrant{flushingName, s, map[string]*string{"flush.messages": new("1")}})
		}
	}
	if slices.Contains(c.peers, natsPeer) {
		s, err := c.startNATS(ctx)
		c.entrants = append(c.entrants, entrant{name: natsName, server: s})
		return err
	}
	return nil
}

// restartable leaves out the servers that someone else runs, and Kafka's second row.
func (c *contest) restartable() []entrant {
	return slices.DeleteFunc(slices.Clone(c.entrants), func(e entrant) bool { return e.server.start == nil || e.settings != nil })
}

// againstKafka begins a section of the entrants. Without Kafka, several binaries are set against the first.
func (c *contest) againstKafka(name, description string) section {
	if slices.Contains(c.peers, kafkaPeer) {
		return section{Name: name, Description: description, Baseline: kafkaName}
	}
	return section{Name: name, Description: description, Baseline: c.builds[0].name}
}

// goalFor returns nil where a target that was set against Kafka does not apply.
func (c *contest) goalFor(name string, goal *target) *target {
	if goal == nil || isPeer(name) || goal.ratio != nil && !slices.Contains(c.peers, kafkaPeer) {
		return nil
	}
	return goal
}

// syncDisks keeps one server from paying for the other's dirty pages.
func syncDisks(ctx context.Context) error {
	if err := exec.CommandContext(ctx, "sync").Run(); err != nil {
		return fmt.Errorf("sync the disks: %w", err)
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// await polls until a condition holds, or its check fails.
func await(ctx context.Context, what string, holds func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		done, err := holds()
		if err == nil && !done {
			err = pause(ctx, 100*time.Millisecond)
		}
		if err != nil {
			return fmt.Errorf("wait until %s: %w", what, err)
		}
		if done {
			return nil
		}
	}
}
