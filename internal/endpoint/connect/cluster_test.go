package connect_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"caudal/internal/node/nodetest"
	"caudal/internal/service/connect/api"
	"caudal/internal/service/connect/plugin"
)

func (c client) awaitRunning(name string, tasks int) (workers []string) {
	c.t.Helper()
	c.until(func() error {
		workers = nil
		for _, task := range c.status(name).Tasks {
			if task.State == api.Running {
				workers = append(workers, task.WorkerID)
			}
		}
		if len(workers) != tasks {
			return fmt.Errorf("%s has %d running tasks, want %d", name, len(workers), tasks)
		}
		return nil
	})
	return workers
}

// byIndex is the node that pluginsOf was given that index for.
func byIndex(nodes *nodetest.Cluster, index int) *nodetest.Node {
	host := fmt.Sprintf("host-%c.", 'a'+index)
	return nodes.Nodes[slices.IndexFunc(nodes.Nodes, func(n *nodetest.Node) bool { return strings.HasPrefix(n.Address, host) })]
}

func movesAKilledNodesSourceExactlyOnce(t *testing.T) {
	nodes := start(t, 3)
	c := newClient(t, nodes.Nodes[0], "killed")
	const total, perCommit = 300, 20
	midway, first := make(chan int), new(atomic.Bool)
	c.source("in", `"topic.creation.default.partitions":3`, func(ctx context.Context, node int, _ plugin.Env, out plugin.Output) (err error) {
		for n := nextOf(out); n < total && err == nil; n++ {
			if err = out.Emit(ctx, event("numbers", fmt.Sprint(n), n)); n == total/2 && first.CompareAndSwap(false, true) {
				for range 3 { // which sends the numbers since the last commit to their logs
					_ = out.Emit(ctx, event("numbers", nil, strings.Repeat("lost", 150_000)))
				}
				midway <- node
				<-ctx.Done()
				return ctx.Err()
			}
			if err == nil && (n+1)%perCommit == 0 {
				err = out.Commit(ctx, counted(n+1))
			}
		}
		return err
	})
	victim := byIndex(nodes, <-midway)
	c.want(201, "PUT files/config", fmt.Sprintf(`{"connector.class":"Cellar","topics":"numbers","node":%d}`, victim.ID))
	c.equal(c.awaitRunning("files", 1), []string{victim.Info().Listeners["http"]})
	victim.Kill()

	c = c.at(nodes.Running()[0])
	c.await("in/offsets", fmt.Sprintf(`{"next":%d}`, total))
	var got, want []int
	for i, value := range c.values("numbers", total) {
		got, want = append(got, must(strconv.Atoi(value))), append(want, i)
	}
	slices.Sort(got)
	c.equal(got, want)
	c.await("files/tasks/0/status", "UNASSIGNED", "the task waits for it")
	victim.Start()
	c.equal(c.awaitRunning("files", 1), []string{victim.Info().Listeners["http"]})
}

func fencesANodeThatIsCutOff(t *testing.T) {
	nodes := start(t, 3)
	c := newClient(t, nodes.Nodes[0], "cut")
	c.topic("orders", 3)

	// The first source hangs with a transaction open, and commits when it is told, whatever has become of its context.
	began, release, outcome, first := make(chan int), make(chan bool), make(chan error), new(atomic.Bool)
	c.source("in", "", func(ctx context.Context, node int, env plugin.Env, out plugin.Output) error {
		if !first.CompareAndSwap(false, true) {
			return emitting(event("orders", "a", 1), event("orders", "c", 1), event("orders", "g", 1))(ctx, node, env, out)
		}
		_ = out.Emit(ctx, event("orders", "a", "zombie"))
		began <- node
		select {
		case <-release:
			outcome <- out.Commit(t.Context(), counted(0))
		case <-t.Context().Done():
		}
		return nil
	})
	index := <-began
	zombie := byIndex(nodes, index)

	// On that node, a sink is in the middle of a write.
	c.topic("carts", 3)
	var mu sync.Mutex
	var writing, stopped []int
	var overlaps atomic.Int32
	k, busy := new(tank), make(chan bool, 3)
	c.sink("out", `"topics":"carts","tasks.max":3`, func(ctx context.Context, node int, env plugin.Env, records []plugin.Record, reject plugin.Reject) error {
		mu.Lock()
		if slices.Contains(writing, env.Task) && !slices.Contains(stopped, env.Task) {
			overlaps.Add(1)
		}
		hangs := node == index && !slices.Contains(writing, env.Task)
		if hangs {
			writing = append(writing, env.Task)
		}
		mu.Unlock()
		if !hangs {
			return k.put(ctx, node, env, records, reject)
		}
		busy <- true
		<-ctx.Done()
		mu.Lock()
		defer mu.Unlock()
		stopped = append(stopped, env.Task)
		return nil // as if it had written, so that the task tries to commit
	})
	if workers := append(c.awaitRunning("out", 3), c.awaitRunning("in", 1)...); len(slices.Compact(slices.Sorted(slices.Values(workers)))) != 3 {
		t.Fatalf("four tasks are on %v", workers)
	}
	for partition := range 3 {
		c.want(201, fmt.Sprintf("POST /carts/partitions/%d/messages", partition), "7")
	}
	select {
	case <-busy:
	case <-time.After(patience):
		t.Fatal("the source's node has none of the sink's tasks")
	}

	nodes.Isolate(zombie)
	c = c.at(nodes.Nodes[(slices.Index(nodes.Nodes, zombie)+1)%3])
	c.await("in/offsets", `{"next":3}`)
	c.await("out/offsets", `0},"offset":{"kafka_offset":1}`, `1},"offset":{"kafka_offset":1}`, `2},"offset":{"kafka_offset":1}`)
	if overlaps.Load() > 0 || len(k.all()) < 3 {
		t.Errorf("%d writes began before the zombie's had stopped, and the sink has %s", overlaps.Load(), k)
	}

	// The zombie holds the offset 1, and must not set the group back to it.
	for partition := range 3 {
		c.want(201, fmt.Sprintf("POST /carts/partitions/%d/messages", partition), "8")
	}
	further := []string{`0},"offset":{"kafka_offset":2}`, `1},"offset":{"kafka_offset":2}`, `2},"offset":{"kafka_offset":2}`}
	c.await("out/offsets", further...)

	nodes.Heal()
	close(release)
	if err := <-outcome; err == nil || errors.Is(err, context.Canceled) {
		t.Errorf("the zombie's commit: %v", err)
	}
	c.await("in/offsets", `{"next":3}`)
	c.equal(c.values("orders", 3), "[1 1 1]")
	c.await("out/offsets", further...)
}
