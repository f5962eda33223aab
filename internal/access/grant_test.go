package access_test

import (
	"encoding/json"
	"testing"

	"caudal/internal/access"
	"caudal/internal/access/oidc"
	"caudal/internal/cluster"
)

func TestAStoredGrantHasItsHoldersRightsAsTheyAreNow(t *testing.T) {
	d := openDirectory(t, "ada")
	update := func(a cluster.Access) {
		must(d.UpdateNamespace(t.Context(), cluster.DefaultNamespace, func(n *cluster.Namespace) error { n.Access = a; return nil }))
	}
	update(cluster.Access{Roles: []cluster.RoleAssignment{{Assignee: "staff", Issuer: "https://id.example", Role: cluster.DataSender}}})
	d.setACLs(allow("User:ada", cluster.ACLWrite, cluster.TopicResource, "orders"))
	dev := d.authority()
	dev.Dev = true
	claims := &oidc.Claims{Issuer: &oidc.Issuer{Name: "corp", URL: "https://id.example"}, Subject: "bo", Groups: []string{"staff"}, ForCluster: true}
	grants := map[string]access.Grant{}
	for name, p := range map[string]access.Principal{
		"rule": d.rule("app", access.Send), "user": d.login("ada"), "role": must(dev.LoginClaims(claims)), "dev": must(dev.Anonymous()), "nobody": {},
	} {
		var stored access.Grant
		d.check(json.Unmarshal(must(json.Marshal(p.Grant())), &stored))
		if grants[name] = stored; !stored.Equal(p.Grant()) {
			t.Errorf("%s is stored as %+v", name, stored)
		}
	}
	expect := func(dev bool, allowed map[string]bool) {
		t.Helper()
		for name, g := range grants {
			p := g.Principal(d.View().Namespace(cluster.DefaultNamespace), dev)
			if err := access.Check(d.View(), &p, access.Produce, "orders"); (err == nil) != allowed[name] {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	expect(true, map[string]bool{"rule": true, "user": true, "role": true, "dev": true})
	update(cluster.Access{KeysOff: true})
	expect(false, map[string]bool{"user": true})
	d.setACLs(allow("User:ada", cluster.ACLRead, cluster.TopicResource, "orders"))
	expect(false, nil)
}
