package compat

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// feature is something that not every client library can do.
type feature int

const (
	idempotence feature = 1 << iota
	cooperative
	staticMembers
	serverSideAssignment
	topicAdmin
	configAdmin
	groupAdmin
	followsRecreatedTopic
	exactReads // kafka-go reads an empty key or value as null, and ignores append time

	admin = topicAdmin | configAdmin | groupAdmin
)

type client struct {
	name     string
	command  []string
	env      []string
	classes  *classArchive // of a JVM
	codecs   []string
	features feature
	refusal  string // what it says of a wrong password
}

func (c client) has(f feature) bool { return c.features&f == f }

var (
	clients   []client
	allCodecs = []string{"gzip", "snappy", "lz4", "zstd"}
	// Short-lived JVMs start much sooner with these.
	quickJVM = "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
)

// buildClients installs the libraries, compiles the programs and fills in clients.
func buildClients() error {
	installed, err := output(exec.Command("./install"))
	if err != nil {
		return err
	}
	here, err := filepath.Abs(".")
	if err != nil {
		return err
	}
	goClients := filepath.Join(scratch, "go-clients")
	classPath := func(v string) string { return scratch + "/java-" + v + ".jar:" + installed + "/java-" + v + "/*" }
	builds := []*exec.Cmd{exec.Command("go", "build", "-o", goClients, "./go")}
	for _, v := range []string{"v1", "v4"} {
		builds = append(builds, exec.Command("javac", "-cp", classPath(v), "-d", scratch+"/java-"+v,
			"java/Client.java", "java/Protocol.java", "java/"+v+"/Version.java"),
			exec.Command("jar", "-c", "-f", scratch+"/java-"+v+".jar", "-C", scratch+"/java-"+v, "."))
	}
	for _, build := range builds {
		if _, err := output(build); err != nil {
			return err
		}
	}

	java := func(v string) []string {
		return []string{"java", "-cp", classPath(v), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "Client"}
	}
	python := func(age, program string) []string {
		return []string{installed + "/python-" + age + "/bin/python", "-B", here + "/python/" + program}
	}
	const modern = idempotence | cooperative | staticMembers | admin | exactReads
	clients = []client{
		{name: "java-4", command: java("v4"), classes: new(classArchive), codecs: allCodecs,
			features: modern | followsRecreatedTopic | serverSideAssignment, refusal: "SaslAuthenticationException"},
		{name: "java-1", command: java("v1"), classes: new(classArchive), codecs: allCodecs[:3],
			features: idempotence | topicAdmin | exactReads | followsRecreatedTopic, refusal: "SaslAuthenticationException"},
		{name: "librdkafka", command: python("new", "librdkafka_client.py"), codecs: allCodecs,
			features: modern | followsRecreatedTopic | serverSideAssignment, refusal: "SASL authentication error"},
		{name: "librdkafka-2.6", command: python("old", "librdkafka_client.py"), codecs: allCodecs,
			features: modern | followsRecreatedTopic, refusal: "SASL authentication error"},
		{name: "kafka-python", command: python("new", "kafka_python_client.py"), codecs: allCodecs,
			features: modern | followsRecreatedTopic, refusal: "SaslAuthenticationFailed"},
		{name: "kafka-python-2.0", command: python("old", "kafka_python_client.py"), codecs: allCodecs,
			features: exactReads, refusal: "NoBrokersAvailable"},
		{name: "kafkajs", command: []string{"node", here + "/node/client.js"}, env: []string{"NODE_PATH=" + installed + "/node/node_modules"},
			codecs: allCodecs[:1], features: idempotence | admin | exactReads | followsRecreatedTopic, refusal: "KafkaJSSASLAuthenticationError"},
		{name: "franz-go", command: []string{goClients, "franz-go"}, codecs: allCodecs,
			features: modern, refusal: "SASL_AUTHENTICATION_FAILED"},
		{name: "sarama", command: []string{goClients, "sarama"}, codecs: allCodecs,
			features: modern | followsRecreatedTopic, refusal: "SASL Authentication failed"},
		{name: "kafka-go", command: []string{goClients, "kafka-go"}, codecs: allCodecs,
			features: admin, refusal: "SASL Authentication Failed"},
	}
	return nil
}

// clientsWith lists the clients that have all of these features.
func clientsWith(f feature) []client {
	return slices.DeleteFunc(slices.Clone(clients), func(c client) bool { return !c.has(f) })
}

// forEach runs a subtest for each client. They run at once, whatever -parallel says, since they mostly wait.
func forEach(t *testing.T, clients []client, body func(*testing.T, client)) {
	var running sync.WaitGroup
	for _, c := range clients {
		running.Go(func() { t.Run(c.name, func(t *testing.T) { body(t, c) }) })
	}
	running.Wait()
}

// acrossRestart is forEach with one restart of the server, which happens when every subtest has asked for it or ended.
// The function that asks returns a channel that is closed when the server is back.
func acrossRestart(t *testing.T, stop func() error, body func(t *testing.T, c client, restart func() <-chan struct{})) {
	var ready, running sync.WaitGroup
	back := make(chan struct{})
	for _, c := range clients {
		ready.Add(1)
		arrive := sync.OnceFunc(ready.Done)
		running.Go(func() {
			defer arrive()
			t.Run(c.name, func(t *testing.T) {
				body(t, c, func() <-chan struct{} { arrive(); return back })
			})
		})
	}
	ready.Wait()
	if err := errors.Join(stop(), lifecycle.Restart()); err != nil {
		t.Error(err)
	}
	close(back)
	running.Wait()
}
