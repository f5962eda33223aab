package main

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestRunAgainstTheBinary(t *testing.T) {
	dir := t.TempDir()
	args := strings.Fields("--caudal-only --json --rounds 2 --round 20ms --workloads start,drain-tls,paced,amqp-drain-tls")
	var out bytes.Buffer
	if err := run(t.Context(), append(args, "--dir", dir, "--", "--memory", "64MiB"), &out); err != nil {
		t.Fatal(err)
	}
	var result report
	if err := json.Unmarshal(out.Bytes(), &result); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, s := range result.Sections {
		names = append(names, s.Name)
		for _, f := range s.Figures {
			// A round this short may use less than one clock tick, and write nothing.
			mayBeZero := strings.Contains(f.Name, "CPU") || strings.Contains(f.Name, "disk")
			if len(f.Caudal.Rounds) != 2 || f.Caudal.Median <= 0 && !mayBeZero || (f.Met != nil) != strings.Contains(f.Name, "over Kafka") {
				t.Errorf("%s: %+v", s.Name, f)
			}
		}
	}
	if want := []string{"paced", "drain-tls", "amqp-drain-tls", "start-empty", "start-stored"}; !slices.Equal(names, want) {
		t.Errorf("measured %q, want %q", names, want)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
