package cli

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"caudal/internal/node"
)

// portFlag is a --NAME-port flag.
type portFlag struct {
	node.Listener
	fallback, usage string
}

func (p portFlag) flagName() string { return strings.ReplaceAll(p.Name, "_", "-") + "-port" }

// listenerSettings are the flags that say what to open and what to advertise.
type listenerSettings struct {
	ports                []portFlag
	extraPlain, extraTLS []string
	advertise            []string
	single               endpoint
}

var (
	listenerName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
	hostName     = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9_])?$`)
)

func (s *listenerSettings) addFlags(flags *pflag.FlagSet) {
	s.ports = []portFlag{
		{node.Listener{Name: node.Kafka, Protocol: node.Kafka}, "9092", "`port` for Kafka without TLS; open only with --dev or when set"},
		{node.Listener{Name: node.KafkaTLS, Protocol: node.Kafka, TLS: true}, "9093", "`port` for Kafka over TLS"},
		{node.Listener{Name: node.HTTP, Protocol: node.HTTP}, "8080", "`port` for HTTP; open only with --dev or when set"},
		{node.Listener{Name: node.HTTPS, Protocol: node.HTTP, TLS: true}, "8443", "`port` for HTTPS"},
		{node.Listener{Name: node.AMQP, Protocol: node.AMQP}, "5672", "`port` for AMQP without TLS; open only with --dev or when set"},
		{node.Listener{Name: node.AMQPTLS, Protocol: node.AMQP, TLS: true}, "5671", "`port` for AMQP over TLS"},
		{node.Listener{Name: node.Health, Protocol: node.Health}, "5300", "`port` for the probes alone; open only with the emulator's Config.json or when set"},
		{node.Listener{Name: node.Cluster, Protocol: node.Cluster, TLS: true}, strconv.Itoa(defaultClusterPort), "`port` for other nodes; open only with --cluster-secret-file"},
	}
	for i, p := range s.ports {
		addParsed(flags, &s.ports[i].Port, parsePort, p.flagName(), p.fallback, p.usage)
	}
	flags.StringSliceVar(&s.extraPlain, "kafka-listener", nil, "a further Kafka listener without TLS, as `NAME=PORT`; repeatable")
	flags.StringSliceVar(&s.extraTLS, "kafka-tls-listener", nil, "a further Kafka listener over TLS, as `NAME=PORT`; repeatable")
	flags.StringSliceVar(&s.advertise, "advertise", nil, "where clients are sent: `HOST` for all listeners, or LISTENER=HOST:PORT for one; repeatable")
	addParsed(flags, &s.single, parseEndpoint, "single-endpoint", "", "the `HOST[:PORT]` of a load balancer, as the one address that clients know")
}

// apply sets the listeners and advertised addresses of config.
func (s *listenerSettings) apply(flags *pflag.FlagSet, config *node.Config) error {
	for _, p := range s.ports {
		switch {
		case p.Port == portOff:
		case p.Protocol == node.Cluster && config.ClusterSecret == nil:
			if flags.Changed(p.flagName()) {
				config.Logger.Warn("the cluster port opens only with cluster-secret-file", "setting", p.flagName())
			}
		case p.Protocol == node.Health && config.Hubs == nil && !flags.Changed(p.flagName()):
		case p.TLS || p.Protocol == node.Health || config.Dev || flags.Changed(p.flagName()):
			config.Listeners = append(config.Listeners, p.Listener)
		}
	}
	if err := errors.Join(
		s.addExtra(config, "kafka-listener", s.extraPlain, false),
		s.addExtra(config, "kafka-tls-listener", s.extraTLS, true),
	); err != nil {
		return err
	}
	if !slices.ContainsFunc(config.Listeners, func(l node.Listener) bool { return l.Protocol != node.Cluster }) {
		return errors.New("every port is off, so no client could connect")
	}
	for _, entry := range s.advertise {
		if err := s.addAdvertised(config, entry); err != nil {
			return fmt.Errorf("bad value %q for advertise: %w", entry, err)
		}
	}
	for i, l := range config.Listeners {
		if s.single.host != "" && s.isStandard(l.Name) && l.Protocol != node.Cluster {
			s.single.front(&config.Listeners[i])
		}
	}
	return nil
}

func (s *listenerSettings) addExtra(config *node.Config, setting string, entries []string, secure bool) error {
	for _, entry := range entries {
		name, portText, _ := strings.Cut(entry, "=")
		name = normalListenerName(name)
		port, err := parsePort(strings.TrimSpace(portText))
		if err != nil || port == portOff || !listenerName.MatchString(name) {
			return fmt.Errorf("bad value %q for %s: want NAME=PORT, such as internal=29092", entry, setting)
		}
		if s.isStandard(name) || findListener(config, name) != nil {
			return fmt.Errorf("bad value %q for %s: another listener is named %s", entry, setting, name)
		}
		config.Listeners = append(config.Listeners, node.Listener{Name: name, Protocol: node.Kafka, TLS: secure, Port: port})
	}
	return nil
}

func (s *listenerSettings) addAdvertised(config *node.Config, entry string) (err error) {
	name, address, forOne := strings.Cut(entry, "=")
	if !forOne {
		if config.Advertise != "" {
			return fmt.Errorf("%s is advertised already; name a listener, as in kafka=HOST:PORT", config.Advertise)
		}
		config.Advertise, err = parseHost(entry)
		return err
	}
	host, port, err := parseAdvertised(strings.TrimSpace(address))
	if err != nil {
		return err
	}
	name = normalListenerName(name)
	switch l := findListener(config, name); {
	case l != nil && l.AdvertisedHost != "":
		return fmt.Errorf("listener %s is advertised twice", name)
	case l != nil:
		l.AdvertisedHost, l.AdvertisedPort = host, port
	case s.isStandard(name):
		config.Logger.Warn("the listener is not open, so advertising it has no effect", "listener", name)
	default:
		return fmt.Errorf("no listener is named %s", name)
	}
	return nil
}

func parseAdvertised(address string) (host string, port int, err error) {
	if host, err := parseHost(address); err == nil {
		return host, 0, nil
	}
	host, portText, err := net.SplitHostPort(address)
	if err == nil {
		port, err = parsePort(portText)
	}
	if err != nil || port < 1 {
		return "", 0, errors.New("want LISTENER=HOST:PORT, with a port from 1 to 65535")
	}
	host, err = parseHost(host)
	return host, port, err
}

func parseHost(text string) (string, error) {
	host := strings.ToLower(strings.TrimSpace(text))
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		if ip.IsUnspecified() {
			return "", fmt.Errorf("clients cannot connect to %s; give a name or address that they can reach", ip)
		}
		return ip.Unmap().WithZone("").String(), nil
	}
	if !hostName.MatchString(host) {
		return "", errors.New("want a host name or IP address; a port goes with a listener, as in kafka=HOST:PORT")
	}
	return host, nil
}

func normalListenerName(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
}

func (s *listenerSettings) isStandard(name string) bool {
	return slices.ContainsFunc(s.ports, func(p portFlag) bool { return p.Name == name })
}

func findListener(config *node.Config, name string) *node.Listener {
	for i, l := range config.Listeners {
		if l.Name == name {
			return &config.Listeners[i]
		}
	}
	return nil
}

// warnOfExposure tells of settings that are safe on loopback and not elsewhere.
func warnOfExposure(config node.Config) {
	log := config.Logger
	if config.Bind.IsLoopback() {
		return
	}
	if config.Dev {
		log.Warn("WARNING: --dev ON A NETWORK ADDRESS. ANYONE WHO CAN REACH IT CAN READ, WRITE AND DELETE EVERYTHING, WITH NO CREDENTIAL", "bind", config.Bind)
		return
	}
	for _, l := range config.Listeners {
		if !l.TLS && l.Protocol != node.Health {
			log.Warn("credentials and events cross the network unencrypted on this listener", "listener", l.Name, "bind", config.Bind)
		}
	}
}
