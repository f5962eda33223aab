package stored

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var newFolder = flag.String("write", "", "add testdata/`NAME`.zip, written by this version")

const firstLines = "first\nsecond\n"

var inputs = map[string]string{
	"files/in.txt": firstLines,
	"order.avsc":   `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"}]}`,
	"orders.txt":   "{\"id\":1}\n{\"id\":2}\n",
	"events.jsonl": `{"key":"a","value":"one","headers":{"h":"v"}}` + "\n" + `{"key":"b","value":null}` + "\n",
	"shop.yaml": `
namespaces:
  - name: shop
    capacity: 2
    identity: true
    tags: {team: retail}
    allowed_ips: [10.1.0.0/16]
    rules: [{name: app, rights: [Send, Listen]}]
    hubs:
      - {name: lines, partitions: 1, retention: unlimited, settings: {capture.enabled: true, capture.interval.seconds: 1}}
      - {name: orders, partitions: 1, retention: unlimited, consumer_groups: [audit], rules: [{name: till, rights: [Send]}]}
    roles: [{assignee: alice, role: Data Owner}]
`,
}

// questions are asked of the folder by the version that writes it, and by all later ones.
var questions = []string{
	"namespace show --name shop",
	"namespace network-rule-set show --name shop",
	"namespace authorization-rule keys list --name app",
	"role assignment list --all",
	"eventhub list",
	"eventhub publisher list --eventhub-name orders",
	"consumer-group list orders",
	"rule list --topic orders",
	"schema show orders-value",
	"schema group list",
	"consume orders --from-beginning --exit-at-end",
	"consume lines --from-beginning --exit-at-end",
	"consume stock --from-beginning --exit-at-end",
	"group describe billing",
	"connector describe in",
	"connector offsets in",
	"connector offsets out",
	"mirror list",
}

// passing are the fields that depend on when and where they are asked for.
var passing = []string{"serviceBusEndpoint", "worker_id", "primaryConnectionString", "secondaryConnectionString"}

func lasting(value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if lasting(field); slices.Contains(passing, name) {
				delete(value, name)
			}
		}
	case []any:
		for _, item := range value {
			lasting(item)
		}
	}
}

func write(t *testing.T, binary, name string) {
	name, err := filepath.Abs(filepath.Join("testdata", name+".zip"))
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("files", 0o700))
	for file, text := range inputs {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	}
	s := start(t, binary)
	s.run(`
		apply -f shop.yaml
		schema register orders-value order.avsc
		produce orders --schema orders-value --file orders.txt
		consume orders --group billing --from-beginning -n 1
		connector create in --set connector.class=FileStreamSource --set file=files/in.txt --set topic=lines
		topic create stock --partitions 1 --retention unlimited --namespace-name default
		produce stock --format jsonl --file events.jsonl --namespace-name default`)
	s.await("connector offsets in", `"position":13`)
	s.run("connector stop in")
	s.await("capture status lines", `"next_offset":3`)
	// What came before is now in the checkpoint, and what follows only in the journal.
	require.NoError(t, s.Restart())
	s.run(`
		connector create out --set connector.class=FileStreamSink --set file=files/out.txt --set topics=lines
		mirror create --name old --topics stock --source ` + s.Listeners["kafka"])
	s.await("mirror describe old", `"caught_up":true`)
	s.await("connector offsets out", "kafka_offset")
	s.run(`
		mirror promote old
		connector stop out
		schema group create notes --type json
		eventhub publisher revoke --eventhub-name orders --name till-7`)

	answers := map[string][]any{}
	for _, line := range questions {
		answers[line] = s.ask(t, line)
		lasting(answers[line])
	}
	text, err := json.MarshalIndent(answers, "", " ")
	require.NoError(t, errors.Join(err, s.Kill(), os.WriteFile(answersFile, text, 0o600), os.Remove("data/node.json"), os.RemoveAll("data/tls")))
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(".")), archive.Close(), file.Close()))
}
