// Package access tests who gets in and what they may do, over every protocol of one node.
package access

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"caudal/internal/access"
	"caudal/internal/access/oidc"
	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/storage/vfs"
	"caudal/test/issuer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// namespaces each have a topic "orders", with as many partitions as their place here.
var namespaces = []string{1: cluster.DefaultNamespace, 2: "shop", 3: "bank"}

// site is a node that trusts the issuers "corp", whose "boss" is an operator, and "partner".
type site struct {
	*node.Node
	t             *testing.T
	ctx           context.Context
	corp, partner *issuer.Issuer
	authority     tls.Certificate
}

func start(t *testing.T, configure ...func(*node.Config)) *site {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	s := &site{t: t, ctx: ctx, corp: issuer.Start(t), partner: issuer.Start(t)}
	s.authority = *s.certificate("clients")
	config := node.Config{FS: vfs.NewMem(), DataDir: "/data", Memory: node.MinMemory, TLSClientCA: filepath.Join(t.TempDir(), "ca.pem")}
	s.check(os.WriteFile(config.TLSClientCA, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.authority.Leaf.Raw}), 0o600))
	config.Login.Issuers, config.Login.Failures = []oidc.Issuer{s.corp.Trust("name=corp", "operator=boss"), s.partner.Trust("name=partner")}, 100_000
	for _, change := range configure {
		change(&config)
	}
	s.Node = must(node.Start(t.Context(), config))
	t.Cleanup(func() { s.Close() })
	for _, name := range namespaces[1:] {
		s.create(name)
	}
	return s
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// expect fails the test unless the text of got has want in it.
func (s *site) expect(what string, got any, want string) {
	s.t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		s.t.Errorf("%s: got %.400v, want %s", what, got, want)
	}
}

func (s *site) create(namespace string) {
	if namespace != cluster.DefaultNamespace {
		must(s.Cluster().CreateNamespace(s.ctx, cluster.Namespace{Name: namespace, Hosts: []string{namespace + ".example"}}))
	}
	partitions := int32(slices.Index(namespaces, namespace))
	must(s.Cluster().CreateTopic(s.ctx, cluster.NewTopic{Namespace: namespace, Name: "orders", Partitions: partitions}, false))
}

func (s *site) change(namespace string, change func(*cluster.Access)) {
	must(s.Cluster().UpdateNamespace(s.ctx, namespace, func(n *cluster.Namespace) error { change(&n.Access); return nil }))
}

// assign takes corp for the issuer unless there is one.
func (s *site) assign(namespace string, r cluster.RoleAssignment) {
	r.ID, r.Issuer = rand.Text(), cmp.Or(r.Issuer, s.corp.URL)
	s.change(namespace, func(a *cluster.Access) { a.Roles = append(slices.Clip(a.Roles), r) })
}

// key is a rule's with that right alone, in a connection string that names the host.
func (s *site) key(namespace, host string, right access.Right) access.ConnectionString {
	rule := must(s.Cluster().PutRule(s.ctx, cluster.RuleKey{Namespace: namespace, Name: right.Names()[len(right.Names())-1]}, right))
	return access.ConnectionString{Host: host, KeyName: rule.Name, Key: rule.Keys[0]}
}

func (s *site) operator() client {
	return client{Credential: sas(must(access.ParseConnectionString(s.Info().OperatorConnectionString)))}
}

// addUser makes one whose password is "pencil", and who may describe every topic.
func (s *site) addUser(namespace, name string) {
	p := access.Password{Mechanism: cluster.ScramSHA256, Salt: []byte("salt"), Iterations: 4096}
	p.Salted = must(pbkdf2.Key(sha256.New, "pencil", p.Salt, 4096, sha256.Size))
	s.check(s.Cluster().AlterCredentials(s.ctx, []cluster.Credential{must(p.Credential(namespace, name))}, nil))
	s.check(s.Cluster().CreateACLs(s.ctx, namespace, []cluster.ACL{
		{Principal: "User:" + name, Host: "*", Action: cluster.ACLDescribe, Resource: cluster.Resource{Kind: cluster.TopicResource, Name: "*"}},
	}))
}

// certificate is signed by the site's authority or, while there is none, by itself.
func (s *site) certificate(name string) *tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IsCA: s.authority.Leaf == nil, BasicConstraintsValid: true,
	}
	signer := s.authority
	if template.IsCA {
		signer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	raw := must(x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey))
	return &tls.Certificate{Certificate: [][]byte{raw}, PrivateKey: key, Leaf: must(x509.ParseCertificate(raw))}
}

func sas(key access.ConnectionString) access.Credential {
	return access.Credential{Token: key.Token(time.Now().Add(time.Hour))}
}

func plain(key access.ConnectionString) access.Credential {
	return access.Credential{User: access.ConnectionStringUser, Password: key.String()}
}

func bearer(token string) access.Credential { return access.Credential{Token: token} }
