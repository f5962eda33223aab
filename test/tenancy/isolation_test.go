package tenancy

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/node"
	"caudal/internal/node/nodetest"
)

// occupy gives a namespace one of everything, under names that every namespace uses.
func occupy(c caller, namespace string, offset int64) *kadm.Client {
	t, admin, ctx := c.t, c.admin(), patiently(c.t)
	must(admin.CreateTopic(ctx, 1, 3, nil, "orders"))
	commit(t, admin, "billing", offset)
	teller := c.kafka(kgo.TransactionalID("teller"))
	check(teller.BeginTransaction())
	put(t, teller, "orders", 0, namespace)
	check(teller.EndTransaction(ctx, kgo.TryCommit))
	check(must(admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: namespace}})).Error())
	must(admin.CreateACLs(ctx, kadm.NewACLs().Allow("User:alice").AllowHosts().Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead)))
	must(admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("alice")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1e6}},
	}}))
	c.api(http.MethodPut, "/namespaces/"+namespace+"/rules/sender", `{"rights":["Send"]}`)
	return admin
}

// holdings counts what Kafka's listings and the admin API show.
func holdings(c caller, namespace string) map[string]int {
	admin, ctx := c.admin(), patiently(c.t)
	acls := kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Operations().Allow().AllowHosts().Deny().DenyHosts()
	held := map[string]int{
		"topics":       len(must(admin.ListTopicsWithInternal(ctx))),
		"groups":       len(must(admin.ListGroups(ctx))),
		"transactions": len(must(admin.ListTransactions(ctx, nil, nil))),
		"users":        len(must(admin.DescribeUserSCRAMs(ctx))),
		"acls":         len(must(admin.DescribeACLs(ctx, acls))[0].Described),
		"quotas":       len(must(admin.DescribeClientQuotas(ctx, false, nil))),
		"rules":        strings.Count(c.api(http.MethodGet, "/namespaces/"+namespace+"/rules", ""), `"sender"`),
		"entries":      len(c.audit("/namespaces/" + namespace + "/audit?text=topic+created")),
	}
	logs := map[string]bool{}
	must(admin.DescribeAllLogDirs(ctx, nil)).Each(func(dir kadm.DescribedLogDir) {
		for topic := range dir.Topics {
			logs[topic] = true
		}
	})
	held["logs"] = len(logs)
	return held
}

func wantEach(c caller, namespace string, count int) {
	c.t.Helper()
	for what, got := range holdings(c, namespace) {
		want(c.t, what+" in "+namespace, got, count)
	}
}

func wantEmpty(c caller, namespace string) {
	c.t.Helper()
	wantEach(c, namespace, 0)
}

func namesakesStayApart(t *testing.T, c *nodetest.Cluster) {
	operator, ctx := operatorAt(t, c.Nodes[0].Node), patiently(t)
	red, blue := operator.create("red", ""), operatorAt(t, c.Nodes[1].Node).create("blue", "")
	reds := occupy(red, "red", 1)
	wantEmpty(blue, "blue")
	teller := red.kafka(kgo.TransactionalID("teller"))
	check(teller.BeginTransaction())
	put(t, teller, "orders", 0, "still red")
	blues := occupy(blue, "blue", 2) // which would fence a namesake's producer
	check(teller.EndTransaction(ctx, kgo.TryCommit))

	wantEach(red, "red", 1)
	wantEach(blue, "blue", 1)
	wantEmpty(ownerAt(t, red.node, "default"), "default")
	want(t, "red's events", red.read("orders", "still red"), []string{"red", "still red"})
	want(t, "blue's events", blue.read("orders", "blue"), []string{"blue"})
	want(t, "offsets", []int64{committed(t, reds, "billing"), committed(t, blues, "billing")}, []int64{1, 2})
	ids := map[string]bool{red.node.Cluster().View().ClusterID.String(): true, must(reds.Metadata(ctx)).Cluster: true, must(blues.Metadata(ctx)).Cluster: true}
	want(t, "distinct cluster ids", len(ids), 3)

	// To blue, red's topic id and producer id are ones that nothing has.
	id, client := must(reds.ListTopics(ctx))["orders"].ID, blue.kafka()
	metadata := must((&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}).RequestWith(ctx, client))
	deletion := must((&kmsg.DeleteTopicsRequest{TimeoutMillis: 5000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}}).RequestWith(ctx, client))
	want(t, "another's topic id", []int16{metadata.Topics[0].ErrorCode, deletion.Topics[0].ErrorCode}, []int16{kerr.UnknownTopicID.Code, kerr.UnknownTopicID.Code})
	producer := must(reds.ListTransactions(ctx, nil, nil))["teller"].ProducerID
	want(t, "transactions of another's producer", len(must(blues.ListTransactions(ctx, []int64{producer}, nil))), 0)
	want(t, "the disk's free bytes", must((&kmsg.DescribeLogDirsRequest{}).RequestWith(ctx, client.Broker(1))).Dirs[0].UsableBytes, -1)

	for _, path := range []string{"", "/topics", "/topics/orders", "/rules", "/audit", "/certificate"} {
		status, answer := blue.http(http.MethodGet, "/api/v1/namespaces/red"+path, "")
		missingStatus, missing := blue.http(http.MethodGet, "/api/v1/namespaces/nil"+path, "")
		if status < http.StatusBadRequest || status != missingStatus || strings.ReplaceAll(answer, `\"red\"`, `\"nil\"`) != missing {
			t.Errorf("%s tells another's namespace from none: %d %s and %d %s", path, status, answer, missingStatus, missing)
		}
	}
	for _, path := range []string{"/namespaces", "/cluster/audit"} {
		status, _ := blue.http(http.MethodGet, "/api/v1"+path, "")
		want(t, "a tenant at "+path, status, http.StatusUnauthorized)
	}
	want(t, "another's entries, by its name", len(blue.audit("/namespaces/blue/audit?namespace=red")), 0)

	// An owner level holds in one namespace only.
	must(red.receiver(9))
	must(blue.receiver(1))
	if _, err := red.receiver(1); err == nil {
		t.Error("a lower owner level got red's partition")
	}
}

func (c caller) amqp() *amqp.Session {
	ctx := patiently(c.t)
	conn := must(amqp.Dial(ctx, "amqp://"+c.node.Info().Listeners[node.AMQP], &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(c.key.KeyName, c.key.Key)}))
	c.t.Cleanup(func() { conn.Close() })
	return must(conn.NewSession(ctx, nil))
}

// receiver has no owner level with 0.
func (c caller) receiver(level int64) (*amqp.Receiver, error) {
	options := &amqp.ReceiverOptions{}
	if level > 0 {
		options.Properties = map[string]any{"com.microsoft:epoch": level}
	}
	return c.amqp().NewReceiver(patiently(c.t), "orders/ConsumerGroups/$Default/Partitions/0", options)
}

func everyProtocolWorksAtOnce(t *testing.T, c *nodetest.Cluster) {
	ctx := patiently(t)
	owner := operatorAt(t, c.Nodes[0].Node).create("shop", `,"sku":"standard"`)
	admin := owner.admin()
	must(admin.CreateTopic(ctx, 1, 3, nil, "orders"))
	put(t, owner.kafka(), "orders", 0, "kafka")
	owner.node = c.Nodes[1].Node
	check(must(owner.amqp().NewSender(ctx, "orders", nil)).Send(ctx, amqp.NewMessage([]byte("amqp")), nil))
	owner.node = c.Nodes[2].Node
	status, _ := owner.http(http.MethodPost, "/orders/messages", "http")
	want(t, "sending by HTTP", status, http.StatusCreated)
	want(t, "events", owner.read("orders", "http"), []string{"kafka", "amqp", "http"})

	// The SKU's limits come in each protocol's own words.
	if _, err := admin.CreateTopic(ctx, 33, 3, nil, "wide"); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("33 partitions: %v", err)
	}
	for range 5 {
		must(owner.receiver(0))
	}
	_, err := owner.receiver(0)
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Condition != amqp.ErrCondResourceLimitExceeded {
		t.Errorf("a sixth reader: %v", err)
	}
	must(owner.receiver(1))

	changes := map[string]int{
		`{"tags":{"team":"web"}}`: http.StatusOK, `{"capacity":2}`: http.StatusForbidden, `{"capacity":0}`: http.StatusForbidden,
		`{"auto_inflate":true,"maximum_units":9}`: http.StatusForbidden, `{"sku":"None"}`: http.StatusForbidden, `{"hosts":["shop.example"]}`: http.StatusForbidden,
	}
	for _, change := range slices.Sorted(maps.Keys(changes)) {
		status, _ := owner.http(http.MethodPatch, "/api/v1/namespaces/shop", change)
		want(t, "a tenant's "+change, status, changes[change])
	}
	operatorAt(t, owner.node).api(http.MethodPatch, "/namespaces/shop", `{"capacity":2}`)
	var told []string
	for _, e := range owner.audit("/namespaces/shop/audit?text=namespace+changed") {
		told = append(told, e.Principal, e.Details["tags"]+e.Details["units"])
	}
	want(t, "audited changes", told, []string{"Operator", `{"capacity":2}`, "Rule:RootManageSharedAccessKey", `{"team":"web"}`})
}
