package fault

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"caudal/test/harness"
)

// scratch holds what tests share.
var scratch string

func TestMain(m *testing.M) {
	// A campaign mostly waits for time-outs, so more can run at once than there are cores. The command line overrides this.
	err := flag.Set("test.parallel", "12")
	if err != nil {
		panic(err)
	}
	if scratch, err = os.MkdirTemp("", "caudal-fault-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

var buildOrdinary = sync.OnceValues(func() (string, error) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return harness.Build(scratch, "-race")
	}
	return harness.Build(scratch)
})

// ordinaryBinary is the one that is released, but with the race detector if the tests have it.
func ordinaryBinary(t *testing.T) string {
	binary, err := buildOrdinary()
	must(t, err)
	return binary
}

// serverArgs give so little memory that checkpoints come into every run.
func serverArgs(t *testing.T) []string {
	ports, err := harness.FreePorts(3)
	must(t, err)
	return []string{
		"--dev", "--memory=32MiB", "--kafka-port=" + ports[0], "--http-port=" + ports[1], "--amqp-port=" + ports[2],
		"--kafka-tls-port=off", "--https-port=off", "--amqp-tls-port=off",
	}
}

// A restart would hide these.
var (
	crashReport  = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE).*|.*panic serving.*`)
	damageReport = regexp.MustCompile(`.*damaged.*`)
)

// A watcher kills servers after the test, fails it if one has crashed, and shows their logs if it has failed.
type watcher struct {
	// harmed are those of the servers that have reason to report damage.
	servers, harmed []*harness.Process
}

func newWatcher(t *testing.T, servers ...*harness.Process) *watcher {
	w := &watcher{servers: slices.Clone(servers)}
	t.Cleanup(func() {
		must(t, harness.KillAll(w.servers...))
		var logs string
		for i, server := range w.servers {
			log := server.Output()
			found := crashReport.FindString(log)
			if found == "" && !slices.Contains(w.harmed, server) {
				found = damageReport.FindString(log)
			}
			if found != "" {
				t.Errorf("server %d has said: %s", i, found)
			}
			logs += fmt.Sprintf("server %d:\n%s", i, log)
		}
		if t.Failed() {
			t.Log(logs)
		}
	})
	return w
}

func (w *watcher) watch(server *harness.Process) { w.servers = append(w.servers, server) }
