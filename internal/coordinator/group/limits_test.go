package group

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"caudal/internal/record"
)

func plainJoin() JoinRequest {
	return JoinRequest{
		ProtocolType: ConsumerProtocol,
		Profile:      Profile{SessionTimeout: time.Minute, RebalanceTimeout: time.Minute, Protocols: []Protocol{{Name: "range"}}},
	}
}

// tryJoin returns nil for a join that succeeds or waits.
func (w *world) tryJoin(id ID, r JoinRequest, freshID string) (refusal error) {
	w.step(func(st *step) { w.machine.join(st, id, r, freshID, func(_ JoinResult, err error) { refusal = err }) })
	return refusal
}

func (w *world) tryBeat(r Beat) (refusal error) {
	w.step(func(st *step) { _, refusal = w.send(st, scenarioGroup, r, "") })
	return refusal
}

func TestAFullShardTakesNothingNewAndServesWhatItHas(t *testing.T) {
	w := newWorld(0)
	commit := func(name string, partition int32, metadata string) (err error) {
		c := Commit{Caller: Caller{Generation: NoGeneration}, Positions: map[Partition]Position{{Index: partition}: {Metadata: metadata}}}
		w.step(func(st *step) { err = w.machine.commit(st, ID{Name: name}, c) })
		return err
	}
	want := func(what string, got, want error) {
		if !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	w.machine.weight = MaxShardBytes - 1
	want("the last new group", commit("old", 0, ""), nil)
	want("a new group's commit", commit("new", 0, ""), ErrCommitTooLarge)
	want("a new group's join", w.tryJoin(ID{Name: "new"}, plainJoin(), "m"), ErrFull)
	want("a new group's beat", w.tryBeat(modernJoin(Identity{MemberID: "m"})), ErrFull)
	want("a new partition", commit("old", 1, ""), ErrCommitTooLarge)
	want("longer metadata", commit("old", 0, "x"), nil)

	w.machine.weight += MaxShardBytes
	want("longer metadata at twice the limit", commit("old", 0, "xx"), ErrCommitTooLarge)
	want("as long", commit("old", 0, "y"), nil)
	want("a member at twice the limit", w.tryJoin(ID{Name: "old"}, plainJoin(), "m"), ErrFull)
	w.machine.weight -= MaxShardBytes
	want("a member", w.tryJoin(ID{Name: "old"}, plainJoin(), "m"), nil)
}

func TestANamespaceWithManyEndingsAddsNoMissingGroupToATransaction(t *testing.T) {
	w := newWorld(0)
	end := func(name string, serial int64) {
		w.step(func(st *step) {
			w.machine.endTransaction(st, ID{"busy", name}, record.Marker{ProducerID: 1, Serial: serial})
		})
	}
	want := func(what string, id ID, want error) {
		t.Helper()
		for done := false; !done; {
			w.step(func(st *step) { done = w.machine.makeRoom(st, id.Namespace) })
		}
		if got := w.machine.checkRoom(id); !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	missing, existing := ID{"busy", "missing"}, ID{"busy", "existing"}
	for i := range MaxShardEndings - 1 {
		end(fmt.Sprint(i), 1)
	}
	end("0", 2)
	want("the last ending", missing, nil)
	w.wait(time.Hour)
	end("last", 3)
	want("a missing group", missing, ErrTooMany)
	w.restart()
	want("after a restart", missing, ErrTooMany)
	want("another namespace", ID{"quiet", "missing"}, nil)
	if err := w.tryJoin(existing, plainJoin(), "m"); err != nil {
		t.Fatal(err)
	}
	want("an existing group", existing, nil)

	end("late", 4)
	if err := w.machine.checkTransaction(ID{"busy", "late"}, Transaction{ProducerID: 1, Serial: 4}); err == nil {
		t.Error("a marker past the limit does not fence a delayed commit")
	}

	w.wait(producerMemory - time.Hour)
	want("a day later", missing, nil)
	w.restart()
	if w.machine.room("busy").Crowded {
		t.Error("a restart has brought the old endings back")
	}
	if w.compact(); w.machine.tallies["busy"].count != 2 || len(w.machine.endings) != 2 {
		t.Errorf("it has %d endings, and counts %v", len(w.machine.endings), w.machine.tallies)
	}
	if w.step(func(st *step) { w.machine.forgetNamespace(st, "busy") }); len(w.machine.tallies) > 0 {
		t.Errorf("it counts %v of a deleted namespace", w.machine.tallies)
	}
}

func TestThousandsThatJoinTogetherShareTheirPlans(t *testing.T) {
	if testing.Short() {
		t.Skip("it is large, and runs on one goroutine")
	}
	w := newWorld(0)
	w.growTopic("orders", MaxMembers-4)
	for i := range MaxMembers {
		if err := w.tryBeat(modernJoin(Identity{MemberID: fmt.Sprint(i)}, "orders")); err != nil {
			t.Fatal(err)
		}
		w.wait(100 * time.Microsecond)
	}
	if err := w.tryBeat(modernJoin(Identity{MemberID: "one more"}, "orders")); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	g := w.machine.groups[scenarioGroup]
	if g.plan.epoch > 10 || g.modernState() != Assigning {
		t.Errorf("it is %s after %d plans", g.modernState(), g.plan.epoch)
	}
	w.wait(time.Second)
	w.step(g.retarget)
	for _, mem := range g.members {
		if len(mem.target) != 1 {
			t.Fatalf("%s is to have %d partitions", mem.MemberID, len(mem.target))
		}
	}
}

func TestEachLimitAdmitsItsLastValueAndNoMore(t *testing.T) {
	name := func(excess int) string { return strings.Repeat("x", MaxNameBytes+excess) }
	join := func(change func(*JoinRequest, int)) func(*world, int) error {
		return func(w *world, excess int) error {
			r := plainJoin()
			change(&r, excess)
			return w.tryJoin(scenarioGroup, r, "m")
		}
	}
	commit := func(w *world, id ID, partitions, metadataBytes int) (err error) {
		positions := map[Partition]Position{}
		for i := range partitions {
			positions[Partition{Index: int32(i)}] = Position{Metadata: strings.Repeat("x", metadataBytes)}
		}
		w.step(func(st *step) {
			err = w.machine.commit(st, id, Commit{Caller: Caller{Generation: NoGeneration}, Positions: positions})
		})
		if err != nil && len(w.log)+len(w.machine.groups) > 0 {
			t.Errorf("a refused commit left something behind: %v", err)
		}
		return err
	}
	for limit, c := range map[string]struct {
		try  func(w *world, excess int) error
		want error
	}{
		"name":           {func(w *world, n int) error { return w.tryJoin(ID{Name: name(n)}, plainJoin(), "m") }, ErrInvalidName},
		"name in commit": {func(w *world, n int) error { return commit(w, ID{Name: name(n)}, 1, 0) }, ErrInvalidName},
		"instance id":    {join(func(r *JoinRequest, n int) { r.InstanceID = name(n) }), ErrInvalidRequest},
		"protocol type":  {join(func(r *JoinRequest, n int) { r.ProtocolType = name(n) }), ErrInvalidRequest},
		"protocol name":  {join(func(r *JoinRequest, n int) { r.Protocols[0].Name = name(n) }), ErrInvalidRequest},
		"protocols":      {join(func(r *JoinRequest, n int) { r.Protocols = make([]Protocol, MaxProtocols+n) }), ErrInvalidRequest},
		"short session":  {join(func(r *JoinRequest, n int) { r.SessionTimeout = MinSessionTimeout - time.Duration(n) }), ErrInvalidSessionTimeout},
		"long session":   {join(func(r *JoinRequest, n int) { r.SessionTimeout = MaxSessionTimeout + time.Duration(n) }), ErrInvalidSessionTimeout},
		"subscriptions": {join(func(r *JoinRequest, n int) {
			r.Protocols[0].Metadata = make([]byte, MaxGroupBytes-len("m"+"range")+n)
		}), ErrFull},
		"metadata": {func(w *world, n int) error { return commit(w, scenarioGroup, 1, MaxOffsetMetadata+n) }, ErrMetadataTooLarge},
		// With 4034 bytes of metadata, a record of this group has 4096.
		"commit": {func(w *world, n int) error { return commit(w, scenarioGroup, MaxGroupBytes/4096+n, 4034) }, ErrCommitTooLarge},
		"members": {func(w *world, n int) (err error) {
			for i := range MaxMembers + n {
				err = w.tryJoin(scenarioGroup, plainJoin(), fmt.Sprint(i))
			}
			return err
		}, ErrFull},
		"member id": {func(w *world, n int) error { return w.tryBeat(modernJoin(Identity{MemberID: name(n)})) }, ErrInvalidRequest},
		"topics": {func(w *world, n int) error {
			return w.tryBeat(modernJoin(Identity{MemberID: "m"}, strings.Repeat("x", MaxGroupBytes-2+n)))
		}, ErrFull},
		"matches": {func(w *world, n int) (err error) {
			r := modernJoin(Identity{MemberID: "m"})
			r.Pattern, r.Matches = given("x*"), []string{strings.Repeat("x", MaxGroupBytes-6+n)}
			w.step(func(st *step) { _, err = w.machine.beat(st, scenarioGroup, r, "") })
			return err
		}, ErrFull},
		"pattern": {func(_ *world, n int) error {
			_, err := CompilePattern("[" + strings.Repeat("x", MaxPatternSize-2+n) + "]")
			return err
		}, ErrInvalidPattern},
		"compiled pattern": {func(_ *world, n int) error {
			_, err := CompilePattern(fmt.Sprintf("a{1000}b{1000}c{1000}d{1000}e{%d}", MaxPatternSize-4002+n))
			return err
		}, ErrInvalidPattern},
		"assignments": {func(w *world, n int) error {
			err := w.tryJoin(scenarioGroup, plainJoin(), "m")
			r := SyncRequest{Caller: Caller{Identity{MemberID: "m"}, 1}, Assignments: map[string][]byte{"m": make([]byte, MaxGroupBytes+n)}}
			w.step(func(st *step) {
				w.machine.sync(st, scenarioGroup, r, func(_ SyncResult, e error) { err = errors.Join(err, e) })
			})
			return err
		}, ErrInvalidRequest},
	} {
		if err := c.try(newWorld(0), 0); err != nil {
			t.Errorf("%s: at the limit: %v", limit, err)
		}
		if err := c.try(newWorld(0), 1); !errors.Is(err, c.want) {
			t.Errorf("%s: past the limit: got %v, want %v", limit, err, c.want)
		}
	}
}
