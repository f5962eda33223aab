package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator"
	"caudal/internal/record"
)

// TestScenarios plays the files in testdata/scenarios. To accept new output, run
//
//	go test ./internal/coordinator/group -run Scenarios -rewrite
//
// Each command's first word names a client. As real ones do, it remembers its
// member id and generation from its last join, unless id= or gen= is given.
// Classic sessions last 10 s, modern ones 45 s, and rebalances 30 s. Topics have 4
// partitions, and orders/01 stands for the first two.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		s := &scenario{world: newWorld(0), clients: map[string]*Caller{}}
		s.observe = s.printRecords
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.out.Reset()
			s.began = s.now
			s.run(command{t, d})
			return s.out.String()
		})
	})
}

var scenarioGroup = ID{"default", "billing"}

type scenario struct {
	*world
	clients map[string]*Caller
	began   time.Time
	out     strings.Builder
}

type command struct {
	t *testing.T
	*datadriven.TestData
}

func (c command) subject() string { return c.CmdArgs[0].Key }

func (c command) list(key string, fallback ...string) []string {
	if arg, ok := c.Arg(key); ok {
		return arg.Vals
	}
	return fallback
}

func (c command) text(key, fallback string) string { return c.list(key, fallback)[0] }

func (c command) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		c.Fatalf(c.t, "%v", err)
	}
	return d
}

func (c command) number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		c.Fatalf(c.t, "%v", err)
	}
	return n
}

func (s *scenario) printf(format string, args ...any) {
	if s.now.After(s.began) {
		fmt.Fprintf(&s.out, "after %s: ", s.now.Sub(s.began))
	}
	fmt.Fprintf(&s.out, format+"\n", args...)
}

func (s *scenario) printOutcome(err error) {
	if err == nil {
		s.printf("ok")
		return
	}
	s.printf("error: %v", err)
}

func (s *scenario) printRecords(st *step) {
	for _, r := range st.Records {
		alone := s.load([]coordinator.Record{r})
		g := alone.groups[scenarioGroup]
		switch {
		case r.Key[0] >= memberKind, g != nil && g.plan != nil: // too many to read, and the property test checks them
		case r.Value == nil && r.Key[0] == groupKind:
			s.printf("store: no group")
		case r.Key[0] == endingKind:
			s.printf("store: %d ended transactions", len(alone.endings))
		case r.Key[0] == undecidedKind:
			s.printf("store: one undecided position %s", map[bool]string{true: "less", false: "more"}[r.Value == nil])
		case r.Value == nil:
			s.printf("store: one position less")
		case r.Key[0] == groupKind:
			s.printf("store: %s, generation %d, members %v", g.state, g.generation, slices.Sorted(maps.Keys(g.members)))
		default:
			s.printf("store: %s", formatPositions(alone.positions(scenarioGroup, Query{})))
		}
	}
}

func (s *scenario) caller(c command) Caller {
	known := s.clients[c.subject()]
	if known == nil {
		known = &Caller{Generation: NoGeneration}
		s.clients[c.subject()] = known
	}
	known.InstanceID = c.text("instance", known.InstanceID)
	return Caller{
		Identity:   Identity{MemberID: c.text("id", known.MemberID), InstanceID: known.InstanceID},
		Generation: int32(c.number(c.text("gen", fmt.Sprint(known.Generation)))),
	}
}

func (s *scenario) run(c command) {
	switch c.Cmd {
	case "initial-delay":
		s.initialDelay = c.duration(c.subject())
		s.restart()
	case "wait":
		s.wait(c.duration(c.subject()))
	case "stay": // with a heartbeat every five minutes
		for left := c.duration(c.text("for", "")); left > 0; left -= 5 * time.Minute {
			s.wait(min(left, 5*time.Minute))
			s.step(func(st *step) { _ = s.machine.heartbeat(st, scenarioGroup, s.caller(c)) })
		}
	case "restart":
		s.restart()
	case "compact":
		s.compact()
		s.printf("the log has %d records", len(s.log))
	case "delete-topic":
		s.setTopic(c.subject(), false)
	case "create-topic":
		s.setTopic(c.subject(), true)
	case "grow-topic":
		s.growTopic(c.subject(), int32(c.number(c.text("by", "1"))))
	case "alarm":
		s.printf("set: %t", !s.machine.Deadline().IsZero())
	case "describe":
		s.describe()
	case "positions":
		s.positions(c)
	default:
		s.step(func(st *step) { s.request(st, c) })
	}
}

func (s *scenario) request(st *step, c command) {
	then := func(reply func()) { st.Replies = append(st.Replies, reply) }
	answer := func(err error) { then(func() { s.printOutcome(err) }) }
	switch c.Cmd {
	case "join":
		s.join(st, c)
	case "sync":
		s.sync(st, c)
	case "beat":
		s.beat(st, c)
	case "heartbeat":
		answer(s.machine.heartbeat(st, scenarioGroup, s.caller(c)))
	case "leave":
		outcomes, err := s.machine.leave(st, scenarioGroup, []Identity{s.caller(c).Identity})
		answer(cmp.Or(err, outcomes[0]))
	case "commit":
		answer(s.commit(st, c))
	case "end":
		t := c.transaction()
		s.machine.endTransaction(st, scenarioGroup, record.Marker{
			ProducerID: t.ProducerID, ProducerEpoch: t.ProducerEpoch, Serial: t.Serial, Commit: c.subject() == "commit",
		})
	case "delete-positions":
		spared, err := s.machine.deletePositions(st, scenarioGroup, map[string][]Partition{c.subject(): {{Topic: topicID(c.subject())}}})
		if spared[c.subject()] {
			err = ErrSubscribed
		}
		answer(err)
	case "delete":
		answer(s.machine.delete(st, scenarioGroup))
	case "list":
		groups := s.machine.list(st, c.subject())
		then(func() { s.printf("%+v", groups) })
	default:
		c.Fatalf(c.t, "unknown command")
	}
}

func (s *scenario) join(st *step, c command) {
	name := c.subject()
	r := JoinRequest{
		Identity: s.caller(c).Identity,
		Profile: Profile{
			SessionTimeout:   c.duration(c.text("session", "10s")),
			RebalanceTimeout: c.duration(c.text("rebalance", "30s")),
		},
		ProtocolType:    c.text("type", ConsumerProtocol),
		RequireMemberID: c.HasArg("needs-id"), CanSkipAssignment: c.HasArg("can-skip"),
	}
	subscription := kmsg.ConsumerMemberMetadata{Topics: c.list("topics", "orders"), UserData: []byte(c.text("owns", ""))}
	metadata := subscription.AppendTo(nil)
	if c.HasArg("owned") {
		metadata = classicSubscription(subscription.Topics, c.shares(c.list("owned")))
	}
	if c.HasArg("opaque") {
		metadata = []byte("?")
	}
	for _, protocol := range c.list("protocols", "range") {
		r.Protocols = append(r.Protocols, Protocol{protocol, metadata})
	}
	s.machine.join(st, scenarioGroup, r, name, func(result JoinResult, err error) {
		client := s.clients[name]
		client.MemberID = cmp.Or(result.MemberID, client.MemberID)
		if err != nil {
			s.printf("%s's join: error: %v", name, err)
			return
		}
		client.Generation = result.Generation
		line := fmt.Sprintf("%s's join: generation %d, %s, leader %s", name, result.Generation, result.Protocol, result.Leader)
		for _, m := range result.Members {
			line += " +" + m.MemberID
		}
		if result.SkipAssignment {
			line += ", skip the assignment"
		}
		s.printf("%s", line)
	})
}

func (s *scenario) sync(st *step, c command) {
	name := c.subject()
	r := SyncRequest{Caller: s.caller(c), Assignments: map[string][]byte{}}
	if c.HasArg("protocol") {
		r.Protocol = new(c.text("protocol", ""))
	}
	for _, share := range c.list("assign") {
		member, assignment, _ := strings.Cut(share, ":")
		r.Assignments[member] = []byte(assignment)
		if strings.Contains(assignment, "/") {
			r.Assignments[member] = classicAssignment(c.shares([]string{assignment}))
		}
	}
	s.machine.sync(st, scenarioGroup, r, func(result SyncResult, err error) {
		if err != nil {
			s.printf("%s's sync: error: %v", name, err)
			return
		}
		s.printf("%s's sync: [%s]", name, formatAssignment(result.Assignment))
	})
}

func (s *scenario) describe() {
	d, err := s.machine.describe(scenarioGroup)
	if err != nil {
		s.printOutcome(err)
		return
	}
	if d.Modern {
		s.describeModern(d)
		return
	}
	line := fmt.Sprintf("%s, generation %d, type %q, protocol %q", d.State, d.Generation, d.ProtocolType, d.Protocol)
	for _, m := range d.Members {
		line += fmt.Sprintf(" %s=[%s]", m.MemberID, formatAssignment(m.Assignment))
	}
	s.printf("%s", line)
}

func (c command) transaction() Transaction {
	return Transaction{
		ProducerID: int64(c.number(c.text("producer", "1"))), ProducerEpoch: int16(c.number(c.text("producer-epoch", "0"))),
		Serial: int64(c.number(c.text("serial", ""))),
	}
}

func (s *scenario) commit(st *step, c command) error {
	p := Partition{topicID(c.text("topic", "orders")), int32(c.number(c.text("partition", "0")))}
	position := Position{Offset: record.Offset(c.number(c.text("offset", ""))), Metadata: c.text("metadata", "")}
	commit := Commit{Caller: s.caller(c), Positions: map[Partition]Position{p: position}, Retention: c.duration(c.text("retention", "0"))}
	commit.Classic = c.HasArg("classic")
	if c.HasArg("serial") {
		commit.Transaction = new(c.transaction())
	}
	return s.machine.commit(st, scenarioGroup, commit)
}

func (s *scenario) positions(c command) {
	q := Query{Stable: c.HasArg("stable")}
	if c.HasArg("gen") {
		q.Member = new(s.caller(c))
	}
	for _, name := range c.list("topics") {
		q.Partitions = append(q.Partitions, Partition{Topic: topicID(name)})
	}
	s.printf("%s", formatPositions(s.machine.positions(scenarioGroup, q)))
}

func formatPositions(positions map[Partition]Fetched, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	for _, p := range sortedPartitions(positions) {
		part := fmt.Sprintf("%s at %d %s", topicName(p.Topic), positions[p].Offset, positions[p].Metadata)
		if positions[p].Unstable {
			part += "(unstable)"
		}
		parts = append(parts, strings.TrimSpace(part))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
