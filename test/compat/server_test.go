package compat

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"caudal/test/harness"
)

const kafkaPeer = "../../scripts/kafka-peer"

// server is all that the cases may do to a server other than connect to it.
type server interface {
	Stop() error
	Kill() error
	Restart() error
	Output() string
}

var buildCaudal = sync.OnceValues(func() (string, error) { return harness.Build(scratch) })

func startCaudal() (server, error) {
	binary, err := buildCaudal()
	if err != nil {
		return nil, err
	}
	p, err := harness.Start(binary, filepath.Join(scratch, "data"), "--kafka-port=off", "--http-port=off")
	if err != nil {
		return nil, err
	}
	connection.Address, connection.Password, connection.CAFile = p.Listeners["kafka_tls"], p.ConnectionString, p.CAFile
	return p, nil
}

type kafkaServer struct {
	dir      string
	basePort int
}

func startKafka() (server, error) {
	k := kafkaServer{dir: filepath.Join(scratch, "kafka"), basePort: 29082}
	connection.Address = fmt.Sprintf("127.0.0.1:%d", k.basePort+11)
	connection.Password = "Endpoint=sb://localhost/;SharedAccessKeyName=root;SharedAccessKey=c2VjcmV0"
	connection.CAFile = filepath.Join(k.dir, "ca.pem")
	return k, k.Restart()
}

func (k kafkaServer) Restart() error {
	login := fmt.Sprintf("org.apache.kafka.common.security.plain.PlainLoginModule required user_%s=%q;", connection.User, connection.Password)
	// Like Caudal without --dev, it creates no topic on first use.
	cmd := exec.Command(kafkaPeer, "start", k.dir, "listener.name.sasl_ssl.plain.sasl.jaas.config="+login, "auto.create.topics.enable=false")
	cmd.Env = append(os.Environ(), fmt.Sprint("KAFKA_PEER_PORT=", k.basePort))
	_, err := output(cmd)
	return err
}

func (k kafkaServer) Stop() error {
	_, err := output(exec.Command(kafkaPeer, "stop", k.dir))
	return err
}

func (k kafkaServer) Kill() error {
	text, err := os.ReadFile(filepath.Join(k.dir, "1", "pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return err
	}
	broker, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	return errors.Join(broker.Kill(), k.Stop()) // Stop waits until it is gone
}

func (k kafkaServer) Output() string {
	out, err := os.ReadFile(filepath.Join(k.dir, "1", "out"))
	if err != nil {
		return err.Error()
	}
	return string(out)
}

// foreignServer was started by someone else, and is left running.
type foreignServer struct{}

var errForeign = errors.New("a server given by -address cannot be restarted: add -skip Restart")

func (foreignServer) Stop() error    { return nil }
func (foreignServer) Kill() error    { return errForeign }
func (foreignServer) Restart() error { return errForeign }
func (foreignServer) Output() string { return "" }
