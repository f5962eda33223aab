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
	"path/filepath"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/test/harness"
)

const (
	caudalName = "Caudal"
	kafkaName  = "Kafka"
)

// A server is one of the two contestants.
type server struct {
	name string
	// These have an element for each node.
	addresses, tlsAddresses []string
	pids                    []int
	login                   []kgo.Opt
	kill                    func(node int) error
	// stop and start are nil for a server that someone else runs. start starts the nodes
	// that do not run, and returns when the first process began.
	stop  func() error
	start func() (time.Time, error)
	// awaitDeletion is set if the server removes a deleted topic's files later.
	awaitDeletion func(ctx context.Context, topic string) error
	// dialAMQP is set for Caudal.
	dialAMQP func(ctx context.Context, useTLS bool) (*amqp.Conn, error)
	// profileURL is set if CPU profiles are wanted.
	profileURL string
}

func (s *server) endpoint(useTLS bool) []kgo.Opt {
	if useTLS {
		return append([]kgo.Opt{kgo.SeedBrokers(s.tlsAddresses...)}, s.login...)
	}
	return []kgo.Opt{kgo.SeedBrokers(s.addresses...)}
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

func saslOverTLS(caFile, user, password string) ([]kgo.Opt, error) {
	secure, err := trust(caFile)
	return []kgo.Opt{kgo.DialTLSConfig(secure), kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism())}, err
}

// A contest is the running servers, and how to measure them.
type contest struct {
	settings
	// work is the folder that holds the servers' data and Caudal's binary.
	work, binary string
	// Caudal comes first.
	servers []*server
}

func (c *contest) startServers(dir string) (err error) {
	log.Print("building and starting Caudal")
	c.work = dir
	if c.binary, err = harness.Build(dir); err != nil {
		return err
	}
	caudal, err := c.startCaudal(filepath.Join(dir, "caudal-data"), c.nodes)
	if caudal != nil {
		c.servers = append(c.servers, caudal)
	}
	if err != nil || c.caudalOnly {
		return err
	}
	if c.kafkaDir != "" {
		return c.findKafka(&server{name: kafkaName}, c.kafkaDir)
	}
	log.Print("starting Kafka")
	return c.startKafka(dir)
}

func (c *contest) stopServers() error {
	var err error
	for _, s := range c.servers {
		if s.stop != nil {
			err = errors.Join(err, s.stop())
		}
	}
	return err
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
