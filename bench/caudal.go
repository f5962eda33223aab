package main

import (
	"errors"
	"os"
	"time"

	"caudal/test/harness"
)

// startCaudal returns the server even with an error, if there is something to stop.
func (c *contest) startCaudal(dir string, count int) (*server, error) {
	s := &server{name: caudalName}
	debugPorts, err := harness.FreePorts(1)
	if err != nil {
		return nil, err
	}
	args := func(node int) []string {
		// --dev admits plain clients without a login, as Kafka does. Durability is the same.
		args := append([]string{"--dev"}, c.serveArgs...)
		if c.profileDir != "" && node == 0 {
			args = append(args, "--debug-port="+debugPorts[0])
		}
		return args
	}
	if c.profileDir != "" {
		if err := os.MkdirAll(c.profileDir, 0o755); err != nil {
			return nil, err
		}
		s.profileURL = "http://127.0.0.1:" + debugPorts[0] + "/debug/pprof/profile"
	}
	nodes := make([]*harness.Process, 1)
	if count == 1 {
		nodes[0], err = harness.Start(c.binary, dir, args(0)...)
	} else {
		nodes, err = harness.StartCluster(c.binary, dir, count, args)
	}
	if err != nil {
		return nil, err
	}

	running := make([]bool, count)
	for i, node := range nodes {
		running[i], s.pids = true, append(s.pids, node.PID)
		s.addresses, s.tlsAddresses = append(s.addresses, node.Listeners["kafka"]), append(s.tlsAddresses, node.Listeners["kafka_tls"])
	}
	s.kill = func(node int) error {
		running[node] = false
		return nodes[node].Kill()
	}
	s.stop = func() (err error) {
		for i, node := range nodes {
			if running[i] {
				running[i], err = false, errors.Join(err, node.Stop())
			}
		}
		return err
	}
	s.start = func() (time.Time, error) {
		began := time.Now()
		for i, node := range nodes {
			if !running[i] {
				if err := node.Restart(); err != nil {
					return began, err
				}
				running[i], s.pids[i] = true, node.PID
			}
		}
		return began, nil
	}
	s.dialAMQP = amqpDialer(nodes[0])
	s.login, err = saslOverTLS(nodes[0].CAFile, "$ConnectionString", nodes[0].ConnectionString)
	return s, err
}
