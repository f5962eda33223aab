package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	patience = time.Minute
	// Short, because benchmarks time Start.
	readyPoll = time.Millisecond
)

// freePorts come before the caller's arguments, which therefore override them.
var freePorts = []string{"--kafka-port=0", "--kafka-tls-port=0", "--http-port=0", "--https-port=0", "--amqp-port=0", "--amqp-tls-port=0"}

// Process is a running `caudal serve`. Only Output may be called concurrently with the other methods.
type Process struct {
	PID int `json:"-"`
	// Listeners maps the names in node.json ("kafka", "kafka_tls", "http", "https") to addresses.
	Listeners        map[string]string `json:"listeners"`
	ConnectionString string            `json:"connection_string"`
	CAFile           string            `json:"ca_file"`

	binary, dataDir string
	args            []string
	output          lockedBuffer
	cmd             *exec.Cmd
	exited          chan struct{}
	exitErr         error // valid once exited is closed
}

// Start runs `binary serve --data-dir dataDir args...` with every listener on a free port, and returns when it serves.
func Start(binary, dataDir string, args ...string) (*Process, error) {
	p := &Process{binary: binary, dataDir: dataDir, args: slices.Concat(freePorts, args)}
	if err := p.launch(p.args); err != nil {
		return nil, err
	}
	return p, nil
}

// Stop sends SIGTERM and waits. It fails unless the process exits with status 0.
func (p *Process) Stop() error {
	if err := p.signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.exited:
	case <-time.After(patience):
		return errors.Join(p.failure("stop", os.ErrDeadlineExceeded), p.Kill())
	}
	if p.exitErr != nil {
		return p.failure("stop", p.exitErr)
	}
	return nil
}

// Kill ends the process as `kill -9` does, and waits. It does nothing to a process that has ended.
func (p *Process) Kill() error {
	if err := p.signal(os.Kill); err != nil {
		return err
	}
	<-p.exited
	return nil
}

// Restart starts the server again on the same data and ports, after a Stop if it still runs.
func (p *Process) Restart() error {
	select {
	case <-p.exited:
	default:
		if err := p.Stop(); err != nil {
			return err
		}
	}
	args := slices.Clone(p.args)
	for name, address := range p.Listeners {
		_, port, err := net.SplitHostPort(address)
		if err != nil {
			return fmt.Errorf("listener %s: %w", name, err)
		}
		args = append(args, "--"+strings.ReplaceAll(name, "_", "-")+"-port="+port)
	}
	return p.launch(args)
}

// Output returns all that the server has printed, over every restart.
func (p *Process) Output() string { return p.output.String() }

func (p *Process) launch(args []string) error {
	// The file of an earlier run must not pass for this one's.
	nodeFile := filepath.Join(p.dataDir, "node.json")
	if err := os.Remove(nodeFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	cmd := exec.Command(p.binary, append([]string{"serve", "--data-dir", p.dataDir}, args...)...)
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	EndWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.cmd, p.PID, p.exited = cmd, cmd.Process.Pid, exited
	go func() {
		p.exitErr = cmd.Wait()
		close(exited)
	}()
	if err := p.awaitReady(nodeFile); err != nil {
		return errors.Join(p.Kill(), p.failure("start", err))
	}
	return nil
}

func (p *Process) awaitReady(nodeFile string) error {
	deadline, poll := time.After(patience), time.Tick(readyPoll)
	for {
		data, err := os.ReadFile(nodeFile)
		if err == nil {
			return json.Unmarshal(data, p)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		select {
		case <-poll:
		case <-p.exited:
			return fmt.Errorf("ended before it served: %s", p.cmd.ProcessState)
		case <-deadline:
			return os.ErrDeadlineExceeded
		}
	}
}

func (p *Process) signal(s os.Signal) error {
	if err := p.cmd.Process.Signal(s); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (p *Process) failure(action string, err error) error {
	return fmt.Errorf("%s caudal: %w\n%s", action, err, p.Output())
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
