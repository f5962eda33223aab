package console

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/harness"
)

const quickJava = "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

// snippet is what the page "Connect" shows for a client.
type snippet struct{ Client, Export, Code string }

// A runner is the file that a snippet is saved as, and the command that a user would run.
type runner struct {
	file, command string
	// plain ones also run against a development node. All run over TLS, where their code has the most to get right.
	plain bool
}

func runners(ca string) map[string]runner {
	return map[string]runner{
		"curl":         {"send.sh", "bash -e send.sh", true},
		"cli":          {"send.sh", "bash -e send.sh", false},
		"kafka-java":   {"send.sh", "bash -e send.sh", false},
		"kafka-python": {"send.py", clients + "/python-new/bin/python send.py", true},
		"kafka-node":   {"send.mjs", "ln -s " + clients + "/node/node_modules; node send.mjs", false},
		"hubs-python":  {"send.py", sdks + "/python/bin/python send.py", true},
		"hubs-node":    {"send.mjs", "ln -s " + sdks + "/node/node_modules; NODE_EXTRA_CA_CERTS=" + ca + " node send.mjs", false},
		"hubs-go":      {"send.go", `go build -C "$MODULE" -o "$PWD/send" "$PWD/send.go"; SSL_CERT_FILE=` + ca + " ./send", false},
		"hubs-java": {"Send.java", `sed -n 's|^// keytool|keytool|p' Send.java | bash -e; ` +
			quickJava + ` $(sed -n 's|^// Run it with ||p' Send.java) -cp '` + sdks + `/java/*' Send.java`, false},
	}
}

func TestSnippets(t *testing.T) {
	t.Parallel()
	module, err := os.Getwd()
	require.NoError(t, err)
	tools := t.TempDir()
	require.NoError(t, os.Symlink(binary, filepath.Join(tools, "caudal")))
	producer := fmt.Sprintf("#!/bin/sh\nexec %s -cp \"$(%s/../../../scripts/kafka-peer classpath)\" org.apache.kafka.tools.ConsoleProducer \"$@\"\n", quickJava, module)
	require.NoError(t, os.WriteFile(filepath.Join(tools, "kafka-console-producer.sh"), []byte(producer), 0o700))

	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			server := startServer(t, fmt.Sprint("--dev=", scheme == "http"))
			caudal(t, server, "", "topic", "create", "orders")
			given := map[string]any{"origin": scheme + "://" + server.Listeners[scheme], "ca": server.CAFile}
			if scheme == "https" {
				given["root"] = server.ConnectionString
			}
			var snippets []snippet
			require.NoError(t, json.Unmarshal([]byte(browse(t, "snippets.js", given)), &snippets))
			known, sent := runners(server.CAFile), 0
			require.Len(t, snippets, len(known))
			for _, s := range snippets {
				r := known[s.Client]
				if !r.plain && scheme == "http" {
					continue
				}
				cmd := exec.CommandContext(t.Context(), "bash", "-ec", s.Export+"\n"+r.command)
				cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "MODULE="+module, "PATH="+tools+":"+os.Getenv("PATH"))
				harness.EndWithParent(cmd)
				require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, r.file), []byte(s.Code), 0o600))
				out, err := cmd.CombinedOutput()
				require.NoError(t, err, "%s printed\n%s\nfor\n%s", s.Client, out, s.Code)
				sent++
				stored := caudal(t, server, "", "consume", "orders", "--from-beginning", "--exit-at-end")
				require.Equal(t, sent, strings.Count(stored, "hello"), "%s printed\n%s", s.Client, out)
			}
		})
	}
}
