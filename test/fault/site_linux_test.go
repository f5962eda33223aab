package fault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"caudal/internal/cluster"
	"caudal/test/harness"
)

const nodes = 3

// A site is a cluster of real processes, and the traffic on it.
type site struct {
	*traffic
	*watcher
	t       *testing.T
	binary  string
	more    []string
	nodes   []*harness.Process
	network *harness.Network
	rng     *rand.Rand
	// struck counts the faults by name, and effects what some of them do only if their moment is right.
	struck, effects counts
}

type counts map[string]int

func newSite(t *testing.T, binary string, args []string) *site {
	return &site{t: t, binary: binary, more: args, rng: rand.New(rand.NewPCG(*seed, 0)), struck: counts{}, effects: counts{}}
}

// startSite founds a cluster, each node in a rack of its own. It has no traffic yet.
func startSite(t *testing.T, binary string, args ...string) *site {
	s := newSite(t, binary, args)
	var err error
	s.nodes, s.network, err = harness.StartClusterOnNetwork(binary, t.TempDir(), nodes, s.args)
	must(t, err)
	t.Cleanup(s.network.Close)
	s.watcher = newWatcher(t, s.nodes...)
	must(t, s.awaitWhole(t.Context()))
	return s
}

// startAlone makes a site of one node, for the faults that strike all alike.
func startAlone(t *testing.T, binary string) *site {
	s := newSite(t, binary, nil)
	server, err := harness.Start(binary, filepath.Join(t.TempDir(), "0"), s.args(0)...)
	must(t, err)
	s.nodes, s.watcher = []*harness.Process{server}, newWatcher(t, server)
	return s
}

func (s *site) args(node int) []string {
	return slices.Concat(serverArgs(s.t), s.more, []string{"--rack=" + rack(node)})
}

func (s *site) upTo(longest time.Duration) time.Duration {
	return time.Duration(s.rng.Int64N(int64(longest)))
}

func (s *site) listeners(name string) (addresses []string) {
	for _, node := range s.nodes {
		addresses = append(addresses, node.Listeners[name])
	}
	return addresses
}

func (s *site) status(node int) (status cluster.Status, err error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	n := s.nodes[node]
	err = adminCall(n.Listeners["http"], n.OperatorConnectionString, http.MethodGet, "/cluster", nil).Decode(ctx, &status)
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
func (s *site) awaitWhole(ctx context.Context) error { return s.awaitMembers(ctx, nodes) }

// becomeWhole is awaitWhole under traffic.
func (s *site) becomeWhole() error { return s.awaitWhole(s.ctx) }

func (s *site) awaitMembers(ctx context.Context, members int) error {
	return await(ctx, statusPoll, func() error {
		for node := range s.nodes {
			status, err := s.status(node)
			if err != nil {
				return err
			}
			unwell := func(n cluster.NodeStatus) bool {
				return n.State != cluster.NodeUp || !n.Voter && members == nodes || n.Problem != "" || n.Faulty > 0
			}
			// Settled would also wait, for seconds, until leadership has gone back.
			unfinished := status.Leaderless + status.UnderReplicated + status.CatchingUp + status.Moving + status.Queued
			if unfinished > 0 || len(status.Nodes) != members || slices.ContainsFunc(status.Nodes, unwell) {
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
		text, err := harness.Output(exec.CommandContext(patient(s.t), s.binary, "inspect", s.nodes[node].DataDir, "--records", "--topic", topic, "--namespace-name", "default"))
		must(s.t, err)
		out := json.NewDecoder(strings.NewReader(text))
		var stored []sighting
		for out.More() {
			var event struct {
				Partition   int32
				Offset      int64
				ValueBase64 []byte `json:"value_base64"`
			}
			must(s.t, out.Decode(&event))
			stored = append(stored, sightValue(event.ValueBase64, event.Partition, event.Offset))
		}
		must(s.t, s.checkCopy(fmt.Sprint("the disk of server ", node), stored))
	}
}
