package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/compat/protocol"
	"caudal/test/harness"
)

// smallJVM overrides a command line's own flags. It saves most of what a JVM burns in its first minute.
const smallJVM = "_JAVA_OPTIONS=-XX:TieredStopAtLevel=1 -XX:-UseG1GC -XX:+UseSerialGC -Xms256m -Xmx512m"

// A site is a cluster that one test has to itself.
type site struct {
	name      string
	login     protocol.Connection
	addresses []string // of all nodes
}

// startCaudalSite starts three nodes without --dev.
func startCaudalSite(t *testing.T) (site, []*harness.Process) {
	if _, built := lifecycle.(*harness.Process); !built {
		t.Skip("it starts its own servers, so -kafka and -address do not apply")
	}
	binary, err := buildCaudal()
	require.NoError(t, err)
	nodes, err := harness.StartCluster(binary, t.TempDir(), 3, func(int) []string { return nil })
	require.NoError(t, err)
	s := site{name: "caudal"}
	for i, node := range nodes {
		s.addresses = append(s.addresses, node.Listeners["kafka_tls"])
		t.Cleanup(func() {
			require.NoError(t, node.Kill())
			if t.Failed() {
				t.Logf("node %d said:\n%s", i, harness.Tail(node.Output()))
			}
		})
	}
	s.login = protocol.Connection{
		Address: s.addresses[0], ClientID: "driver", User: "$ConnectionString", Password: nodes[0].ConnectionString, CAFile: nodes[0].CAFile,
	}
	return s, nodes
}

// startKafkaSite starts one node of Apache Kafka.
func startKafkaSite(t *testing.T) site {
	ports, err := harness.FreePorts(3)
	require.NoError(t, err)
	dir, plain, secure, controller := t.TempDir(), "127.0.0.1:"+ports[0], "127.0.0.1:"+ports[1], "127.0.0.1:"+ports[2]
	start := exec.Command(kafkaPeer, "start", dir,
		fmt.Sprintf("listeners=PLAINTEXT://%s,SASL_SSL://%s,CONTROLLER://%s", plain, secure, controller),
		"controller.quorum.voters=1@"+controller,
		"auto.create.topics.enable=false",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:peer;User:ANONYMOUS",
		// These only make it answer sooner.
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "controller.quorum.append.linger.ms=0",
		"group.coordinator.append.linger.ms=0", "group.consumer.assignment.interval.ms=0", "group.consumer.assignor.offload.enable=false",
		"log.cleaner.enable=false")
	start.Env = append(os.Environ(), smallJVM)
	_, err = harness.Output(start)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, kafkaServer{dir: dir}.Kill()) })
	login := protocol.Connection{Address: secure, ClientID: "driver", User: "peer", Password: "peer", CAFile: filepath.Join(dir, "ca.pem")}
	return site{"kafka", login, []string{secure}}
}

// properties are a Java client's settings for the site, once under each prefix.
func (s site) properties(prefixes ...string) string {
	var text strings.Builder
	for _, prefix := range prefixes {
		fmt.Fprintf(&text, `%[1]sbootstrap.servers=%[2]s
%[1]ssecurity.protocol=SASL_SSL
%[1]ssasl.mechanism=PLAIN
%[1]ssasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username=%[3]q password=%[4]q;
%[1]sssl.truststore.type=PEM
%[1]sssl.truststore.location=%[5]s
`, prefix, strings.Join(s.addresses, ","), s.login.User, s.login.Password, s.login.CAFile)
	}
	return text.String()
}

func (s site) connect(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := s.login.Franz(options...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// admin is good for an observer's admin calls. Its reads and writes would go to the shared server.
func (s site) admin(t *testing.T) observer { return observer{kadm.NewClient(s.connect(t)), t} }
