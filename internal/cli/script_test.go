package cli

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"caudal/internal/node"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"caudal": func() { os.Exit(Main()) }})
}

// TestScripts runs the command as a user does, against a real 'caudal serve'.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			for _, listener := range node.StandardListeners() {
				env.Setenv(variableName(listener.Name+"-port"), "0")
			}
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await": awaitNode, "until": until, "unescape": unescape, "damage": damage, "keep": keep,
		},
	})
}

// eventually polls another process, which has no other way to tell.
func eventually(ts *testscript.TestScript, try func() error) {
	deadline, tick := time.After(time.Minute), time.NewTicker(10*time.Millisecond)
	defer tick.Stop()
	for err := try(); err != nil; err = try() {
		select {
		case <-deadline:
			ts.Fatalf("gave up waiting: %v", err)
		case <-tick.C:
		}
	}
}

// awaitNode, as "await DIR", waits for the node there and sets $CONN, $CA and
// a variable such as $KAFKA_TLS for each of its ports.
func awaitNode(ts *testscript.TestScript, _ bool, args []string) {
	var info node.Info
	eventually(ts, func() (err error) {
		info, err = node.ReadInfo(ts.MkAbs(args[0]))
		return err
	})
	ts.Setenv("CONN", info.ConnectionString)
	ts.Setenv("CA", info.CAFile)
	for name, address := range info.Listeners {
		_, port, err := net.SplitHostPort(address)
		ts.Check(err)
		ts.Setenv(strings.ToUpper(name), port)
	}
}

// until, as "until PATTERN COMMAND...", repeats a command until its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, func() error {
		err := ts.Exec(args[1], args[2:]...)
		if err == nil && !regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout")) {
			return fmt.Errorf("no match for %s", args[0])
		}
		return err
	})
}

// keep, as "keep NAME", puts the last command's output in a variable.
func keep(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// unescape, as "unescape FILE TEXT", writes the bytes that a Go string spells.
func unescape(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// damage, as "damage DIR TEXT", changes a byte of the text in the segment below DIR that holds it.
func damage(ts *testscript.TestScript, _ bool, args []string) {
	segments, err := filepath.Glob(filepath.Join(ts.MkAbs(args[0]), "*", "*.seg"))
	ts.Check(err)
	for _, name := range segments {
		data := []byte(ts.ReadFile(name))
		if at := bytes.Index(data, []byte(args[1])); at >= 0 {
			data[at]++
			ts.Check(os.WriteFile(name, data, 0o600))
			return
		}
	}
	ts.Fatalf("no segment holds %q", args[1])
}
