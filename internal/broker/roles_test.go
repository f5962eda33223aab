package broker_test

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"testing"

	"caudal/internal/access"
	"caudal/internal/access/oidc"
	"caudal/internal/audit"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/storage/vfs"
	"caudal/test/issuer"
)

type assignment = cluster.RoleAssignment

func openTrusting(t *testing.T, issuers ...oidc.Issuer) (*broker.Broker, *broker.Session) {
	n := clustertest.Open(t, vfs.NewMem())
	b := broker.New(broker.Options{Cluster: n.Cluster, Dev: true, Logger: clustertest.Logger, Login: broker.LoginOptions{Issuers: issuers}})
	t.Cleanup(b.Close)
	return b, loginAsRoot(t, b)
}

func wantFailure(t *testing.T, what any, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%+v: got %v, want %v", what, err, want)
	}
}

func TestAnAssigneeBelongsToOneIssuer(t *testing.T) {
	corp, partner := oidc.Issuer{Name: "corp", URL: "https://corp.invalid"}, oidc.Issuer{Name: "partner", URL: "https://partner.invalid"}
	for _, c := range []struct {
		issuers []oidc.Issuer
		stored  map[string]string // by what was typed; empty if refused
	}{
		{nil, map[string]string{"ada": " ada", "CN=till,O=Shop": "x509 CN=till,O=Shop", "x509:spiffe://a/b": "x509 spiffe://a/b", "": ""}},
		{[]oidc.Issuer{corp}, map[string]string{" ada ": corp.URL + " ada", "system:serviceaccount:a:b": corp.URL + " system:serviceaccount:a:b"}},
		{[]oidc.Issuer{corp, partner}, map[string]string{"ada": "", "partner:corp:ada": partner.URL + " corp:ada", "corp:": ""}},
	} {
		_, root := openTrusting(t, c.issuers...)
		for typed, want := range c.stored {
			r, err := root.AssignRole(t.Context(), assignment{Assignee: typed, Role: "data  SENDER"})
			if want == "" {
				wantFailure(t, typed, err, cluster.ErrInvalid)
			} else if err != nil || r.Issuer+" "+r.Assignee != want || r.Role != cluster.DataSender {
				t.Errorf("%q became %+v, %v", typed, r, err)
			}
		}
	}
}

func TestWhoAssignsWhichRoles(t *testing.T) {
	idp, ctx := issuer.Start(t), t.Context()
	b, root := openTrusting(t, idp.Trust("operator=boss"))
	createTopics(t, root, "orders", "payroll")
	enter := func(c access.Credential) *broker.Session { return must(b.Door("", nil).Login(c))(t) }
	first := must(root.AssignRole(ctx, assignment{Assignee: "ada", Role: "f526a384-b230-433a-b45c-95f59c4a2dec", Topic: "Orders"}))(t)
	if again := must(root.AssignRole(ctx, assignment{Assignee: "oidc:ada", Role: cluster.DataOwner, Topic: "orders"}))(t); again != first {
		t.Errorf("%+v was assigned again as %+v", first, again)
	}
	ada, principal := enter(access.Credential{Token: idp.Token("ada")}), must(root.AssignIdentity(ctx))(t)
	operator := must(must(b.Door("", nil).Operator(access.Credential{Token: idp.Token("boss")}))(t).In(cluster.DefaultNamespace))(t)
	storage := assignment{Assignee: principal, Role: cluster.StorageContributor, Storage: "Lake"}
	for _, c := range []struct {
		by *broker.Session
		assignment
		want error
	}{
		{ada, assignment{Assignee: "bob", Role: cluster.DataSender, Topic: "orders"}, nil},
		{ada, assignment{Assignee: "bob", Role: cluster.DataSender, Topic: "payroll"}, access.ErrDenied},
		{ada, assignment{Assignee: "ada", Role: cluster.DataOwner}, access.ErrDenied},
		{enter(access.Credential{}), assignment{Assignee: "eve", Role: cluster.DataOwner}, access.ErrDenied},
		{root, assignment{Assignee: "bob", Role: cluster.DataSender, Topic: "missing"}, cluster.ErrUnknownTopic},
		{root, assignment{Assignee: "bob", Role: cluster.SchemaReader, Topic: "orders"}, cluster.ErrInvalid},
		{root, assignment{Assignee: "bob", Role: "Reader"}, cluster.ErrInvalid},
		{root, assignment{ID: first.ID, Assignee: "bob", Role: cluster.DataOwner}, cluster.ErrExists},
		{root, storage, access.ErrDenied},
		{operator, assignment{Assignee: "bob", Role: cluster.StorageContributor, Storage: "lake"}, cluster.ErrInvalid},
		{operator, storage, nil},
	} {
		_, err := c.by.AssignRole(ctx, c.assignment)
		wantFailure(t, c.assignment, err, c.want)
	}
	all := must(root.Roles())(t)
	if own := must(ada.Roles())(t); len(all) != 3 || len(own) != 2 {
		t.Fatalf("the namespace has %+v, of which a topic's owner sees %+v", all, own)
	}
	wantFailure(t, "another's assignment", ada.RemoveRole(ctx, all[2].ID), cluster.ErrMissing)
	wantFailure(t, "her own", ada.RemoveRole(ctx, first.ID), nil)
	wantFailure(t, "afterwards", ada.Authorize(access.Produce, "orders"), access.ErrDenied)

	mayStore := func(destination string) bool { return access.MayStore(must(root.DescribeNamespace())(t), destination) }
	if !mayStore("lake") || mayStore("pond") {
		t.Error("the identity's role is not on its one destination")
	}
	wantFailure(t, "removing the identity", root.RemoveIdentity(ctx), nil)
	if must(root.AssignIdentity(ctx))(t) == principal || mayStore("lake") {
		t.Error("a new identity has the old one's rights")
	}
}

func TestAUsersTryToHandOutMoreIsAudited(t *testing.T) {
	ctx := t.Context()
	b, root := openTrusting(t)
	password := access.Password{Mechanism: cluster.ScramSHA256, Salt: []byte("salt"), Iterations: cluster.MinIterations}
	password.Salted = must(pbkdf2.Key(sha256.New, "pencil", password.Salt, cluster.MinIterations, sha256.Size))(t)
	wantFailure(t, "a user", root.AlterUser(ctx, broker.UserChange{User: "lead", Set: []access.Password{password}}), nil)
	payroll := cluster.ACL{Principal: "User:boss", Host: "*", Action: cluster.ACLRead, Resource: cluster.Resource{Kind: cluster.TopicResource, Name: "payroll"}}
	deny := payroll
	deny.Deny = true
	alter := cluster.ACL{Principal: "User:lead", Host: "*", Action: cluster.ACLAlter, Resource: cluster.Resource{Kind: cluster.ClusterResource, Name: cluster.ClusterName}}
	wantFailure(t, "ACLs", errors.Join(root.CreateACLs(ctx, []cluster.ACL{payroll, deny, alter})...), nil)

	lead := must(b.Door("", nil).Login(access.Credential{User: "lead", Password: "pencil"}))(t)
	lead.CreateACLs(ctx, []cluster.ACL{payroll})
	must(lead.DeleteACLs(ctx, []broker.ACLFilter{func(a cluster.ACL) bool { return a.Deny }}))(t)
	wantFailure(t, "a password", lead.AlterUser(ctx, broker.UserChange{User: "boss", Set: []access.Password{password}}), access.ErrDenied)
	if page := must(root.SearchAudit(ctx, audit.Query{Kind: audit.Refusal, Principal: "User:lead"}))(t); len(page.Entries) != 3 {
		t.Errorf("the audit log has %+v", page.Entries)
	}
}

func TestAGivenKeyCannotBeAnotherNamespaces(t *testing.T) {
	b, root := openTrusting(t)
	must(b.Cluster().CreateNamespace(t.Context(), cluster.Namespace{Name: "bank"}))(t)
	const fresh = "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="
	for key, want := range map[string]error{
		fresh: nil, access.EmulatorKey: cluster.ErrInvalidRule, b.Cluster().View().Rule("bank", "", cluster.RootRule).Keys[1]: cluster.ErrInvalidRule,
	} {
		_, err := root.SetKey(t.Context(), "", cluster.RootRule, cluster.PrimaryKey, key)
		wantFailure(t, key, err, want)
	}
	login(t, b, &cluster.Rule{Name: cluster.RootRule, Keys: [2]string{fresh}}, "")
}
