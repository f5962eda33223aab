package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/node"
	"caudal/test/harness"
)

const (
	keyUser = "$ConnectionString"
	// These are far above any load here, so every request is metered and none is held back.
	units, clientQuota = "100000", 1e11
	scrapeInterval     = 15 * time.Second
)

// startCaudal starts nodes as in production: every client logs in, is metered, and
// shows in metrics that are scraped. They run until the contest is closed.
func (c *contest) startCaudal(ctx context.Context, b build, count int, extra ...string) (s *server, err error) {
	s = &server{nodes: make([]*harness.Process, 1)}
	dir, dirErr := os.MkdirTemp(c.work, "caudal-")
	debugPorts, err := harness.FreePorts(1)
	if err := errors.Join(dirErr, err); err != nil {
		return nil, err
	}
	args := func(node int) []string {
		if c.profileDir != "" && node == 0 {
			s.profileURL = "http://" + harness.Loopback(debugPorts[0]) + "/debug/pprof/profile"
			return slices.Concat(c.serveArgs, extra, []string{"--debug-port=" + debugPorts[0]})
		}
		return slices.Concat(c.serveArgs, extra)
	}
	if count == 1 {
		s.nodes[0], err = harness.Start(b.binary, dir, args(0)...)
	} else {
		s.nodes, err = harness.StartCluster(b.binary, dir, count, args)
	}
	if err != nil {
		return nil, err
	}
	c.onClose(func() error { return harness.KillAll(s.nodes...) })
	s.control()

	first := s.nodes[0]
	secure, err := trust(first.CAFile)
	if err != nil {
		return nil, err
	}
	key := login(keyUser, first.ConnectionString)
	s.plain = []kgo.Opt{kgo.SeedBrokers(s.listeners(node.Kafka)...), key}
	s.secure = []kgo.Opt{kgo.SeedBrokers(s.listeners(node.KafkaTLS)...), key, kgo.DialTLSConfig(secure)}
	if _, err := harness.Output(exec.CommandContext(ctx, b.binary, "namespace", "update", "--name=default", "--capacity="+units, "--data-dir", first.DataDir)); err != nil {
		return nil, fmt.Errorf("give the namespace its units: %w", err)
	}
	return s, errors.Join(s.setQuotas(ctx), c.keepScraping(ctx, s))
}

// solo starts a server for a trial in which Caudal is alone.
func (c *contest) solo(ctx context.Context, count int, extra ...string) (*server, error) {
	return c.startCaudal(ctx, c.builds[0], count, extra...)
}

func (s *server) listeners(name string) (addresses []string) {
	for _, n := range s.nodes {
		addresses = append(addresses, n.Listeners[name])
	}
	return addresses
}

// control fills in how the nodes are stopped and started.
func (s *server) control() {
	down := make([]bool, len(s.nodes))
	for _, n := range s.nodes {
		s.pids = append(s.pids, n.PID)
	}
	s.kill = func(node int) error {
		down[node] = true
		return s.nodes[node].Kill()
	}
	s.stop = func() (err error) {
		for i, n := range s.nodes {
			if !down[i] {
				down[i], err = true, errors.Join(err, n.Stop())
			}
		}
		return err
	}
	s.start = func() (time.Time, error) {
		began := time.Now()
		for i, n := range s.nodes {
			if down[i] {
				if err := n.Restart(); err != nil {
					return began, err
				}
				down[i], s.pids[i] = false, n.PID
			}
		}
		return began, nil
	}
}

// setQuotas asks the first node directly, whatever address it advertises.
func (s *server) setQuotas(ctx context.Context) error {
	client, err := kgo.NewClient(append(s.endpoint(false), balancer(s.listeners(node.Kafka)[:1]))...)
	if err != nil {
		return err
	}
	defer client.Close()
	altered, err := kadm.NewClient(client).AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user"}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: clientQuota}, {Key: "consumer_byte_rate", Value: clientQuota}},
	}})
	if err == nil {
		err = altered[0].Err
	}
	if err != nil {
		return fmt.Errorf("set the client quotas: %w", err)
	}
	return nil
}

// keepScraping fails only with the first scrape, since trials stop nodes later.
func (c *contest) keepScraping(ctx context.Context, s *server) error {
	ctx, stop := context.WithCancel(ctx)
	var scraping sync.WaitGroup
	c.onClose(func() error {
		stop()
		scraping.Wait()
		return nil
	})
	for _, address := range s.listeners(node.HTTP) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
		if err != nil {
			return err
		}
		request.SetBasicAuth(keyUser, s.nodes[0].OperatorConnectionString)
		// Asking for it here keeps the client from unpacking it.
		request.Header.Set("Accept-Encoding", "gzip")
		if err := call(http.DefaultClient, request, io.Discard); err != nil {
			return err
		}
		scraping.Go(func() {
			for pause(ctx, scrapeInterval) == nil {
				_ = call(http.DefaultClient, request, io.Discard)
			}
		})
	}
	return nil
}

// call copies the body of a successful answer to out.
func call(client *http.Client, request *http.Request, out io.Writer) error {
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // the status is the error
		return fmt.Errorf("%s: %s: %s", request.URL, response.Status, reason)
	}
	_, err = io.Copy(out, response.Body)
	return err
}
