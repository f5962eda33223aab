package main

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"caudal/test/harness"
)

func (c *contest) startCaudal(dir string) error {
	binary, err := harness.Build(dir)
	if err != nil {
		return err
	}
	s := &server{name: caudalName}
	// --dev admits plain clients without a login, as Kafka does. Durability is the same.
	args := append([]string{"--dev"}, c.serveArgs...)
	if c.profileDir != "" {
		if err := os.MkdirAll(c.profileDir, 0o755); err != nil {
			return err
		}
		port, err := freePort()
		if err != nil {
			return err
		}
		args = append(args, "--debug-port="+port)
		s.profileURL = "http://127.0.0.1:" + port + "/debug/pprof/profile"
	}
	process, err := harness.Start(binary, filepath.Join(dir, "caudal-data"), args...)
	if err != nil {
		return err
	}
	s.address, s.tlsAddress, s.pid = process.Listeners["kafka"], process.Listeners["kafka_tls"], process.PID
	s.stop = process.Stop
	s.start = func() (time.Time, error) {
		began := time.Now()
		err := process.Restart()
		s.pid = process.PID
		return began, err
	}
	c.servers = append(c.servers, s)
	s.login, err = saslOverTLS(process.CAFile, "$ConnectionString", process.ConnectionString)
	return err
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}
