package compat

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"caudal/test/harness"
)

const aclsTool = "tools.AclCommand"

func needsCaudal(t *testing.T) {
	if *useKafka {
		t.Skip("Apache Kafka is started as one node, without SCRAM or an authorizer")
	}
}

// asUser gives tools that log in with SCRAM.
func (k tools) asUser(mechanism, user, password string) tools {
	root, err := os.ReadFile(k.config)
	require.NoError(k.t, err)
	k.config = writeFile(k.t, fmt.Sprintf(`%ssasl.mechanism=%s
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;
`, root, mechanism, user, password))
	return k
}

func TestToolsForUsersACLsAndQuotas(t *testing.T) {
	needsCaudal(t)
	t.Parallel()
	k, o, user, group := newTools(t), observe(t), uniqueName(t), uniqueName(t)
	topic := o.newTopic(1)
	k.run(configsTool, "--alter", "--user", user, "--add-config", "SCRAM-SHA-256=[iterations=8192,password=short],SCRAM-SHA-512=[password=long]")
	k.run(configsTool, "--alter", "--user", user, "--add-config", "producer_byte_rate=1000000,consumer_byte_rate=2000")
	described := k.run(configsTool, "--describe", "--user", user)
	require.Contains(t, described, "consumer_byte_rate=2000.0")
	require.Contains(t, described, "SCRAM-SHA-256=iterations=8192, SCRAM-SHA-512=iterations=4096")

	grant := []string{"--allow-principal", "User:" + user, "--allow-host", "127.0.0.1", "--producer", "--consumer", "--topic", topic, "--group", group}
	k.run(aclsTool, append(grant, "--add", "--resource-pattern-type", "prefixed")...)
	listed := k.run(aclsTool, "--list", "--topic", topic+"-eu", "--resource-pattern-type", "match")
	require.Contains(t, listed, "name="+topic+", patternType=PREFIXED")
	require.Contains(t, listed, "(principal=User:"+user+", host=127.0.0.1, operation=WRITE, permissionType=ALLOW)")

	short := k.asUser("SCRAM-SHA-256", user, "short")
	short.produce(topic, orders(0, 100))
	k.asUser("SCRAM-SHA-512", user, "long").requireConsumed(topic, group, orders(0, 100))

	k.run(aclsTool, append(grant, "--remove", "--force", "--resource-pattern-type", "prefixed")...)
	_, err := short.try("", topicsTool, "--create", "--topic", topic+"-eu")
	require.ErrorContains(t, err, "TopicAuthorizationException")
	k.run(configsTool, "--alter", "--user", user, "--delete-config", "SCRAM-SHA-256")
	_, err = short.try("", topicsTool, "--list")
	require.ErrorContains(t, err, "no user has this name and password")
}

func TestLibrdkafkaLogsInWithScramAndIsThrottled(t *testing.T) {
	needsCaudal(t)
	t.Parallel()
	o, user := observe(t), uniqueName(t)
	topic := o.newTopic(1)
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		_, err := o.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: "secret"}})
		require.NoError(t, err)
	}
	_, err := o.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:"+user).Topics(topic).Operations(kadm.OpWrite).ResourcePatternType(kadm.ACLPatternLiteral))
	require.NoError(t, err)
	_, err = o.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &user}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 140_000}},
	}})
	require.NoError(t, err)

	for _, c := range clients {
		if !strings.HasPrefix(c.name, "librdkafka") {
			continue
		}
		send := func(mechanism, password string) string {
			ctx, cancel := context.WithTimeout(t.Context(), *patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, c.command[0], "-B", filepath.Join("python", "librdkafka_scram.py"),
				connection.Address, connection.CAFile, mechanism, user, password, topic)
			harness.EndWithParent(cmd)
			out, err := output(cmd)
			require.NoError(t, err, c.name)
			return out
		}
		require.Equal(t, "throttled", send("SCRAM-SHA-256", "secret"), c.name)
		require.Equal(t, "throttled", send("SCRAM-SHA-512", "secret"), c.name)
		require.Contains(t, send("SCRAM-SHA-256", "wrong"), "no user has this name and password", c.name)
	}
}
