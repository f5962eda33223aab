package group

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/coordinator"
	"caudal/internal/record"
)

// crowd is a few unruly clients of two groups with one name. Every operation
// also goes to a twin machine, which must do exactly the same.
type crowd struct {
	*world
	twin    *world
	clients []*crowdClient
	nextID  int
	waiting int // joins and syncs without an answer
}

type crowdClient struct {
	group ID
	Caller
}

func newCrowd(t *rapid.T) *crowd {
	delay := rapid.SampledFrom([]time.Duration{0, 3 * time.Second}).Draw(t, "initial delay")
	c := &crowd{world: newWorld(delay), twin: newWorld(delay)}
	for i, instance := range []string{"", "", "one", "one", "two", ""} {
		id := ID{fmt.Sprint("namespace", i/5), "billing"}
		c.clients = append(c.clients, &crowdClient{id, Caller{Identity{InstanceID: instance}, NoGeneration}})
	}
	return c
}

func (c *crowd) both(action func(*world)) {
	action(c.twin)
	action(c.world)
}

func (c *crowd) do(operation func(*machine, *step)) {
	c.both(func(w *world) { w.step(func(st *step) { operation(w.machine, st) }) })
}

func (c *crowd) client(t *rapid.T) *crowdClient {
	return rapid.SampledFrom(c.clients).Draw(t, "client")
}

// counted wraps a reply of the first machine, and drops those of the twin.
func counted[T any](c *crowd, m *machine, reply coordinator.Reply[T]) coordinator.Reply[T] {
	if m != c.machine {
		return func(T, error) {}
	}
	c.waiting++
	return func(value T, err error) {
		c.waiting--
		reply(value, err)
	}
}

func (c *crowd) join(t *rapid.T, client *crowdClient) {
	r := JoinRequest{
		Identity: client.Identity, ProtocolType: ConsumerProtocol,
		Profile: Profile{
			ClientID: "app", ClientHost: "/127.0.0.1", SessionTimeout: 10 * time.Second,
			RebalanceTimeout: rapid.SampledFrom([]time.Duration{30 * time.Second, 5 * time.Second, 0}).Draw(t, "rebalance"),
		},
		RequireMemberID: rapid.Bool().Draw(t, "needs id"), CanSkipAssignment: rapid.Bool().Draw(t, "can skip"),
	}
	for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"range", "sticky"}), 1, 3).Draw(t, "protocols") {
		r.Protocols = append(r.Protocols, Protocol{name, []byte(name)})
	}
	c.nextID++
	c.do(func(m *machine, st *step) {
		m.join(st, client.group, r, fmt.Sprint("m", c.nextID), counted(c, m, func(result JoinResult, err error) {
			client.MemberID, client.Generation = result.MemberID, result.Generation
			if err != nil {
				return
			}
			stored := c.load(c.log).groups[client.group]
			// With no time to sync in, the same step can go on to a later generation.
			if stored.generation < result.Generation || stored.generation == result.Generation && stored.members[result.MemberID] == nil {
				t.Fatalf("%+v was answered before it was stored", result)
			}
		}))
	})
}

func (c *crowd) sync(t *rapid.T, client *crowdClient) {
	r := SyncRequest{Caller: client.Caller, Assignments: map[string][]byte{}}
	for _, other := range c.clients {
		r.Assignments[other.MemberID] = fmt.Append(nil, other.MemberID, r.Generation)
	}
	c.do(func(m *machine, st *step) {
		m.sync(st, client.group, r, counted(c, m, func(result SyncResult, err error) {
			if err != nil {
				return
			}
			stored := c.load(c.log).groups[client.group]
			if stored.state != Stable || !slices.Equal(stored.members[r.MemberID].assignment, result.Assignment) {
				t.Fatalf("%+v was answered before it was stored", result)
			}
		}))
	})
}

func (c *crowd) end(id ID, txn Transaction, commit bool) {
	c.do(func(m *machine, st *step) {
		m.endTransaction(st, id, record.Marker{ProducerID: txn.ProducerID, Serial: txn.Serial, Commit: commit})
	})
}

func (c *crowd) actions() map[string]func(*rapid.T) {
	topics := rapid.SampledFrom([]string{"orders", "refunds", "audit"})
	transactions := rapid.Custom(func(t *rapid.T) Transaction {
		return Transaction{ProducerID: rapid.Int64Range(0, 1).Draw(t, "producer"), Serial: rapid.Int64Range(1, 5).Draw(t, "serial")}
	})
	// Whether a request succeeds is the scenarios' business. Here only its effects matter.
	request := func(send func(*machine, *step, *crowdClient, string)) func(*rapid.T) {
		return func(t *rapid.T) {
			client, topic := c.client(t), topics.Draw(t, "topic")
			c.do(func(m *machine, st *step) { send(m, st, client, topic) })
		}
	}
	everyone := func(send func(*rapid.T, *crowdClient)) func(*rapid.T) {
		return func(t *rapid.T) {
			for _, client := range c.clients {
				send(t, client)
			}
		}
	}
	return map[string]func(*rapid.T){
		"join":     func(t *rapid.T) { c.join(t, c.client(t)) },
		"sync":     func(t *rapid.T) { c.sync(t, c.client(t)) },
		"all join": everyone(c.join),
		"all sync": everyone(c.sync),
		"heartbeat": request(func(m *machine, st *step, client *crowdClient, _ string) {
			_ = m.heartbeat(st, client.group, client.Caller)
		}),
		"leave": request(func(m *machine, st *step, client *crowdClient, _ string) {
			_, _ = m.leave(st, client.group, []Identity{client.Identity})
		}),
		"commit": request(func(m *machine, st *step, client *crowdClient, topic string) {
			position := Position{record.Offset(len(c.log)), 3, topic}
			_ = m.commit(st, client.group, Commit{Caller: client.Caller, Positions: map[Partition]Position{{topicID(topic), 0}: position, {topicID(topic), 1}: position}})
		}),
		"commit in a transaction": func(t *rapid.T) {
			client, txn := c.client(t), transactions.Draw(t, "transaction")
			positions := map[Partition]Position{{Topic: topicID(topics.Draw(t, "topic"))}: {Offset: record.Offset(len(c.log))}}
			c.do(func(m *machine, st *step) {
				_ = m.commit(st, client.group, Commit{Caller: client.Caller, Positions: positions, Transaction: &txn})
			})
		},
		"end a transaction": func(t *rapid.T) {
			c.end(c.client(t).group, transactions.Draw(t, "transaction"), rapid.Bool().Draw(t, "commit"))
		},
		"delete positions": request(func(m *machine, st *step, client *crowdClient, topic string) {
			_, _ = m.deletePositions(st, client.group, map[string][]Partition{topic: {{Topic: topicID(topic)}}})
		}),
		"delete":       request(func(m *machine, st *step, client *crowdClient, _ string) { _ = m.delete(st, client.group) }),
		"delete topic": func(*rapid.T) { c.both(func(w *world) { w.setTopic("audit", false) }) },
		"compact":      func(*rapid.T) { c.both((*world).compact) },
		"restart": func(*rapid.T) {
			c.both((*world).restart)
			c.waiting = 0
		},
		"wait": func(t *rapid.T) {
			d := rapid.SampledFrom([]time.Duration{time.Second, 4 * time.Second, 9 * time.Second, 11 * time.Minute, 100 * time.Hour}).Draw(t, "time")
			c.both(func(w *world) { w.wait(d) })
		},
		"": c.check,
	}
}

func (c *crowd) check(t *rapid.T) {
	if !reflect.DeepEqual(c.log, c.twin.log) {
		t.Fatal("the same operations gave different records")
	}
	c.checkReplay(t)
	for _, g := range c.load(c.log).groups {
		if g.stored != nil && !slices.Equal(g.encodeMembership(), g.stored) {
			t.Fatalf("%x does not survive decoding", g.stored)
		}
	}
	for _, g := range c.machine.groups {
		if (g.state == Empty) != (len(g.members) == 0) {
			t.Fatalf("the group is %s with %d members", g.state, len(g.members))
		}
		if g.state == Stable && !slices.Equal(g.encodeMembership(), g.stored) {
			t.Fatal("a stable group differs from its record")
		}
	}
}

func (w *world) checkReplay(t *rapid.T) {
	live := slices.Collect(w.machine.Live())
	for name, log := range map[string][]coordinator.Record{"whole": w.log, "compacted by key": newestByKey(w.log)} {
		if got := slices.Collect(w.load(log).Live()); !reflect.DeepEqual(got, live) {
			t.Fatalf("the log, %s, gives\n%x\nwhile the machine holds\n%x", name, got, live)
		}
	}
	if stored := slices.DeleteFunc(newestByKey(w.log), func(r coordinator.Record) bool { return r.Value == nil }); len(stored) != len(live) {
		t.Fatalf("the log holds %d keys, and the machine %d", len(stored), len(live))
	}
	if w.machine.weight != w.machine.weigh() {
		t.Fatalf("the machine weighs %d, and has counted %d", w.machine.weigh(), w.machine.weight)
	}
}

// newestByKey keeps what key-based compaction would, in another order.
func newestByKey(log []coordinator.Record) []coordinator.Record {
	newest := map[string]coordinator.Record{}
	for _, r := range log {
		newest[string(r.Key)] = r
	}
	return slices.SortedFunc(maps.Values(newest), func(a, b coordinator.Record) int {
		return cmp.Compare(string(b.Key), string(a.Key))
	})
}

func TestReplayingTheRecordsGivesTheSameState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCrowd(t)
		t.Repeat(c.actions())

		// Left alone, everything must come to rest.
		for _, client := range c.clients {
			c.end(client.group, Transaction{ProducerID: 0, Serial: 6}, true)
			c.end(client.group, Transaction{ProducerID: 1, Serial: 6}, false)
		}
		c.wait(DefaultRetention + 2*time.Hour)
		if c.waiting != 0 || !c.machine.Deadline().IsZero() {
			t.Fatalf("%d calls have no answer, and the deadline is %v", c.waiting, c.machine.Deadline())
		}
		if c.compact(); len(c.log)+len(c.machine.groups) > 0 {
			t.Fatalf("%d groups are left, and the records %x", len(c.machine.groups), c.log)
		}
	})
}
