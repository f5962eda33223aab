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
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

const (
	caudalName = "Caudal"
	kafkaName  = "Kafka"
)

// A server is one of the two contestants.
type server struct {
	name       string
	address    string
	tlsAddress string
	login      []kgo.Opt
	pid        int
	// stop and start are nil for a server that someone else runs. Start returns when the process began.
	stop  func() error
	start func() (time.Time, error)
	// awaitDeletion is set if the server removes a deleted topic's files later.
	awaitDeletion func(ctx context.Context, topic string) error
	// profileURL is set if CPU profiles are wanted.
	profileURL string
}

func (s *server) endpoint(useTLS bool) []kgo.Opt {
	if useTLS {
		return append([]kgo.Opt{kgo.SeedBrokers(s.tlsAddress)}, s.login...)
	}
	return []kgo.Opt{kgo.SeedBrokers(s.address)}
}

func saslOverTLS(caFile, user, password string) ([]kgo.Opt, error) {
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate", caFile)
	}
	return []kgo.Opt{
		kgo.DialTLSConfig(&tls.Config{RootCAs: roots}),
		kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()),
	}, nil
}

// A contest is the running servers, and how to measure them.
type contest struct {
	settings
	servers []*server
}

func (c *contest) startServers(dir string) error {
	log.Print("building and starting Caudal")
	if err := c.startCaudal(dir); err != nil || c.caudalOnly {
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
