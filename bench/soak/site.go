package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kadm"

	"caudal/test/harness"
)

const (
	events, table, transfers = "events", "table", "transfers"
	partitions               = 3
)

// Retention and compaction have each topic at its lasting size within two minutes.
var topics = map[string]map[string]*string{
	events: {
		"retention.ms": new("60000"), "segment.bytes": new("1048576"),
		"capture.enabled": new("true"), "capture.interval.seconds": new("10"),
	},
	table:     {"cleanup.policy": new("compact"), "segment.ms": new("15000"), "delete.retention.ms": new("15000")},
	transfers: {"retention.ms": new("60000")},
}

// A site is the cluster under load.
type site struct {
	nodes      []*harness.Process
	debugPorts []string
	trust      *tls.Config
	lake       string
	captured   int
}

func startSite(ctx context.Context, dir string, nodes int) (_ *site, err error) {
	binary, err := harness.Build(dir)
	if err != nil {
		return nil, err
	}
	s := &site{lake: filepath.Join(dir, "lake"), trust: &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}}
	if s.debugPorts, err = harness.FreePorts(nodes); err != nil {
		return nil, err
	}
	s.nodes, err = harness.StartCluster(binary, dir, nodes, func(node int) []string {
		return []string{"--dev", "--debug-port=" + s.debugPorts[node], "--capture-destination=default=" + s.lake}
	})
	if err != nil {
		return nil, err
	}
	if err := s.furnish(ctx); err != nil {
		return nil, errors.Join(err, harness.KillAll(s.nodes...))
	}
	return s, nil
}

func (s *site) furnish(ctx context.Context) error {
	authority, err := os.ReadFile(s.nodes[0].CAFile)
	if err != nil {
		return err
	}
	s.trust.RootCAs.AppendCertsFromPEM(authority)
	v := s.newVisit(ctx, patience)
	defer v.end()
	client, err := v.kafka()
	if err != nil {
		return err
	}
	for topic, settings := range topics {
		if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, -1, settings, topic); err != nil {
			return err
		}
	}
	return nil
}

// collectCaptured removes the finished files, as a reader of the lake might.
func (s *site) collectCaptured() error {
	return filepath.WalkDir(s.lake, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name()[0] == '.':
			return filepath.SkipDir
		case entry.IsDir():
			return nil
		}
		s.captured++
		return os.Remove(path)
	})
}
