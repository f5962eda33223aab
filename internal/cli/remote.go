package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"caudal/internal/access"
	"caudal/internal/certs"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/amqp"
	"caudal/internal/node"
)

var errNoServer = errors.New("no server is running")

// remote is how a client command finds its server.
type remote struct {
	*globals
	connectionString string
	caFile           string
	namespace        string // empty for the credential's own
	timeout          time.Duration
	trace            io.Writer // unless nil, it is told of each HTTP request
}

// newClientCommands returns the commands that talk to a server.
func newClientCommands(g *globals) []*cobra.Command {
	r := &remote{globals: g}
	commands := []*cobra.Command{
		newParentCommand("topic", "Manage topics",
			newTopicCreateCommand(r), newTopicListCommand(r), newTopicDescribeCommand(r),
			newTopicUpdateCommand(r), newTopicTrimCommand(r), newTopicDeleteCommand(r)),
		newParentCommand("group", "Manage Kafka's consumer groups",
			newGroupListCommand(r), newGroupDescribeCommand(r), newGroupResetCommand(r), newGroupDeleteCommand(r)),
		newConsumerGroupCommand(r),
		newRuleCommand(r),
		newClusterCommand(r),
		newBackupCommand(r),
		newProduceCommand(r),
		newConsumeCommand(r),
	}
	commands = slices.Concat(commands, newSchemaCommands(r), newCaptureCommands(r), newManagementCommands(r), newMetricsCommands(r), newAuditCommands(r),
		newConnectorCommands(r), newMirrorCommands(r), newPairCommands(r), newBenchCommands(r))
	for _, cmd := range commands {
		flags := cmd.PersistentFlags()
		flags.StringVar(&r.connectionString, "connection-string", "", "the server and credential, in place of --data-dir; safer in CAUDAL_CONNECTION_STRING")
		flags.StringVar(&r.caFile, "ca-file", "", "PEM `file` to trust for the server's certificate, in place of the system's")
		addParsed(flags, &r.timeout, parseDuration, "timeout", "30s", "`duration` to wait for a server that does not answer")
		if cmd.Name() != "cluster" && cmd.Name() != "backup" {
			addParsed(flags, &r.namespace, parseNamespace, "namespace-name", "", "the `name` of the namespace, in place of the credential's own")
		}
	}
	return commands
}

// service is one of a server's ports.
type service struct {
	address string      // empty if the server has none
	tls     *tls.Config // nil if plain
	// advertised, known only from the data folder, is meant for other machines and may not work on this one.
	advertised string
}

// server is where a node listens, and what to log in with.
type server struct {
	kafka, http service
	credential  access.ConnectionString
	// operator is known from the data folder, or from its own connection string.
	operator *access.ConnectionString
}

// locate finds the server, and a credential for the namespace that --namespace-name asks for.
func (r *remote) locate(cmd *cobra.Command) (server, error) {
	s, err := r.find(cmd)
	if err != nil || r.namespace == "" {
		return s, err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), r.timeout)
	defer cancel()
	if s.credential, err = (&client{remote: r, server: s}).enter(ctx); err != nil {
		return server{}, fmt.Errorf("namespace %q: %w", r.namespace, err)
	}
	return s, nil
}

func (r *remote) find(cmd *cobra.Command) (server, error) {
	dataDirFlag := cmd.Flags().Changed("data-dir")
	switch {
	case r.timeout == 0:
		return server{}, errors.New("--timeout must be more than 0")
	case cmd.Flags().Changed("connection-string") && dataDirFlag:
		return server{}, errors.New("--data-dir and --connection-string each name a server; give only one")
	case cmd.Flags().Changed("connection-string") || r.connectionString != "" && !dataDirFlag:
		return r.locateByString()
	}
	return r.awaitFolder(cmd.Context())
}

// awaitFolder gives a node a moment to start, so that a command can follow 'caudal serve &'.
func (r *remote) awaitFolder(ctx context.Context) (server, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout/10)
	defer cancel()
	for {
		s, err := r.locateByFolder()
		// A stopped node leaves its addresses behind, and the next start may choose others.
		if err == nil && isListening(ctx, s.kafka.address) || err != nil && !errors.Is(err, errNoServer) {
			return s, err
		}
		select {
		case <-ctx.Done():
			return s, err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func isListening(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	return err == nil && conn.Close() == nil
}

func (r *remote) locateByString() (s server, err error) {
	if s.credential, err = access.ParseConnectionString(r.connectionString); err != nil {
		return server{}, err
	}
	if s.credential.KeyName == cluster.OperatorRule.Name {
		s.operator = new(s.credential)
	}
	amqpPort, kafkaPort, httpPort := 5672, 9092, 8080
	var secure *tls.Config
	if !s.credential.Emulator {
		amqpPort, kafkaPort, httpPort = 5671, 9093, 8443
		if secure, err = trust(r.caFile, ""); err != nil {
			return server{}, err
		}
	}
	at := func(port int) service {
		return service{address: net.JoinHostPort(s.credential.Host, strconv.Itoa(port)), tls: secure}
	}
	var told amqp.Ports
	if s.credential.KafkaPort == 0 && s.credential.HTTPPort == 0 {
		door := at(cmp.Or(s.credential.Port, amqpPort))
		// Behind a firewall that passes only Kafka's port, the usual ports are still worth a try.
		if told, err = askPorts(door, r.timeout); err != nil && s.credential.Port != 0 {
			return server{}, explainConnect(door.address, err)
		}
	}
	s.kafka = at(cmp.Or(s.credential.KafkaPort, int(told.Kafka), kafkaPort))
	s.http = at(cmp.Or(s.credential.HTTPPort, int(told.HTTP), httpPort))
	return s, nil
}

// askPorts learns a node's other ports from its AMQP port.
func askPorts(door service, timeout time.Duration) (amqp.Ports, error) {
	const dialTimeout = 3 * time.Second
	conn, err := net.DialTimeout("tcp", door.address, min(timeout, dialTimeout))
	if err != nil {
		return amqp.Ports{}, err
	}
	if door.tls != nil {
		secure := door.tls.Clone()
		secure.ServerName, _, _ = net.SplitHostPort(door.address)
		conn = tls.Client(conn, secure)
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return amqp.Ports{}, err
	}
	return amqp.AskPorts(conn)
}

func (r *remote) locateByFolder() (server, error) {
	info, err := node.ReadInfo(r.dataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return server{}, fmt.Errorf("%w on data folder %s: start one with 'caudal serve', or name another with --data-dir or --connection-string", errNoServer, r.dataDir)
	}
	if err != nil {
		return server{}, err
	}
	s := server{operator: new(access.ConnectionString)}
	if s.credential, err = access.ParseConnectionString(info.ConnectionString); err == nil {
		*s.operator, err = access.ParseConnectionString(info.OperatorConnectionString)
	}
	if err != nil {
		return server{}, fmt.Errorf("read %s in %s: %w", node.InfoFile, r.dataDir, err)
	}
	secure, err := trust(cmp.Or(r.caFile, info.CAFile), info.TLSName)
	if err != nil {
		return server{}, err
	}
	pick := func(plainName, tlsName string) service {
		if address, ok := info.Listeners[plainName]; ok {
			return service{address, nil, info.Advertised[plainName]}
		}
		return service{info.Listeners[tlsName], secure, info.Advertised[tlsName]}
	}
	s.kafka, s.http = pick(node.Kafka, node.KafkaTLS), pick(node.HTTP, node.HTTPS)
	if s.kafka.address == "" {
		return server{}, fmt.Errorf("the server on data folder %s has both kafka-port and kafka-tls-port off", r.dataDir)
	}
	return s, nil
}

// trust returns a TLS configuration for the certificates in caFile, or for the
// system's if that is empty.
func trust(caFile, serverName string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: serverName}
	if caFile == "" {
		return config, nil
	}
	data, err := certs.ReadPEM(caFile)
	if err != nil {
		return nil, fmt.Errorf("read the CA file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("CA file %s holds no PEM certificate", caFile)
	}
	return config, nil
}
