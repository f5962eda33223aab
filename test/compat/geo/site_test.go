// Package geo tests pairs of namespaces with the built binary, as an operator and as clients that know only the alias.
package geo

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"caudal/test/harness"
)

const patience = 90 * time.Second

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "caudal-geo")
	if err == nil {
		binary, err = harness.Build(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	m.Run()
}

// site is a namespace in a cluster that runs without --dev.
type site struct {
	t         *testing.T
	nodes     []*harness.Process
	namespace string
}

func startSite(t *testing.T, size int, args ...string) site {
	s, args := site{t: t, namespace: "default"}, append([]string{"--advertise=127.0.0.1"}, args...)
	var err error
	if size > 1 {
		s.nodes, err = harness.StartCluster(binary, t.TempDir(), size, func(int) []string { return args })
	} else {
		s.nodes = make([]*harness.Process, 1)
		s.nodes[0], err = harness.Start(binary, filepath.Join(t.TempDir(), "data"), args...)
	}
	if err != nil {
		t.Error(err)
		return site{}
	}
	t.Cleanup(func() {
		s.check(harness.KillAll(s.nodes...))
		for i := 0; t.Failed() && i < size; i++ {
			t.Logf("%s:\n%s", s.nodes[i].DataDir, s.nodes[i].Output())
		}
	})
	return s
}

func startSites(t *testing.T, size int) (east, west site) {
	var starting sync.WaitGroup
	starting.Go(func() { east = startSite(t, size, "--allow-host=127.0.0.1") })
	west = startSite(t, size, "--allow-host=127.0.0.1")
	if starting.Wait(); t.Failed() {
		t.FailNow()
	}
	return east, west
}

func (s site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// in creates a namespace for one test.
func (s site) in(t *testing.T, namespace string) site {
	s.t = t
	s.api("POST /api/v1/namespaces", map[string]string{"name": namespace}, nil)
	s.namespace = namespace
	return s
}

func (s site) try(input, command string) (string, error) {
	cmd := exec.CommandContext(s.t.Context(), binary, append(strings.Fields(command), "--data-dir", s.nodes[0].DataDir, "--namespace-name", s.namespace)...)
	var out, complaint bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &complaint
	if err := cmd.Run(); err != nil {
		return out.String(), fmt.Errorf("caudal %s: %w: %s", command, err, &complaint)
	}
	return out.String(), nil
}

func (s site) run(command string) string {
	s.t.Helper()
	out, err := s.try("", command)
	s.check(err)
	return out
}

func (s site) produce(topic string, events ...string) {
	s.t.Helper()
	_, err := s.try(strings.Join(events, "\n"), "produce "+topic)
	s.check(err)
}

func (s site) refuses(command, why string) {
	s.t.Helper()
	if out, err := s.try("", command); err == nil || !strings.Contains(err.Error(), why) {
		s.t.Fatalf("caudal %s gave %q and %v, not a refusal with %q", command, out, err, why)
	}
}

func (s site) shows(command, want string) {
	s.t.Helper()
	s.await(func() error {
		out, err := s.try("", command)
		if err == nil && !strings.Contains(out, want) {
			err = fmt.Errorf("caudal %s shows no %q:\n%s", command, want, out)
		}
		return err
	})
}

func (s site) await(check func() error) {
	s.t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (s site) pairWith(secondary site, alias, flags string) {
	s.t.Helper()
	s.run(s.pairing(secondary, alias) + " " + flags)
}

func (s site) pairing(secondary site, alias string) string {
	return "pair create --alias " + alias + " --partner-data-dir " + secondary.nodes[0].DataDir + " --partner-namespace " + secondary.namespace
}

func trusting(sites ...site) *tls.Config {
	roots := x509.NewCertPool()
	for _, s := range sites {
		ca, err := os.ReadFile(s.nodes[0].CAFile)
		s.check(err)
		roots.AppendCertsFromPEM(ca)
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}

// request is "METHOD PATH", where NS stands for the namespace's path.
func (s site) request(user, password, request string, body any) (status int, answer string, err error) {
	method, path, _ := strings.Cut(strings.Replace(request, "NS", "/api/v1/namespaces/"+s.namespace, 1), " ")
	encoded, err := json.Marshal(body)
	if err != nil {
		return 0, "", err
	}
	r, err := http.NewRequestWithContext(s.t.Context(), method, "https://"+s.nodes[0].Listeners["https"]+path, bytes.NewReader(encoded))
	if err != nil {
		return 0, "", err
	}
	r.Header.Set("Content-Type", "application/json")
	r.SetBasicAuth(user, password)
	response, err := (&http.Transport{TLSClientConfig: trusting(s), DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (s site) operator() string {
	var info struct {
		Key string `json:"operator_connection_string"`
	}
	data, err := os.ReadFile(filepath.Join(s.nodes[0].DataDir, "node.json"))
	s.check(errors.Join(err, json.Unmarshal(data, &info)))
	return info.Key
}

// api makes a request as the operator.
func (s site) api(request string, body, into any) string {
	s.t.Helper()
	return s.as("$ConnectionString", s.operator(), request, body, into)
}

func (s site) as(user, password, request string, body, into any) string {
	s.t.Helper()
	status, answer, err := s.request(user, password, request, body)
	if s.check(err); status >= http.StatusMultipleChoices {
		s.t.Fatalf("%s: %d %s", request, status, answer)
	}
	if into != nil {
		s.check(json.Unmarshal([]byte(answer), into))
	}
	return answer
}

type key struct {
	Key   string
	Own   string `json:"connection_string"`
	Alias string `json:"alias_connection_string"`
}

func (s site) key(rule string) key {
	s.t.Helper()
	var shown struct{ Primary key }
	s.api("GET NS/rules/"+rule, nil, &shown)
	return shown.Primary
}

const root = "RootManageSharedAccessKey"

// isPrimary asks as a balancer would.
func isPrimary(ctx context.Context, secure *tls.Config, address, alias string) bool {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/primary?alias="+alias, nil)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}).RoundTrip(r)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func (s site) isPrimary(alias string) bool {
	return isPrimary(s.t.Context(), trusting(s), s.nodes[0].Listeners["https"], alias)
}

// resolver stands in for DNS with health checks: it follows the probes, a little late.
type resolver struct {
	secure *tls.Config
	mu     sync.Mutex
	target []map[string]string // the listeners of the nodes that last passed
	turn   int
}

func resolve(t *testing.T, alias string, sites ...site) *resolver {
	r := &resolver{secure: trusting(sites...)}
	var all []map[string]string
	for _, s := range sites {
		for _, node := range s.nodes {
			all = append(all, map[string]string{"https": node.Listeners["https"], "kafka": node.Listeners["kafka_tls"], "amqp": node.Listeners["amqp_tls"]})
		}
	}
	probe := func(secure *tls.Config) {
		var passed []map[string]string
		for _, node := range all {
			if isPrimary(t.Context(), secure, node["https"], alias) {
				passed = append(passed, node)
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if passed != nil {
			r.target = passed
		}
	}
	secure := r.secure.Clone()
	probe(secure)
	go func() {
		for t.Context().Err() == nil {
			time.Sleep(300 * time.Millisecond)
			probe(secure)
		}
	}()
	r.secure.ServerName = alias
	return r
}

// dial knows no name but the alias, and checks the certificate for it.
func (r *resolver) dial(ctx context.Context, listener, address string) (net.Conn, error) {
	r.mu.Lock()
	r.turn++
	target, turn := r.target, r.turn
	r.mu.Unlock()
	if !strings.Contains(address, r.secure.ServerName) || target == nil {
		return nil, fmt.Errorf("%s does not resolve", address)
	}
	return (&tls.Dialer{Config: r.secure}).DialContext(ctx, "tcp", target[turn%len(target)][listener])
}
