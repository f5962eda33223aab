package broker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// Each method runs against a node where "orders" and "refunds" exist.
var rightsTable = []struct {
	what    string
	op      access.Operation
	on      string
	allowed string
	do      func(ctx context.Context, s *broker.Session, on string) error
}{
	{"Produce", access.Produce, "orders", "send manage dev send@ manage@ path@", produce},
	{"Produce", access.Produce, "refunds", "send manage dev", produce},
	{"Consume", access.Consume, "orders", "listen manage dev listen@ manage@ path@", nil},
	{"Consume", access.Consume, "refunds", "listen manage dev", nil},
	{"Topic", access.DescribeTopic, "orders", "send listen manage dev send@ listen@ manage@ path@", describe},
	{"Topic", access.DescribeTopic, "refunds", "send listen manage dev", describe},
	{"CreateTopic", access.CreateTopic, "returns", "manage dev", func(ctx context.Context, s *broker.Session, on string) error {
		return errorOf(s.CreateTopic(ctx, broker.NewTopic{Name: on, DryRun: true}))
	}},
	{"GrowTopic", access.AlterTopic, "orders", "manage dev manage@ path@", func(ctx context.Context, s *broker.Session, on string) error {
		return errorOf(s.GrowTopic(ctx, on, broker.Growth{Total: 9, DryRun: true}))
	}},
	{"AlterTopic", access.AlterTopicSettings, "refunds", "manage dev", func(ctx context.Context, s *broker.Session, on string) error {
		return errorOf(s.AlterTopic(ctx, on, broker.Alteration{Reset: true}))
	}},
	{"DeleteRecords", access.DeleteRecords, "orders", "manage dev manage@ path@", func(ctx context.Context, s *broker.Session, on string) error {
		return errorOf(s.DeleteRecords(ctx, on, 0, 0))
	}},
	{"DeleteTopic", access.DeleteTopic, "missing", "manage dev", func(ctx context.Context, s *broker.Session, on string) error {
		return unless(cluster.ErrUnknownTopic, errorOf(s.DeleteTopic(ctx, broker.TopicRef{Name: on})))
	}},
	{"UseGroup", access.UseGroup, "billing", "listen manage dev listen@ manage@ path@", nil},
	{"DescribeGroup", access.DescribeGroup, "billing", "listen manage dev listen@ manage@ path@", nil},
	{"DeleteGroup", access.DeleteGroup, "orders", "manage dev", nil},
	{"Defaults", access.DescribeClusterSettings, "", "send listen manage dev send@ listen@ manage@ path@", func(_ context.Context, s *broker.Session, _ string) error {
		return errorOf(s.Defaults())
	}},
	{"NewProducerID", access.NewProducer, "", "send manage dev send@ manage@ path@", func(ctx context.Context, s *broker.Session, _ string) error {
		return errorOf(s.NewProducerID(ctx))
	}},
	{"rules", access.ManageRules, "", "manage", manageRules},
	{"rules", access.ManageRules, "orders", "manage manage@ path@", manageRules},
	{"rules", access.ManageRules, "refunds", "manage", manageRules},
	{"TopicSettings", access.DescribeTopicSettings, "refunds", "send listen manage dev", func(_ context.Context, s *broker.Session, on string) error {
		return errorOf(s.TopicSettings(on))
	}},
	{"DescribePlacement", access.DescribePlacement, "refunds", "send listen manage dev", nil},
	{"FolderToAlter", access.AlterPlacement, "orders", "manage dev manage@ path@", func(_ context.Context, s *broker.Session, on string) error {
		_, _, err := s.FolderToAlter(broker.TopicPartition{Topic: on})
		return err
	}},
	{"AbortTransaction", access.AbortTransaction, "refunds", "manage dev", nil},
	{"UseTransaction", access.UseTransaction, "till-1", "send manage dev send@ manage@ path@", nil},
	{"DescribeTransaction", access.DescribeTransaction, "till-1", "send listen manage dev send@ listen@ manage@ path@", nil},
	{"ListGroup", access.ListGroup, "billing", "listen manage dev listen@ manage@ path@", nil},
	{"GroupSettings", access.DescribeGroupSettings, "billing", "listen manage dev listen@ manage@ path@", func(_ context.Context, s *broker.Session, on string) error {
		return errorOf(s.GroupSettings(on))
	}},
	{"AlterGroup", access.AlterGroupSettings, "orders", "manage dev", func(ctx context.Context, s *broker.Session, on string) error {
		return s.AlterGroup(ctx, on, broker.Alteration{Reset: true})
	}},
	{"Disk", access.DescribeCluster, "", "send listen manage dev send@ listen@ manage@ path@", func(_ context.Context, s *broker.Session, _ string) error {
		_, _, err := s.Disk()
		return err
	}},
	{"AlterNode", access.AlterClusterSettings, "", "manage dev", func(ctx context.Context, s *broker.Session, _ string) error {
		return s.AlterNode(ctx, "1", broker.Alteration{Reset: true})
	}},
	{"AlterQuota", access.AlterClusterSettings, "", "manage dev", func(ctx context.Context, s *broker.Session, _ string) error {
		return s.AlterQuota(ctx, broker.QuotaChange{User: cluster.QuotaPart{Given: true}})
	}},
	{"Quotas", access.DescribeQuotas, "", "manage dev", func(_ context.Context, s *broker.Session, _ string) error { return errorOf(s.Quotas()) }},
	{"Users", access.DescribeUsers, "", "manage dev", func(_ context.Context, s *broker.Session, _ string) error { return errorOf(s.Users()) }},
	{"ACLs", access.DescribeUsers, "", "manage dev", func(_ context.Context, s *broker.Session, _ string) error { return errorOf(s.ACLs(noACL)) }},
	{"CreateACLs", access.ManageUsers, "", "manage", func(ctx context.Context, s *broker.Session, _ string) error {
		orders := cluster.Resource{Kind: cluster.TopicResource, Name: "orders"}
		return s.CreateACLs(ctx, []cluster.ACL{{Principal: "User:ada", Host: "*", Resource: orders, Action: cluster.ACLRead}})[0]
	}},
	{"DeleteACLs", access.ManageUsers, "", "manage", func(ctx context.Context, s *broker.Session, _ string) error {
		return errorOf(s.DeleteACLs(ctx, []broker.ACLFilter{noACL}))
	}},
	{"AlterUser", access.ManageUsers, "", "manage", func(ctx context.Context, s *broker.Session, _ string) error {
		password := access.Password{Mechanism: cluster.ScramSHA256, Salt: []byte("salt"), Salted: make([]byte, 32), Iterations: 4096}
		return s.AlterUser(ctx, broker.UserChange{User: "ada", Set: []access.Password{password}})
	}},
	{"AlterNamespace", access.AlterNamespace, "", "manage dev", nil},
	{"ReadAudit", access.ReadAudit, "", "manage dev", nil},
	{"ReadMetrics", access.ReadMetrics, "", "listen manage dev", nil},
	{"ReadSchemas", access.ReadSchemas, "", "send listen manage dev send@ listen@ manage@ path@", nil},
	{"WriteSchemas", access.WriteSchemas, "", "send manage dev", nil},
	{"ManageSchemas", access.ManageSchemas, "", "manage dev", nil},
	{"ReadConnectors", access.ReadConnectors, "", "manage dev", nil},
	{"ManageConnectors", access.ManageConnectors, "", "manage dev", nil},
}

func noACL(cluster.ACL) bool { return false }

func errorOf[T any](_ T, err error) error { return err }

func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

func describe(_ context.Context, s *broker.Session, on string) error {
	return errorOf(s.Topic(broker.TopicRef{Name: on}))
}

// manageRules calls all four methods on rules, which must all succeed or all refuse.
func manageRules(ctx context.Context, s *broker.Session, on string) error {
	errs := []error{
		errorOf(s.Rules(on)),
		errorOf(s.PutRule(ctx, on, "passing", access.Send)),
		errorOf(s.RenewKey(ctx, on, "passing", cluster.PrimaryKey)),
		s.DeleteRule(ctx, on, "passing"),
	}
	if slices.Contains(errs, nil) && errors.Join(errs...) != nil {
		return fmt.Errorf("the methods disagree: %q", errs)
	}
	return errs[0]
}

// In the table, "@" marks a credential that is confined to "orders".
func TestRights(t *testing.T) {
	b, root := openBroker(t, true)
	createTopics(t, root, "orders", "refunds")
	sessions := map[string]*broker.Session{"dev": must(b.Door("", nil).Login(access.Credential{}))(t)}
	for name, right := range map[string]access.Right{"send": access.Send, "listen": access.Listen, "manage": access.Manage} {
		sessions[name] = login(t, b, must(root.PutRule(t.Context(), "", name, right))(t), "")
		sessions[name+"@"] = login(t, b, must(root.PutRule(t.Context(), "orders", name, right))(t), "orders")
	}
	sessions["path@"] = login(t, b, must(root.PutRule(t.Context(), "", "path", access.Manage))(t), "orders")
	sessions["none"] = login(t, b, must(root.PutRule(t.Context(), "", "none", access.Manage))(t), "")
	if err := root.DeleteRule(t.Context(), "", "none"); err != nil {
		t.Fatal(err)
	}

	covered := map[access.Operation]bool{}
	for _, row := range rightsTable {
		covered[row.op] = true
		for name, s := range sessions {
			want := slices.Contains(strings.Fields(row.allowed), name)
			if s.May(row.op, row.on) != want {
				t.Errorf("%s may %s on %q: want %v", name, row.what, row.on, want)
			}
			if row.do == nil {
				continue
			}
			if err := row.do(t.Context(), s, row.on); want && err != nil || !want && !errors.Is(err, access.ErrDenied) {
				t.Errorf("%s does %s on %q: %v; want it allowed: %v", name, row.what, row.on, err, want)
			}
		}
	}
	if len(covered) != int(access.Operations) {
		t.Errorf("the table covers only %v", covered)
	}
}

func TestAConfinedSessionSeesOnlyItsTopic(t *testing.T) {
	b, root := openBroker(t, false)
	createTopics(t, root, "orders", "refunds")
	s := login(t, b, must(root.PutRule(t.Context(), "orders", "till", access.Manage))(t), "orders")
	if topics := s.Topics(); len(topics) != 1 || topics[0].Name != "orders" {
		t.Errorf("it lists %v", topics)
	}
	refunds := must(root.Topic(broker.TopicRef{Name: "refunds"}))(t)
	for _, ref := range []broker.TopicRef{{ID: refunds.ID}, {Name: "refunds"}, {Name: "missing"}} {
		if _, err := s.Topic(ref); !errors.Is(err, access.ErrTopicDenied) {
			t.Errorf("%v: %v", ref, err)
		}
	}
}

func TestChangesToARuleAndItsOpenSessions(t *testing.T) {
	b, root := openBroker(t, false)
	ctx := t.Context()
	createTopics(t, root, "orders")
	rule := must(root.PutRule(ctx, "orders", "till", access.Send|access.Listen))(t)
	s := login(t, b, rule, "orders")
	expect := func(when string, send, listen bool) {
		t.Helper()
		if s.May(access.Produce, "orders") != send || s.May(access.Consume, "orders") != listen {
			t.Errorf("%s: want Send %v and Listen %v", when, send, listen)
		}
	}

	renewed := must(root.RenewKey(ctx, "orders", "till", cluster.PrimaryKey))(t)
	expect("after its key is renewed", true, true)
	if _, err := b.Door("", nil).Login(access.Credential{User: access.ConnectionStringUser, Password: connectionString(rule, "orders")}); !errors.Is(err, access.ErrBadCredential) {
		t.Errorf("a new login with the old key: %v", err)
	}
	if renewed.Keys[cluster.SecondaryKey] != rule.Keys[cluster.SecondaryKey] {
		t.Error("the other key changed too")
	}

	if lowered := must(root.PutRule(ctx, "orders", "till", access.Listen))(t); lowered.Keys != renewed.Keys {
		t.Error("setting rights changed the keys")
	}
	expect("after a right is taken away", false, true)

	must(root.DeleteTopic(ctx, broker.TopicRef{Name: "orders"}))(t)
	createTopics(t, root, "orders")
	must(root.PutRule(ctx, "orders", "till", access.Manage))(t)
	expect("when its topic and rule have successors", false, false)
}

func TestRefusedRules(t *testing.T) {
	_, root := openBroker(t, false)
	ctx := t.Context()
	for i, c := range []struct{ got, want error }{
		{root.DeleteRule(ctx, "", cluster.RootRule), cluster.ErrInvalidRule},
		{errorOf(root.PutRule(ctx, "", cluster.RootRule, access.Send)), cluster.ErrInvalidRule},
		{errorOf(root.PutRule(ctx, "", "a;b", access.Send)), cluster.ErrInvalidRule},
		{errorOf(root.PutRule(ctx, "", "empty", 0)), cluster.ErrInvalidRule},
		{errorOf(root.PutRule(ctx, "missing", "till", access.Send)), cluster.ErrUnknownTopic},
		{errorOf(root.Rules("missing")), cluster.ErrUnknownTopic},
		{errorOf(root.RenewKey(ctx, "", "missing", cluster.PrimaryKey)), cluster.ErrUnknownRule},
		{root.DeleteRule(ctx, "", "missing"), cluster.ErrUnknownRule},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("case %d: %v, want %v", i, c.got, c.want)
		}
	}
}
