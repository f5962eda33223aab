package group

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/coordinator/group/assign"
)

// fleet is one group's consumers. They keep to their protocols, but change from
// one to another, crash, take their time to revoke, and miss answers.
type fleet struct {
	*world
	apps   []*app
	lives  int
	losing bool // answers get lost
}

type app struct {
	Caller
	protocol string // "modern", "eager", "cooperative", or "" while it is down
	life     int
	topics   []string
	pattern  string
	assignor string

	owned map[Partition]bool // what it reads
	told  []Share            // its last assignment, which it may not have taken up yet
	sent  Optional[[]Share]  // a modern one says only what has changed since

	next    string // a classic one's next request, or "" while it waits
	members []Member
}

func (f *fleet) start(a *app, protocol string) {
	f.lives++
	*a = app{
		Caller: Caller{Identity: Identity{InstanceID: a.InstanceID}}, life: f.lives, protocol: protocol, next: "join",
		topics: a.topics, assignor: a.assignor, owned: map[Partition]bool{},
	}
	if protocol == "modern" {
		a.MemberID = fmt.Sprint("m", f.lives)
	}
}

func (f *fleet) stop(a *app, politely bool) {
	protocol := a.protocol
	a.protocol, a.owned = "", nil
	f.step(func(st *step) {
		switch {
		case !politely:
		case protocol == "modern":
			r := Beat{Caller: Caller{a.Identity, LeaveEpoch}}
			if a.InstanceID != "" {
				r.Generation = PauseEpoch
			}
			_, _ = f.send(st, scenarioGroup, r, "")
		case protocol != "" && a.InstanceID == "":
			_, _ = f.machine.leave(st, scenarioGroup, []Identity{a.Identity})
		}
	})
}

func (a *app) shares() (shares []Share) {
	for _, p := range sortedPartitions(a.owned) {
		shares = append(shares, Share{p.Topic, topicName(p.Topic), []int32{p.Index}})
	}
	return shares
}

// takeUp reports whether the app gave anything up.
func (a *app) takeUp() (revoked bool) {
	before := a.owned
	a.owned = map[Partition]bool{}
	anyPartition(a.told, func(p Partition) bool { a.owned[p] = true; return false })
	maps.DeleteFunc(before, func(p Partition, _ bool) bool { return a.owned[p] })
	return len(before) > 0
}

func (f *fleet) act(t *rapid.T, a *app) {
	switch {
	case a.protocol == "":
	case a.protocol == "modern":
		f.beat(t, a)
	case a.next == "join":
		f.join(a)
	case a.next == "sync":
		f.sync(a)
	case a.next == "heartbeat":
		f.step(func(st *step) { a.after(f.machine.heartbeat(st, scenarioGroup, a.Caller), "heartbeat") })
	}
}

func (f *fleet) beat(t *rapid.T, a *app) {
	r, owned := Beat{Caller: a.Caller}, given(a.shares())
	if !a.sent.Given {
		r = modernJoin(a.Identity, a.topics...)
		r.Caller, r.Pattern, r.Assignor = a.Caller, given(a.pattern), Optional[string]{a.assignor, a.assignor != ""}
	}
	if !reflect.DeepEqual(a.sent, owned) {
		r.Owned = owned
	}
	var result BeatResult
	var err error
	f.step(func(st *step) { result, err = f.send(st, scenarioGroup, r, "") })
	switch a.sent = (Optional[[]Share]{}); {
	case errors.Is(err, ErrUnknownMember), errors.Is(err, ErrNotFound), errors.Is(err, ErrInstanceInUse):
		f.start(a, a.protocol)
	case errors.Is(err, ErrFencedEpoch): // it has missed two epochs
		a.Generation, a.owned, a.told = JoinEpoch, map[Partition]bool{}, nil
	case err != nil:
		t.Fatal(err)
	case !f.losing:
		a.Generation, a.sent, a.told = result.Epoch, owned, result.Assignment.or(a.told)
		// It takes what is new at once, and revokes when it gets round to it.
		anyPartition(a.told, func(p Partition) bool { a.owned[p] = true; return false })
	}
}

func (a *app) after(err error, next string) {
	if a.next = next; err != nil {
		a.next = "join"
	}
	if err != nil && !errors.Is(err, ErrRebalancing) && !errors.Is(err, ErrMemberIDRequired) {
		a.MemberID = ""
		clear(a.owned)
	}
}

// ifAlive drops the answer to an app that has stopped since it asked, or while answers get lost.
func ifAlive[T any](f *fleet, a *app, then func(T, error)) func(T, error) {
	life := a.life
	a.next = ""
	return func(value T, err error) {
		switch {
		case a.life != life, a.protocol == "":
		case f.losing:
			a.next = "join"
		default:
			then(value, err)
		}
	}
}

func (f *fleet) join(a *app) {
	if a.protocol == "eager" {
		clear(a.owned)
	}
	r := JoinRequest{Identity: a.Identity, ProtocolType: ConsumerProtocol, RequireMemberID: true, CanSkipAssignment: true, Profile: Profile{
		SessionTimeout: 45 * time.Second, RebalanceTimeout: 30 * time.Second,
		Protocols: []Protocol{{"sticky", classicSubscription(a.topics, a.shares())}},
	}}
	f.lives++
	f.step(func(st *step) {
		f.machine.join(st, scenarioGroup, r, fmt.Sprint("c", f.lives), ifAlive(f, a, func(result JoinResult, err error) {
			if result.MemberID != "" {
				a.MemberID, a.Generation, a.members = result.MemberID, result.Generation, result.Members
			}
			a.after(err, "sync")
		}))
	})
}

func (f *fleet) sync(a *app) {
	r := SyncRequest{Caller: a.Caller, Assignments: f.lead(a.members)}
	f.step(func(st *step) {
		f.machine.sync(st, scenarioGroup, r, ifAlive(f, a, func(result SyncResult, err error) {
			if a.after(err, "heartbeat"); err != nil {
				return
			}
			if a.told, _ = sharesIn(result.Assignment); a.takeUp() {
				a.next = "join"
			}
		}))
	})
}

// lead is a cooperative leader's assignor: what must move goes to no one this time.
func (f *fleet) lead(members []Member) map[string][]byte {
	g := &group{machine: f.machine, id: scenarioGroup}
	g.members, g.plan = map[string]*member{}, newPlan(0)
	owners := map[Partition]string{}
	for _, m := range members {
		mem := &member{Identity: m.Identity}
		var owned []Share
		mem.Subscription, owned, _ = g.readSubscription(m.Metadata)
		anyPartition(owned, func(p Partition) bool { owners[p], mem.target = m.MemberID, append(mem.target, p); return false })
		g.members[m.MemberID] = mem
	}
	d := g.newDraft()
	assign.Uniform(d.Problem)
	assignments := map[string][]byte{}
	for i, target := range d.targets() {
		id := d.members[i].MemberID
		assignments[id] = classicAssignment(g.namedShares(slices.DeleteFunc(target, func(p Partition) bool { return owners[p] != "" && owners[p] != id })))
	}
	return assignments
}

func (f *fleet) failOver() {
	f.restart()
	for _, a := range f.apps {
		if a.sent.Given = false; a.next == "" {
			a.next = "join"
		}
	}
}

// readers leaves out the apps that have been removed from the group, whose commits it refuses.
func (f *fleet) readers(t *rapid.T) map[Partition]*app {
	readers := map[Partition]*app{}
	for _, a := range f.apps {
		if g := f.machine.groups[scenarioGroup]; g == nil || g.members[a.MemberID] == nil {
			clear(a.owned)
			a.told = nil
		}
		for p := range a.owned {
			if other := readers[p]; other != nil && !f.deleted[p.Topic] {
				t.Fatalf("%s and %s both read %s/%d", a.MemberID, other.MemberID, topicName(p.Topic), p.Index)
			}
			readers[p] = a
		}
	}
	return readers
}

// round lets every app catch up.
func (f *fleet) round(t *rapid.T) {
	for _, a := range f.apps {
		if f.act(t, a); a.protocol == "modern" {
			a.takeUp()
		}
		f.readers(t)
	}
}

func (f *fleet) run(t *rapid.T, d time.Duration) {
	for range d / (4 * time.Second) {
		f.round(t)
		f.wait(4 * time.Second)
	}
}

func (f *fleet) actions() map[string]func(*rapid.T) {
	some := func(do func(*rapid.T, *app)) func(*rapid.T) {
		return func(t *rapid.T) { do(t, f.apps[rapid.IntRange(0, len(f.apps)-1).Draw(t, "app")]) }
	}
	topics := rapid.SampledFrom(patternTopics)
	return map[string]func(*rapid.T){
		"act":   some(f.act),
		"round": f.round,
		"rounds": func(t *rapid.T) {
			for range 4 {
				f.round(t)
			}
		},
		"miss an answer": some(func(t *rapid.T, a *app) {
			f.losing = true
			f.act(t, a)
			f.losing = false
		}),
		"restart": some(func(t *rapid.T, a *app) {
			f.stop(a, rapid.Bool().Draw(t, "politely"))
			f.start(a, rapid.SampledFrom([]string{"modern", "eager", "cooperative"}).Draw(t, "protocol"))
		}),
		"stop": some(func(t *rapid.T, a *app) { f.stop(a, rapid.Bool().Draw(t, "politely")) }),
		"subscribe": some(func(t *rapid.T, a *app) {
			a.topics, a.sent.Given = rapid.SliceOfN(topics, 0, 3).Draw(t, "topics"), false
			if a.protocol == "modern" {
				a.pattern = rapid.SampledFrom([]string{"", ".*s", "a.*"}).Draw(t, "pattern")
				a.assignor = rapid.SampledFrom([]string{RangeAssignor, UniformAssignor}).Draw(t, "assignor")
			} else if a.next != "" {
				a.next = "join"
			}
		}),
		"grow a topic":   func(t *rapid.T) { f.growTopic(topics.Draw(t, "topic"), 1) },
		"delete a topic": func(*rapid.T) { f.setTopic("audit", false) },
		"create a topic": func(*rapid.T) { f.setTopic("refunds", true) },
		"fail over":      func(*rapid.T) { f.failOver() },
		"compact":        func(*rapid.T) { f.compact() },
		"wait":           func(t *rapid.T) { f.wait(time.Duration(rapid.IntRange(1, 25).Draw(t, "seconds")) * time.Second) },
		"": func(t *rapid.T) {
			f.readers(t)
			f.checkReplay(t)
		},
	}
}

func (f *fleet) checkSettled(t *rapid.T) {
	readers, running, modern := f.readers(t), 0, false
	for _, a := range f.apps {
		if a.protocol != "" {
			running++
			modern = modern || a.protocol == "modern"
		}
	}
	d, _ := f.machine.describe(scenarioGroup)
	if d.MemberCount != running || running > 0 && (d.State != Stable || d.Modern != modern) {
		t.Fatalf("%d apps run, and the group is %+v", running, d.Summary)
	}
	for _, name := range patternTopics {
		wants := func(a *app) bool {
			matches, _ := CompilePattern(a.pattern)
			return a.protocol != "" && (slices.Contains(a.topics, name) || matches(name))
		}
		topic, exists := f.byName("", name)
		wanted := exists && slices.ContainsFunc(f.apps, wants)
		for index := range topic.partitions {
			if reader := readers[Partition{topic.id, index}]; wanted != (reader != nil) || wanted && !wants(reader) {
				t.Fatalf("%s/%d is read by %+v in %+v", name, index, reader, d.Summary)
			}
		}
	}
}

func TestNoPartitionHasTwoReadersAndTheGroupSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := &fleet{world: newWorld(0)}
		f.setTopic("refunds", false)
		for _, instance := range []string{"", "", "one", "two"} {
			a := &app{Caller: Caller{Identity: Identity{InstanceID: instance}}, topics: []string{"orders"}}
			f.apps = append(f.apps, a)
			f.start(a, rapid.SampledFrom([]string{"cooperative", "eager", "modern", ""}).Draw(t, "protocol"))
		}
		t.Repeat(f.actions())

		f.run(t, 2*time.Minute)
		// In a classic group, it is for the leader to notice new topics and partitions.
		if g := f.machine.groups[scenarioGroup]; g != nil && g.plan == nil {
			for _, a := range f.apps {
				a.next = "join"
			}
			f.run(t, 40*time.Second)
		}
		f.checkSettled(t)
		f.checkReplay(t)
	})
}
