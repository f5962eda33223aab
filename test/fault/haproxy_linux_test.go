//go:build haproxy && !race

package fault

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"caudal/test/harness"
)

const haproxyConfig = `
global
  maxconn 200
defaults
  mode tcp
  option redispatch 1
  timeout connect 5s
  timeout check 500ms
  timeout client 10m
  timeout server 10m
listen kafka
  bind %s
  balance roundrobin
  option httpchk GET /ready
  default-server check inter 200ms fall 10 rise 1 %s
`

// startBehindHAProxy returns a cluster, and the one address that its clients know.
func startBehindHAProxy(t *testing.T, serverOptions string) (*site, []string) {
	program, err := exec.LookPath("haproxy")
	must(t, err)
	ports, err := harness.FreePorts(1)
	must(t, err)
	address := harness.Loopback(ports[0])
	s := startSite(t, ordinaryBinary(t), "--single-endpoint="+address)

	config, file := fmt.Sprintf(haproxyConfig, address, serverOptions), filepath.Join(t.TempDir(), "haproxy.cfg")
	for i, node := range s.nodes {
		_, probe, err := net.SplitHostPort(node.Listeners["http"])
		must(t, err)
		config += fmt.Sprintf("  server server-%d %s port %s\n", i, node.Listeners["kafka"], probe)
	}
	must(t, os.WriteFile(file, []byte(config), 0o600))
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, "-db", "-f", file)
	cmd.Stdout, cmd.Stderr = &output, &output
	harness.EndWithParent(cmd)
	must(t, cmd.Start())
	t.Cleanup(func() {
		if err := cmd.Wait(); t.Failed() {
			t.Logf("HAProxy (%v):\n%s", err, &output)
		}
	})
	ctx, client := patient(t), connect(t, address)
	must(t, await(ctx, statusPoll, func() error { return client.Ping(ctx) }))
	return s, []string{address}
}

func TestOneAddressBehindHAProxy(t *testing.T) {
	t.Parallel()
	// A node that is cut off could only answer its sessions with retriable errors.
	s, address := startBehindHAProxy(t, "on-marked-down shutdown-sessions")
	s.traffic = startTraffic(t, workload{addresses: address, transactional: true})
	faults := []fault{kill.lasting(), pause.lasting(), isolate.lasting(), cutOneWay.brief(), lostReplies}
	if *campaignLength > 0 {
		faults = append(faults, kill.brief(), pause.brief(), mute.lasting(), deafen.brief(), cutLink.brief(), cutAllWays.brief(), killAll, wipe)
	}
	must(t, s.suffer(faults...))
	must(t, s.verify())
}

func TestRollingRestartBehindHAProxyFailsNoRequest(t *testing.T) {
	t.Parallel()
	// Ending a stopping node's sessions would lose the replies that it still owes.
	s, address := startBehindHAProxy(t, "")
	s.restartUnnoticed(address)
}
