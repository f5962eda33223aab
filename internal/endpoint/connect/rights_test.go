package connect_test

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/node/nodetest"
	"caudal/internal/service/connect/plugin"
)

func hidesSecrets(c client, nodes *nodetest.Cluster) {
	const secret = "hunter2/&=hunter2"
	given := make(chan string, 10)
	c.source("db", `"host":"home","password":"`+secret+`"`, func(_ context.Context, _ int, env plugin.Env, _ plugin.Output) error {
		password := env.Config["password"]
		given <- env.Config["host"] + " " + password
		env.Logger.With("as", password).Info("connecting with "+password, "error", fmt.Errorf("bad %s", password))
		return fmt.Errorf("cannot connect to db://me:%s@home", url.QueryEscape(password))
	})
	shown := c.await("db/status", "FAILED", "db://me:[hidden]@home")
	c.equal(<-given, "home "+secret)

	shown += c.want(200, "PUT db/config", `{"connector.class":"Spring","host":"home","password":"[hidden]","mode":"safe"}`, `"password":"[hidden]"`)
	c.equal(<-given, "home "+secret)
	shown += c.want(200, "PATCH db/config", `{"mode":"fast"}`)
	c.equal(<-given, "home "+secret)

	const again = "password: give the secret again, since host has changed"
	shown += c.want(400, "PUT db/config", `{"connector.class":"Spring","host":"away","password":"[hidden]"}`, again)
	shown += c.want(400, "PATCH db/config", `{"host":"away"}`, again)
	shown += c.want(400, "PATCH db/config", `{"host":null}`, again)
	shown += c.want(400, "PATCH db/config", `{"connector.class":"Drain","topics":"a"}`, "there is none")
	shown += c.want(400, "PUT copy/config", `{"connector.class":"Spring","host":"home","password":"[hidden]"}`, "there is none")

	const validate = "PUT /connect/connector-plugins/Spring/config/validate"
	shown += c.want(200, validate, `{"name":"db","host":"home","password":"[hidden]"}`, `"error_count":0`)
	shown += c.want(200, validate, `{"name":"db","host":"nowhere","password":"`+secret+`"}`, "it does not take [hidden]")
	shown += c.want(200, validate, `{"name":"db","pasword":"`+secret+`"}`, `"definition":null,"value":{"name":"pasword","value":"[hidden]"`)
	for _, path := range []string{"db", "db/config", "db/tasks", "/connect/connectors?expand=info&expand=status", "/NS/audit"} {
		shown += c.await(path, "password")
	}
	if shown += nodes.Log(); strings.Contains(shown, "hunter2") || !strings.Contains(shown, "connecting with [hidden]") {
		c.t.Errorf("a secret is shown, or the plugin's log is not:\n%s", shown)
	}
	c.want(200, "PATCH db/config", `{"host":"away","password":"another"}`)
	c.equal(<-given, "away another")
}

func actsAsItsCreator(c client) {
	c.withRule("app", access.Send|access.Listen).want(403, "PUT mine/config", `{"connector.class":"Spring"}`)
	c.topic("orders", 1)
	k := c.withRule("etl", access.Manage).tank("out", `"topics":"orders"`)
	shutOut := make(chan bool)
	c.withRule("etl", access.Manage).source("in", "", func(ctx context.Context, node int, env plugin.Env, out plugin.Output) error {
		<-shutOut
		return emitting(event("orders", nil, 1))(ctx, node, env, out)
	})
	// It is inside, so it does not matter that its creator's address is shut out.
	update := func(deny bool) {
		must(c.node.Cluster().UpdateNamespace(c.t.Context(), c.namespace, func(n *cluster.Namespace) error {
			n.Access.DenyByDefault, n.Access.AllowedIPs = deny, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
			return nil
		}))
	}
	update(true)
	close(shutOut)
	c.awaitTank(k, "[1]")
	update(false)
	c.await("out/offsets", `"kafka_offset":2`)
	keepsItsGroupFromListeners(c)

	must(0, c.node.Cluster().DeleteRule(c.t.Context(), cluster.RuleKey{Namespace: c.namespace, Name: "etl"}))
	for _, name := range []string{"in", "out"} {
		c.await(name+"/status", "FAILED", "acts as Rule:etl", "is gone")
	}
	// Neither a new rule of that name nor another's restart gives the rights back.
	c.produce("orders", "2")
	c.withRule("etl", access.Manage).want(204, "POST out/restart", "")
	c.await("out/status", "FAILED")
	c.equal(k, "[1]")
	c.want(200, "PATCH out/config", `{}`)
	c.awaitTank(k, "[1 2]")
}

// keepsItsGroupFromListeners needs the sink "out" at offset 2 of "orders", and leaves it there.
func keepsItsGroupFromListeners(c client) {
	ctx, app := c.t.Context(), c.withRule("app", access.Send|access.Listen)
	listener := app.kafka()
	commit := func(k *kgo.Client, group string, at int64) error {
		var offsets kadm.Offsets
		offsets.AddOffset("orders", 0, at, -1)
		return kadm.NewClient(k).CommitAllOffsets(ctx, group, offsets)
	}
	c.equal(errors.Is(commit(listener, "connect-out", 0), kerr.GroupAuthorizationFailed), true)

	join := kmsg.NewPtrJoinGroupRequest()
	join.Group = "connect-out"
	c.equal(kerr.ErrorForCode(must(join.RequestWith(ctx, listener)).ErrorCode), kerr.GroupAuthorizationFailed)
	beat := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	beat.Group, beat.MemberID = "connect-out", "member"
	c.equal(kerr.ErrorForCode(must(beat.RequestWith(ctx, listener)).ErrorCode), kerr.GroupAuthorizationFailed)
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group = "mine", "connect-out"
	c.equal(kerr.ErrorForCode(must(add.RequestWith(ctx, listener)).ErrorCode), kerr.GroupAuthorizationFailed)

	c.equal(must(kadm.NewClient(listener).FetchOffsets(ctx, "connect-out"))["orders"][0].At, 2)
	c.equal(commit(listener, "connect-elsewhere", 0), nil)
	c.equal(commit(c.kafka(), "connect-out", 2), nil)
}

func keepsItsTransactionalID(c client) {
	c.source("in", "", emitting(event("orders", nil, 1)))
	c.await("in/offsets", "next")
	listed := must(kadm.NewClient(c.kafka()).ListTransactions(c.t.Context(), nil, nil)).TransactionalIDs()
	c.equal(listed, "[__caudal/connect/in/0]")
	_, _, err := c.withRule("app", access.Send).kafka(kgo.TransactionalID(listed[0])).ProducerID(c.t.Context())
	c.equal(errors.Is(err, kerr.TransactionalIDAuthorizationFailed), true)
}

func keepsSecretsWithTheirDestination(c client) {
	for name, row := range map[string]struct{ config, change string }{
		"url.secret": {`"connector.class":"HttpSink","topics":"a","url":"http://localhost/","url.secret":"ours","secret.headers.Key":"hunter2"`, "theirs"},
		"database.user": {`"connector.class":"PostgresSource","topic.prefix":"a","database.hostname":"localhost","database.dbname":"shop",` +
			`"database.user":"capture","database.password":"hunter2"`, "postgres"},
	} {
		c.want(201, "POST ", `{"name":"`+name+`","initial_state":"STOPPED","config":{`+row.config+`}}`)
		c.want(200, "PATCH "+name+"/config", `{"errors.retry.timeout":1}`)
		c.want(400, "PATCH "+name+"/config", fmt.Sprintf(`{%q:%q}`, name, row.change), "since "+name+" has changed")
	}
}

func actsAsItsChanger(c client) {
	password := access.Password{Mechanism: cluster.ScramSHA256, Salt: []byte("some salt"), Iterations: 4096}
	password.Salted = must(pbkdf2.Key(sha256.New, "pencil", password.Salt, 4096, sha256.Size))
	must(0, c.node.Cluster().AlterCredentials(c.t.Context(), []cluster.Credential{must(password.Credential(c.namespace, "ada"))}, nil))
	allow := func(action cluster.Action, kind cluster.ResourceKind, name string) cluster.ACL {
		return cluster.ACL{Principal: "User:ada", Host: "*", Resource: cluster.Resource{Kind: kind, Name: name}, Action: action}
	}
	reading := allow(cluster.ACLRead, cluster.TopicResource, "open")
	must(0, c.node.Cluster().CreateACLs(c.t.Context(), c.namespace, []cluster.ACL{
		reading, allow(cluster.ACLAlterConfigs, cluster.ClusterResource, cluster.ClusterName), allow(cluster.ACLRead, cluster.GroupResource, "*"),
	}))
	ada := c
	ada.user, ada.password = "ada", "pencil"
	c.topic("open", 1)
	c.topic("payroll", 1)

	c.source("db", `"password":"hunter2"`, emitting())
	for _, stranger := range []client{ada, c.anonymous()} {
		stranger.want(400, "PATCH db/config", `{"mode":"safe"}`, "acts as somebody else")
	}
	ada.want(200, "PATCH db/config", `{"password":"her own"}`)
	ada.want(200, "PATCH db/config", `{"mode":"safe"}`)
	c.want(200, "PATCH db/config", `{"mode":"fast"}`)

	k := c.tank("out", `"topics":"payroll"`)
	ada.want(403, "PATCH out/config", `{"host":"mine"}`, "could not read the topic payroll")
	ada.want(403, "PATCH out/config", `{"run.as":"namespace"}`, "those who may assign roles")
	ada.want(200, "PATCH out/config", `{"topics":null,"topics.regex":".*"}`)
	c.await("out/tasks/0/status", "RUNNING")
	c.produce("payroll", "9000")
	c.produce("open", "1")
	c.await("out/offsets", `"open","kafka_partition":0},"offset":{"kafka_offset":1}`)

	ada.source("in", "", emitting(plugin.Record{Topic: "payroll", Value: plugin.Data{Value: 1}}))
	c.await("in/status", "FAILED", "write to the topic payroll", "no ACL allows")
	ada.want(200, "PATCH out/config", `{"topics":"open","topics.regex":null}`)
	c.await("out/tasks/0/status", "RUNNING")
	must(0, c.node.Cluster().DeleteACLs(c.t.Context(), c.namespace, []cluster.ACL{reading}))
	c.await("out/status", "FAILED", "no ACL allows")
	c.equal(k, "[1]")
}

func actsAsTheNamespace(c client) {
	assign := func(roles ...cluster.RoleAssignment) {
		must(c.node.Cluster().UpdateNamespace(c.t.Context(), c.namespace, func(n *cluster.Namespace) error {
			n.Access.Principal, n.Access.Roles = "itself", roles
			return nil
		}))
	}
	c.topic("orders", 1)
	assign(cluster.RoleAssignment{ID: "one", Assignee: "itself", Issuer: cluster.NamespaceIssuer, Role: cluster.DataReceiver, Topic: "orders"})
	c.anonymous().want(403, "PUT out/config", `{"connector.class":"Drain","topics":"orders","run.as":"namespace"}`)
	c.want(403, "PUT out/config", `{"connector.class":"Drain","topics":"payroll","run.as":"namespace"}`, "no role")
	k := c.withRule("temp", access.Manage).tank("out", `"topics":"orders","run.as":"namespace"`)
	must(0, c.node.Cluster().DeleteRule(c.t.Context(), cluster.RuleKey{Namespace: c.namespace, Name: "temp"}))
	c.produce("orders", "1")
	c.awaitTank(k, "[1]")
	assign()
	c.await("out/status", "FAILED", "no role of")
}

func needsACredentialForFiles(c client) {
	const config, why = `{"connector.class":"Cellar","topics":"orders"}`, "needs a real credential"
	anyone := c.anonymous()
	anyone.want(403, "PUT files/config", config, why)
	anyone.want(403, "PUT /connect/connector-plugins/Cellar/config/validate", config, why)
	c.want(201, "PUT files/config", config, `"node":"1"`)
	for _, request := range []string{"PATCH files/config", "PUT files/stop", "PUT files/resume", "POST files/restart", "DELETE files/offsets", "DELETE files"} {
		anyone.want(403, request, "{}", why)
	}
	anyone.source("other", "", emitting(plugin.Record{Topic: "orders", Value: plugin.Data{Value: 1}}))
	c.await("files/offsets", `"kafka_offset":2`)
}

func keepsNamespacesApart(c client) {
	other := newClient(c.t, c.node, "neighbour")
	running, stopped := make(chan bool, 10), make(chan bool, 10)
	other.source("in", "", func(ctx context.Context, _ int, _ plugin.Env, _ plugin.Output) error {
		running <- true
		<-ctx.Done()
		stopped <- true
		return nil
	})
	c.equal(c.await(""), "[]")
	c.want(404, "DELETE in", "")
	c.want(403, "GET /connect/connectors?namespace=neighbour", "")
	c.source("in", "", emitting())

	<-running
	cl := c.node.Cluster()
	must(0, cl.DeleteNamespace(c.t.Context(), cl.View().Namespace("neighbour")))
	<-stopped
	c.until(func() error {
		_, err := cl.CreateNamespace(c.t.Context(), cluster.Namespace{Name: "neighbour"})
		return err
	})
	c.equal(other.as(cl.View().Rule("neighbour", "", cluster.RootRule)).await(""), "[]")
	c.await("in/tasks/0/status", "RUNNING")
}
