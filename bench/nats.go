package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"caudal/test/harness"
)

const natsModule, natsVersion = "github.com/nats-io/nats-server/v2", "v2.14.10"

const natsConfig = `listen: %q
authorization { token: %q }
allow_non_tls: true
tls { cert_file: %[3]q, key_file: %[3]q }
jetstream { store_dir: %q, sync_interval: always }
`

type natsServer struct {
	address, token string
	tls            *tls.Config
}

// installNATS builds the server from its makers' module, once.
func installNATS(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(cache, "nats-peer", natsVersion, "nats-server")
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	log.Print("building NATS")
	install := exec.CommandContext(ctx, "go", "install", natsModule+"@"+natsVersion)
	install.Env = append(os.Environ(), "GOBIN="+filepath.Dir(binary))
	_, err = harness.Output(install)
	return binary, err
}

func (c *contest) startNATS(ctx context.Context) (*server, error) {
	binary, installErr := installNATS(ctx)
	ports, portsErr := harness.FreePorts(1)
	id, err := newIdentity()
	if err := errors.Join(installErr, portsErr, err); err != nil {
		return nil, err
	}
	n := &natsServer{harness.Loopback(ports[0]), rand.Text(), id.config}
	keys, config, logFile := filepath.Join(c.work, "nats.pem"), filepath.Join(c.work, "nats.conf"), filepath.Join(c.work, "nats.log")
	text := fmt.Appendf(nil, natsConfig, n.address, n.token, keys, filepath.Join(c.work, "nats"))
	if err := errors.Join(os.WriteFile(keys, id.pem, 0o600), os.WriteFile(config, text, 0o600)); err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, "--config", config, "--log", logFile)
	cmd.Stderr = os.Stderr
	harness.EndWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c.onClose(func() error {
		err := cmd.Process.Kill()
		_ = cmd.Wait() // it says only that it was killed
		return err
	})
	return &server{pids: []int{cmd.Process.Pid}, nats: n}, await(ctx, "NATS serves", func() (bool, error) {
		conn, err := n.connect(false)
		if err == nil {
			conn.Close()
			return true, nil
		}
		// A process that has ended has no memory.
		if _, ended := readUsage(cmd.Process.Pid); ended != nil {
			logged, _ := os.ReadFile(logFile) // there is none if it refused its settings
			return false, fmt.Errorf("%w\n%s", err, logged)
		}
		return false, nil
	})
}

func (n *natsServer) connect(useTLS bool) (*nats.Conn, error) {
	options := []nats.Option{nats.Token(n.token), nats.NoReconnect()}
	if useTLS {
		options = append(options, nats.Secure(n.tls))
	}
	return nats.Connect(n.address, options...)
}
