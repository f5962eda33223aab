package cli

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"caudal/internal/node"
)

func serveFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	new(serveSettings).addFlags(flags)
	return flags
}

func FuzzConfigurationFile(f *testing.F) {
	f.Add([]byte("\ufeffmemory: 64MiB\r\npeers: [a, b:1]\r\ncapture-destination: {lake: /mnt}\r\n"))
	f.Add([]byte(`{"UserConfig":{"NamespaceConfig":[{"Type":"EventHub","Entities":[{"Name":"a","PartitionCount":"2","ConsumerGroups":[{"Name":"g"}]}]}]}, /* */}`))
	path := filepath.Join(f.TempDir(), "caudal.yaml")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		var hubs []node.Hub
		err := applyFile(serveFlags(), path, &hubs)
		for _, hub := range hubs {
			if err == nil && (hub.Name == "" || hub.Partitions < 1) {
				t.Errorf("it declares %+v", hub)
			}
		}
	})
}

func FuzzValues(f *testing.F) {
	for _, text := range []string{"1d12h", "1.5GB", "kafka=[::1]:9092", "10.0.0.0/8", "2026-03-01 12:00", "{a:b,c:[d]}", "/subscriptions/s/resourceGroups/g", "orders:3"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		serveFlags().VisitAll(func(flag *pflag.Flag) { _ = flag.Value.Set(text) })
		_, _ = parseTime(text)
		_, _, _ = parseAdvertised(text)
		_, _ = parseSeeds("peers", []string{text})
		_, _, _ = parseResourceID(text)
		_, _, _ = splitVersion(text)
		_ = parseShorthand(text, new(any))
		if size, err := parseSize(text); err == nil && size < 0 {
			t.Errorf("the size is %d", size)
		}
		if port, err := parsePort(text); err == nil && port > 65535 {
			t.Errorf("the port is %d", port)
		}
	})
}

func FuzzSetUpFile(f *testing.F) {
	f.Add([]byte("namespaces:\n  - name: shop\n    eventhubs: &a\n      - name: orders\n---\nnamespaces: [{name: other}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if namespaces, err := readSetUp(bytes.NewReader(data)); err == nil && len(namespaces) == 0 {
			t.Error("it declares nothing, and is taken")
		}
	})
}

func FuzzConnectorFile(f *testing.F) {
	f.Add([]byte("\ufeffname=lines\r\nconnector.class : FileStreamSource\r\ntopic a\\\r\n  b\\u0041"))
	f.Add([]byte(`{"name":"lines","config":{"tasks.max":1,"topics":["a","b"]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		plain, err := readConnectorFile("-", bytes.NewReader(data))
		if err != nil || !utf8.Valid(data) || bytes.HasPrefix(data, []byte("\ufeff")) {
			return
		}
		if marked, err := readConnectorFile("-", bytes.NewReader(append([]byte("\ufeff"), data...))); err != nil || !maps.Equal(marked.Config, plain.Config) {
			t.Errorf("with a byte order mark, %v becomes %v: %v", plain, marked, err)
		}
	})
}
