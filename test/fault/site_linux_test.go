package fault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/test/harness"
)

const (
	nodes      = 3
	statusPoll = 300 * time.Millisecond
)

// A site is a cluster of real processes, and the traffic on it.
type site struct {
	*traffic
	t       *testing.T
	binary  string
	nodes   []*harness.Process
	network *harness.Network
	rng     *rand.Rand
}

// startSite founds a cluster, each node in a rack of its own. It has no traffic yet.
func startSite(t *testing.T, binary string, args ...string) *site {
	s := &site{t: t, binary: binary, rng: rand.New(rand.NewPCG(*seed, 0))}
	var err error
	s.nodes, s.network, err = harness.StartClusterOnNetwork(binary, t.TempDir(), nodes, func(node int) []string {
		return slices.Concat(serverArgs(t), args, []string{"--rack=" + rack(node)})
	})
	must(t, err)
	t.Cleanup(s.network.Close)
	watch(t, s.nodes...)
	must(t, s.awaitWhole(t.Context()))
	return s
}

func (s *site) listeners(name string) (addresses []string) {
	for _, node := range s.nodes {
		addresses = append(addresses, node.Listeners[name])
	}
	return addresses
}

// command runs the binary on a node's data folder.
func (s *site) command(node int, args ...string) (*json.Decoder, error) {
	out, err := harness.Output(exec.CommandContext(patient(s.t), s.binary, append(args, "--json", "--data-dir", s.nodes[node].DataDir)...))
	return json.NewDecoder(strings.NewReader(out)), err
}

func (s *site) status(node int) (status cluster.Status, err error) {
	out, err := s.command(node, "cluster", "status")
	if err == nil {
		err = out.Decode(&status)
	}
	return status, err
}

// leaderFirst puts a node that leads a fair share of the partitions at the front. One that has just come back leads none.
func (s *site) leaderFirst(order []int) error {
	status, err := s.status(order[0])
	for i, node := range order {
		leads := func(n cluster.NodeStatus) bool {
			return n.Rack == rack(node) && n.Leaders*(nodes+1) >= status.Partitions
		}
		if slices.ContainsFunc(status.Nodes, leads) {
			order[0], order[i] = node, order[0]
			break
		}
	}
	return err
}

// awaitWhole waits until every node says that all partitions have all their copies.
func (s *site) awaitWhole(ctx context.Context) error {
	return await(ctx, statusPoll, func() error {
		for node := range s.nodes {
			status, err := s.status(node)
			if err != nil {
				return err
			}
			unwell := func(n cluster.NodeStatus) bool {
				return n.State != cluster.NodeUp || !n.Voter || n.Problem != "" || n.Faulty > 0
			}
			// Settled would also wait, for seconds, until leadership has gone back.
			unfinished := status.Leaderless + status.UnderReplicated + status.CatchingUp + status.Moving + status.Queued
			if unfinished > 0 || len(status.Nodes) != nodes || slices.ContainsFunc(status.Nodes, unwell) {
				return fmt.Errorf("server %d reports %+v", node, status)
			}
		}
		return nil
	})
}

// verifyCopies stops the cluster once the traffic is verified, and checks what each node has on its disk.
func (s *site) verifyCopies() {
	must(s.t, s.verify())
	must(s.t, s.awaitWhole(s.ctx))
	stopped := make(chan error)
	for _, node := range s.nodes {
		go func() { stopped <- node.Stop() }()
	}
	var err error
	for range s.nodes {
		err = errors.Join(err, <-stopped)
	}
	must(s.t, err)
	for node := range s.nodes {
		out, err := s.command(node, "inspect", "--records", "--topic", topic)
		must(s.t, err)
		var stored []sighting
		for out.More() {
			var event struct {
				Partition   int32
				Offset      int64
				Key         string
				ValueBase64 []byte `json:"value_base64"`
			}
			must(s.t, out.Decode(&event))
			stored = append(stored, sight(&kgo.Record{Partition: event.Partition, Offset: event.Offset, Key: []byte(event.Key), Value: event.ValueBase64}))
		}
		must(s.t, s.checkCopy(fmt.Sprint("the disk of server ", node), stored))
	}
}
