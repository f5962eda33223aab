package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

// The only settings that differ from kafka-peer's. Kafka otherwise removes a
// deleted topic's files a minute later, and the benchmark would have to wait.
var promptDeletion = []string{"log.segment.delete.delay.ms=500", "log.initial.task.delay.ms=500"}

func (c *contest) startKafka() (*server, error) {
	s := new(server)
	if c.kafkaDir != "" {
		return s, c.findKafka(s, c.kafkaDir)
	}
	root, err := harness.Root()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(c.work, "kafka")
	peer := func(action string, args ...string) error {
		cmd := exec.Command(filepath.Join(root, "scripts", "kafka-peer"), append([]string{action, dir}, args...)...)
		// The script's first node listens ten above its base.
		cmd.Env = append(os.Environ(), "KAFKA_PEER_PORT="+strconv.Itoa(c.kafkaPort-10))
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s Kafka: %w\n%s%s", action, err, out, logTail(dir))
		}
		return nil
	}
	s.stop = func() error { return peer("stop") }
	c.onClose(s.stop)
	s.start = func() (began time.Time, err error) {
		if err := peer("start", append([]string{strconv.Itoa(c.nodes)}, promptDeletion...)...); err != nil {
			return began, err
		}
		return c.findKafkaProcesses(s, dir)
	}
	s.kill = func(node int) error {
		process, err := os.FindProcess(s.pids[node])
		if err != nil {
			return err
		}
		return process.Kill()
	}
	if _, err := s.start(); err != nil {
		return nil, err
	}
	return s, c.findKafka(s, dir)
}

// logTail saves the reason for a failure, since the folder is about to be removed.
func logTail(dir string) []byte {
	out, _ := os.ReadFile(filepath.Join(dir, "1", "out")) // there is none if Java never ran
	return out[max(0, len(out)-2000):]
}

// findKafkaProcesses reads the pid files, which the script writes as each JVM begins.
func (c *contest) findKafkaProcesses(s *server, dir string) (began time.Time, _ error) {
	s.pids = make([]int, c.nodes)
	for i := range slices.Backward(s.pids) {
		name := filepath.Join(dir, strconv.Itoa(i+1), "pid")
		info, err := os.Stat(name)
		if err != nil {
			return began, fmt.Errorf("find the Kafka in %s: %w", dir, err)
		}
		text, err := os.ReadFile(name)
		if err == nil {
			s.pids[i], err = strconv.Atoi(strings.TrimSpace(string(text)))
		}
		if began = info.ModTime(); err != nil {
			return began, err
		}
	}
	return began, nil
}

var kafkaListeners = regexp.MustCompile(`(?m)^listeners=PLAINTEXT://([^,]+),SASL_SSL://([^,]+)`)

// findKafka fills in the nodes that run in a kafka-peer folder.
func (c *contest) findKafka(s *server, dir string) error {
	if _, err := c.findKafkaProcesses(s, dir); err != nil {
		return err
	}
	if _, err := s.usage(); err != nil {
		return fmt.Errorf("the Kafka in %s is not running: %w", dir, err)
	}
	var addresses, tlsAddresses []string
	for i := range c.nodes {
		properties, err := os.ReadFile(filepath.Join(dir, strconv.Itoa(i+1), "server.properties"))
		if err != nil {
			return err
		}
		listeners := kafkaListeners.FindStringSubmatch(string(properties))
		if listeners == nil {
			return errors.New("the listeners in server.properties are not those of kafka-peer")
		}
		addresses, tlsAddresses = append(addresses, listeners[1]), append(tlsAddresses, listeners[2])
	}
	s.awaitDeletion = func(ctx context.Context, topic string) (err error) {
		for i := range c.nodes {
			err = errors.Join(err, awaitNoFolder(ctx, filepath.Join(dir, strconv.Itoa(i+1), "data"), topic+"-"))
		}
		return err
	}
	secure, err := trust(filepath.Join(dir, "ca.pem"))
	s.plain = []kgo.Opt{kgo.SeedBrokers(addresses...)}
	s.secure = []kgo.Opt{kgo.SeedBrokers(tlsAddresses...), login("peer", "peer"), kgo.DialTLSConfig(secure)}
	return err
}

func awaitNoFolder(ctx context.Context, dir, prefix string) error {
	return await(ctx, "Kafka has removed "+filepath.Join(dir, prefix)+"*", func() (bool, error) {
		entries, err := os.ReadDir(dir)
		return !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), prefix) }), err
	})
}
