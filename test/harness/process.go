package harness

import (
	"bytes"
	"cmp"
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
	"sync/atomic"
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

// Process is a running `caudal serve`. Only Output and Signal may be called concurrently with the other methods.
type Process struct {
	PID int `json:"-"`
	// Listeners maps the names in node.json ("kafka", "kafka_tls", "http", "https") to addresses.
	Listeners        map[string]string `json:"listeners"`
	ConnectionString string            `json:"connection_string"`
	CAFile           string            `json:"ca_file"`
	// OperatorConnectionString is for work on the cluster as a whole.
	OperatorConnectionString string `json:"operator_connection_string"`
	NodeID                   int32  `json:"node_id"`

	DataDir string `json:"-"`

	binary  string
	args    []string
	output  lockedBuffer
	latest  atomic.Pointer[os.Process]
	exited  chan struct{}
	exitErr error // valid once exited is closed
}

// newProcess returns one that counts as ended, so that Restart starts it.
func newProcess(binary, dataDir string, args []string) *Process {
	p := &Process{binary: binary, DataDir: dataDir, args: slices.Concat(freePorts, args), exited: make(chan struct{})}
	close(p.exited)
	return p
}

// Start runs `binary serve --data-dir dataDir args...` with every listener on a free port, and returns when it serves.
func Start(binary, dataDir string, args ...string) (*Process, error) {
	p := newProcess(binary, dataDir, args)
	if err := p.Restart(); err != nil {
		return nil, err
	}
	return p, nil
}

// Stop sends SIGTERM and waits. It fails unless the process exits with status 0.
func (p *Process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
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
	if err := p.Signal(os.Kill); err != nil {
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
	nodeFile := filepath.Join(p.DataDir, "node.json")
	if err := os.Remove(nodeFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	cmd := exec.Command(p.binary, append([]string{"serve", "--data-dir", p.DataDir}, args...)...)
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	EndWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.PID, p.exited = cmd.Process.Pid, exited
	p.latest.Store(cmd.Process)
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
			return fmt.Errorf("ended before it served: %w", cmp.Or(p.exitErr, os.ErrProcessDone))
		case <-deadline:
			return os.ErrDeadlineExceeded
		}
	}
}

// Signal does not wait, and does nothing to a process that has ended.
func (p *Process) Signal(s os.Signal) error {
	process := p.latest.Load()
	if process == nil {
		return nil
	}
	if err := process.Signal(s); !errors.Is(err, os.ErrProcessDone) {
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
