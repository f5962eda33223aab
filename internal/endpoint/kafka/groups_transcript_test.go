package kafka_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TestGroupRequestsGetKafkasAnswers plays the files in testdata/groups, whose
// answers were recorded from Apache Kafka 4.3.1. To record them again, start it
// with group.consumer.assignment.interval.ms=0 and run:
//
//	CAUDAL_TEST_KAFKA=HOST:PORT go test ./internal/endpoint/kafka -run KafkasAnswers -rewrite
//
// A command is an API, its version and a connection's name, over the request as
// JSON. With "later", the answer is left for "receive". With "until=TEXT", the
// request is repeated until its answer holds the text. $a is the member id that
// connection a was given, and ~ makes a name unique to the run.
func TestGroupRequestsGetKafkasAnswers(t *testing.T) {
	addr := os.Getenv("CAUDAL_TEST_KAFKA")
	if addr == "" {
		addr = startNode(t).addr
	}
	playTranscripts(t, addr, uniquePrefix)
}

func uniquePrefix() string { return "groups-" + rand.Text()[:8] + "-" }

func playTranscripts(t *testing.T, addr string, newPrefix func() string) {
	datadriven.Walk(t, "testdata/groups", func(t *testing.T, path string) {
		prefix := newPrefix()
		s := &transcript{
			t: t, addr: addr, prefix: prefix,
			conns: map[string]*conn{}, unanswered: map[string]kmsg.Request{}, values: map[string]string{},
		}
		subscription := kmsg.ConsumerMemberMetadata{Topics: []string{prefix + "orders"}}
		s.define("subscription", base64.StdEncoding.EncodeToString(subscription.AppendTo(nil)))
		both := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: prefix + "orders", Partitions: []int32{0, 1}}}}
		s.define("both", base64.StdEncoding.EncodeToString(both.AppendTo(nil)))
		datadriven.RunTest(t, path, s.run)
	})
}

type transcript struct {
	t            *testing.T
	addr, prefix string
	conns        map[string]*conn
	unanswered   map[string]kmsg.Request
	values       map[string]string // JSON texts, by the JSON strings that stand for them
}

func (s *transcript) json(value any) string {
	text, err := json.Marshal(value)
	must(s.t, err)
	return string(text)
}

func (s *transcript) define(name string, value any) { s.values[s.json("$"+name)] = s.json(value) }

func (s *transcript) conn(name string) *conn {
	if s.conns[name] == nil {
		s.conns[name] = dial(s.t, s.addr)
	}
	return s.conns[name]
}

func (s *transcript) run(t *testing.T, d *datadriven.TestData) string {
	switch name := d.CmdArgs[0].Key; d.Cmd {
	case "topic":
		s.define(name, s.conn("admin").createTopic(s.prefix+name, 2))
		return ""
	case "receive":
		return s.receive(name)
	}
	name, req := d.CmdArgs[1].Key, s.request(d)
	var until string
	d.MaybeScanArgs(t, "until", &until)
	pace := time.Tick(20 * time.Millisecond)
	for giveUp := time.Now().Add(patience / 3); ; <-pace {
		s.conn(name).send(req)
		s.unanswered[name] = req
		if d.HasArg("later") {
			return ""
		}
		answer := s.receive(name)
		if strings.Contains(answer, until) {
			return answer
		}
		if time.Now().After(giveUp) {
			d.Fatalf(t, "the answer is still %s", answer)
		}
	}
}

func (s *transcript) request(d *datadriven.TestData) kmsg.Request {
	key := kmsg.Key(0)
	for key < kmsg.MaxKey && key.Name() != d.Cmd {
		key++
	}
	equal(s.t, "API", key.Name(), d.Cmd)
	text := strings.ReplaceAll(d.Input, "~", s.prefix)
	for name, value := range s.values {
		text = strings.ReplaceAll(text, name, value)
	}
	req := key.Request()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	must(s.t, decoder.Decode(req))
	var version int16
	_, err := fmt.Sscanf(d.CmdArgs[0].Key, "v%d", &version)
	must(s.t, err)
	req.SetVersion(version)
	return req
}

var noTopicID = regexp.MustCompile(`"TopicID":\[0(,0){15}\]`)

func (s *transcript) receive(name string) string {
	resp := s.conn(name).receive(s.unanswered[name])
	switch resp := resp.(type) {
	case *kmsg.JoinGroupResponse:
		if resp.MemberID != "" && s.values[s.json("$"+name)] == "" {
			s.define(name, resp.MemberID)
		}
	case *kmsg.ListGroupsResponse:
		resp.Groups = slices.DeleteFunc(resp.Groups, func(g kmsg.ListGroupsResponseGroup) bool {
			return !strings.HasPrefix(g.Group, s.prefix)
		})
	}
	text := noTopicID.ReplaceAllString(s.json(resp), `"TopicID":null`)
	for name, value := range s.values {
		text = strings.ReplaceAll(text, value, name)
	}
	var tree any
	must(s.t, json.Unmarshal([]byte(strings.ReplaceAll(text, s.prefix, "~")), &tree))
	return outline(tree) + "\n"
}

// outline prints a JSON value without its nulls, its lists' order, and the
// fields in which servers may differ.
func outline(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		ignored := []string{
			"Version", "ThrottleMillis", "UnknownTags", "ErrorMessage", "AuthorizedOperations",
			"NodeID", "Host", "Port", "HeartbeatIntervalMillis",
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if value[key] != nil && !slices.Contains(ignored, key) {
				parts = append(parts, key+":"+outline(value[key]))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, element := range value {
			parts = append(parts, outline(element))
		}
		slices.Sort(parts)
		return "[" + strings.Join(parts, " ") + "]"
	default:
		return fmt.Sprintf("%#v", value)
	}
}
