package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"caudal/internal/node"
)

// settingsCase is one way to configure serve. Arguments and variables are split at spaces.
type settingsCase struct{ args, environ, file string }

func (c settingsCase) resolve(t *testing.T) (config node.Config, log *bytes.Buffer, err error) {
	s := &serveSettings{globals: new(globals)}
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	s.globals.addFlags(flags)
	s.addFlags(flags)
	args := strings.Fields(c.args)
	if c.file != "" {
		path := filepath.Join(t.TempDir(), "caudal.yaml")
		if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--config", path)
	}
	if err := flags.Parse(args); err != nil {
		return config, nil, err
	}
	log = new(bytes.Buffer)
	config, err = s.resolve(flags, strings.Fields(c.environ), log)
	return config, log, err
}

func (c settingsCase) expect(t *testing.T, want string) {
	t.Helper()
	config, _, err := c.resolve(t)
	got := fmt.Sprintf("%s dev=%v %s %dMiB %q", config.DataDir, config.Dev, config.Bind, config.Memory>>20, config.Advertise)
	for _, l := range config.Listeners {
		got += fmt.Sprintf(" %s:%d", l.Name, l.Port)
		if l.AdvertisedHost != "" {
			got += "@" + l.Advertised()
		}
	}
	if err != nil || got != want {
		t.Errorf("%q\n got %s (error %v)\nwant %s", c, got, err, want)
	}
}

func TestPlainPortsOpenOnlyWithDevOrWhenSet(t *testing.T) {
	settingsCase{}.expect(t, `caudal-data dev=false 127.0.0.1 256MiB "" kafka_tls:9093 https:8443 amqp_tls:5671`)
	settingsCase{args: "--dev"}.expect(t, `caudal-data dev=true 127.0.0.1 256MiB "" kafka:9092 kafka_tls:9093 http:8080 https:8443 amqp:5672 amqp_tls:5671`)
	settingsCase{args: "--kafka-port 1 --kafka-port 9092", file: "http-port: 0"}.
		expect(t, `caudal-data dev=false 127.0.0.1 256MiB "" kafka:9092 kafka_tls:9093 http:0 https:8443 amqp_tls:5671`)
}

func TestEverySpellingGivesTheSameSettings(t *testing.T) {
	const yaml = "data-dir: d\ndev: true\nbind: '::1'\nmemory: 1GiB\nhttp-port: off\nkafka-listener: {inside: 29092}\nadvertise:\n- a.example\n- kafka-tls=[::1]:1\n"
	for _, c := range []settingsCase{
		{args: "--data-dir d --dev --bind ::1 --memory 1GiB --http-port off --kafka-listener inside=29092 --advertise a.example --advertise kafka_tls=[::1]:1"},
		{environ: "CAUDAL_DATA_DIR=d CAUDAL_DEV=1 CAUDAL_BIND=::1 CAUDAL_MEMORY=1024mib CAUDAL_HTTP_PORT=OFF CAUDAL_KAFKA_PORT= " +
			"CAUDAL_KAFKA_LISTENER=INSIDE=29092 CAUDAL_ADVERTISE=A.example,kafka_tls=[::1]:1"},
		{file: yaml},
		{file: "\uFEFF" + strings.ReplaceAll(yaml, "\n", "\r\n\r\n")},
		{file: strings.Replace(strings.ToUpper(yaml), "DATA-DIR: D", "DATA_DIR: d", 1)},
		{file: "\uFEFF{\r\n\t\"dataDir\": \"d\", \"Dev\": true, \"bind\": \"::1\", \"memory\": 1073741824,\r\n\t\"httpPort\": \"off\"," +
			`"kafkaListener":["inside=29092"],"advertise":["a.example","kafka_tls=[::1]:1"]}`},
		// Flags rank above variables, and variables above the file.
		{args: "--data-dir d", environ: "CAUDAL_DATA_DIR=e CAUDAL_MEMORY=1GiB", file: strings.NewReplacer("dir: d", "dir: f", "1GiB", "2GiB").Replace(yaml)},
		// These belong to other commands, to tests and to Kubernetes.
		{file: yaml, environ: "HOME=/ CAUDAL_CONNECTION_STRING=x CAUDAL_CA_FILE=x CAUDAL_TEST_SEED=1 CAUDAL_SERVICE_HOST=10.0.0.1 " +
			"CAUDAL_SERVICE_PORT_KAFKA=9093 CAUDAL_PORT=tcp://10.0.0.1:9093 CAUDAL_PORT_9093_TCP_ADDR=10.0.0.1 CAUDAL_KAFKA_PORT=tcp://10.0.0.2:9092"},
	} {
		c.expect(t, `d dev=true ::1 1024MiB "a.example" kafka:9092 kafka_tls:9093@[::1]:1 https:8443 amqp:5672 amqp_tls:5671 inside:29092`)
	}
}

func TestTheInitialRebalanceDelayIsZeroUnlessSet(t *testing.T) {
	for c, want := range map[settingsCase]time.Duration{
		{}:                                     0,
		{args: "--initial-rebalance-delay 3s"}: 3 * time.Second,
		{environ: "CAUDAL_INITIAL_REBALANCE_DELAY=1m"}: time.Minute,
		{file: "initial-rebalance-delay: 500ms"}:       500 * time.Millisecond,
		{file: "initial-rebalance-delay: 0"}:           0,
	} {
		if config, _, err := c.resolve(t); err != nil || config.InitialRebalanceDelay != want {
			t.Errorf("%q: got %v (error %v); want %v", c, config.InitialRebalanceDelay, err, want)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for c, want := range map[settingsCase]string{
		{environ: "CAUDAL_PORT=9092"}:                                           "unknown setting CAUDAL_PORT",
		{environ: "CAUDAL_KAFKA_PORT=65536"}:                                    `bad value "65536" for CAUDAL_KAFKA_PORT`,
		{environ: "CAUDAL_CONFIG=missing.yaml"}:                                 "missing.yaml",
		{file: "kafka-prot: 1"}:                                                 `unknown setting "kafka-prot"`,
		{file: "kafka: {port: 1}"}:                                              `unknown setting "kafka"`,
		{file: "dev: true\r\n\r\nmemory: 1"}:                                    "caudal.yaml:3",
		{file: "dev: true\n---\nmemory: 1GiB"}:                                  "line 3 begins a second document",
		{file: "dev=true"}:                                                      "line 1: want settings",
		{file: "\xff\xfe{\x00/\x00/\x00\n\x00\"\x00x\x00\"\x00:\x001\x00}\x00"}: `unknown setting "x"`,
		{file: "config: other.yaml"}:                                            `unknown setting "config"`,
		{file: "dev: true\nDEV: false"}:                                         `both "DEV" and "dev"`,
		{file: "dev: true\ndev: false"}:                                         "line 2",
		{file: "bind:"}:                                                         "bad value for bind",
		{file: "data-dir: 1.10"}:                                                "put it in quotes",
		{file: "http-port: [1, 2]"}:                                             "takes a single value",
		{file: "memory: 1,5GB"}:                                                 `bad value "1,5GB" for memory`,
		{file: "peers: [a, 'b:x']"}:                                             `bad value "b:x" for peers`,
		{args: "--memory 256"}:                                                  "at least 32MiB",
		{args: "--memory 0"}:                                                    "at least 32MiB",
		{args: "--default-partitions 0"}:                                        "--default-partitions",
		{args: "--default-partitions 10001"}:                                    "--default-partitions",
		{args: "--initial-rebalance-delay 61s"}:                                 "at most 1m",
		{args: "--initial-rebalance-delay 3000"}:                                "with its unit",
		{args: "--bind example.com"}:                                            "want an IP address",
		{args: "--single-endpoint a:0"}:                                         "want HOST or HOST:PORT",
		{args: "--kafka-tls-port off --amqp-tls-port off --https-port off"}:     "every port is off",
		{args: "--advertise a.example:9093"}:                                    "a port goes with a listener",
		{args: "--advertise 0.0.0.0"}:                                           "clients cannot connect to 0.0.0.0",
		{args: "--advertise a --advertise b"}:                                   "advertised already",
		{args: "--advertise kafak=a:1"}:                                         "no listener is named kafak",
		{args: "--advertise https=a:0"}:                                         "port from 1 to 65535",
		{args: "--kafka-listener 29092"}:                                        "want NAME=PORT",
		{args: "--kafka-listener a=1 --kafka-tls-listener a=2"}:                 "another listener is named a",
	} {
		if _, _, err := c.resolve(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v; want %s", c, err, want)
		}
	}
}

func TestExposureIsWarnedOf(t *testing.T) {
	for args, want := range map[string]string{
		"--dev --bind 0.0.0.0":          "--dev ON A NETWORK ADDRESS",
		"--bind 0.0.0.0 --kafka-port 1": "unencrypted",
		"--dev --amqp-port off":         "",
		"--bind 0.0.0.0":                "",
	} {
		_, log, err := settingsCase{args: args}.resolve(t)
		if err != nil || !strings.Contains(log.String(), want) || want == "" && log.Len() > 0 {
			t.Errorf("%s: logged %q, error %v; want %q", args, log, err, want)
		}
	}
}
