package cli

import (
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"caudal/internal/cluster"
	"caudal/internal/node"
)

// serveSettings are the values of serve's flags.
type serveSettings struct {
	*globals
	config    node.Config
	listeners listenerSettings
	cluster   clusterSettings
	login     loginSettings
	tenancy   tenancySettings
	units     unitSettings
	capture   captureSettings
	reach     reachSettings
	file      string
	logLevel  slog.Level
	debugPort int
}

func (s *serveSettings) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.BoolVar(&s.config.Dev, "dev", false, "open the plain ports, admit anonymous clients and create topics on first use")
	flags.StringVar(&s.file, "config", "", "YAML or JSON `file` of settings, named as the flags are, or the Event Hubs emulator's Config.json")
	addParsed(flags, &s.config.Bind, parseBind, "bind", "127.0.0.1", "`IP` address to listen on")
	s.listeners.addFlags(flags)
	flags.StringVar(&s.config.TLSCert, "tls-cert", "", "PEM `file` with the certificate chain, in place of the local authority's")
	flags.StringVar(&s.config.TLSKey, "tls-key", "", "PEM `file` with the certificate's key")
	addParsed(flags, &s.config.DefaultPartitions, countUpTo(cluster.MaxPartitionsPerTopic), "default-partitions", "1", "`number` of partitions for a topic that is created without one")
	addParsed(flags, &s.config.Memory, sizeFrom(node.MinMemory), "memory", "256MiB", "`size` of the memory for requests, replies and pending writes")
	addParsed(flags, &s.config.OffsetRetention, durationFrom(time.Hour), "offset-retention", "7d", "`duration` for which a group's offsets outlast their use")
	addParsed(flags, &s.config.InitialRebalanceDelay, parseRebalanceDelay, "initial-rebalance-delay", "0s", "`duration` for which an empty classic group waits for more members")
	flags.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "lowest `level` to log: debug, info, warn or error")
	addParsed(flags, &s.debugPort, parsePort, "debug-port", "off", "loopback `port` for Go's profiles at /debug/pprof/")
	addScrubFlags(flags, &s.config)
	s.cluster.addFlags(flags, &s.config)
	s.login.addFlags(flags)
	s.tenancy.addFlags(flags)
	s.units.addFlags(flags)
	s.capture.addFlags(flags)
	s.reach.addFlags(flags)
}

// parseRebalanceDelay stays well below the five minutes after which a group drops a member that is still in its first join.
func parseRebalanceDelay(text string) (time.Duration, error) {
	delay, err := parseDuration(text)
	if err == nil && delay > time.Minute {
		err = errors.New("want at most 1m")
	}
	return delay, err
}

// resolve joins the command line, the variables and the file, which rank in
// that order, into a configuration whose logger writes to log.
func (s *serveSettings) resolve(flags *pflag.FlagSet, environ []string, log io.Writer) (node.Config, error) {
	if err := applyVariables(flags, environ); err != nil {
		return node.Config{}, err
	}
	if s.file != "" {
		if err := applyFile(flags, s.file, &s.config.Hubs); err != nil {
			return node.Config{}, err
		}
	}
	config := s.config
	config.DataDir = s.dataDir
	options := &slog.HandlerOptions{Level: s.logLevel}
	config.Logger = slog.New(slog.NewTextHandler(log, options))
	if s.json {
		config.Logger = slog.New(slog.NewJSONHandler(log, options))
	}
	if err := s.cluster.apply(&config); err != nil {
		return node.Config{}, err
	}
	if err := s.listeners.apply(flags, &config); err != nil {
		return node.Config{}, err
	}
	if err := errors.Join(s.login.apply(&config), s.tenancy.apply(&config), s.units.apply(&config), s.capture.apply(&config), s.reach.apply(&config)); err != nil {
		return node.Config{}, err
	}
	warnOfExposure(config)
	return config, nil
}
