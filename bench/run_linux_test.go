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
	args := strings.Fields("--caudal-only --json --rounds 1 --round 20ms --workloads start,drain-tls,paced,amqp-drain-tls,http-bulk,connections --scale 0.001")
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
			// A round this short may see no idle tick, and write nothing.
			mayBeZero := f.Name == idleCoresFigure || strings.Contains(f.Name, "writ")
			// Without Kafka, only Caudal's comparisons with itself are judged.
			judged := s.Baseline != caudalName && strings.Contains(f.Name, "server CPU")
			if first := f.Series[0]; len(first.Rounds) != 1 || first.Median <= 0 && !mayBeZero || (first.Met != nil) != judged {
				t.Errorf("%s, %s: %+v", s.Name, f.Name, *first)
			}
		}
	}
	if want := []string{"paced", "drain-tls", "start-empty", "start-stored", "memory", "amqp-drain-tls", "http-bulk", "connections"}; !slices.Equal(names, want) {
		t.Errorf("measured %q, want %q", names, want)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
