package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"caudal/internal/textfile"
)

type benchMechanism func(user, password string) sasl.Mechanism

var benchMechanisms = map[string]benchMechanism{
	"plain": func(user, password string) sasl.Mechanism {
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	},
	"scram-sha-256": func(user, password string) sasl.Mechanism {
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	},
	"scram-sha-512": func(user, password string) sasl.Mechanism {
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	},
}

// benchAddress is a server that need not be Caudal. Without seeds, it is the one that the other commands find.
type benchAddress struct {
	seeds              []string
	tls                bool
	mechanism          benchMechanism
	user, passwordFile string
}

func (a *benchAddress) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&a.seeds, "bootstrap-server", nil, "any Kafka-protocol server, as `HOST:PORT,...`, in place of --data-dir or --connection-string")
	flags.BoolVar(&a.tls, "tls", false, "reach --bootstrap-server over TLS; --ca-file implies it")
	flags.StringVar(&a.user, "user", "", "log in at --bootstrap-server with SASL, under this `name`")
	flags.StringVar(&a.passwordFile, "password-file", "", "`file` that holds the password of --user")
	addParsed(flags, &a.mechanism, oneOf(benchMechanisms), "sasl-mechanism", "plain", "`name` of the mechanism: plain, scram-sha-256 or scram-sha-512")
}

// connect returns a client's options, once the server has answered to them.
func (a *benchAddress) connect(cmd *cobra.Command, r *remote) (options []kgo.Opt, err error) {
	address := strings.Join(a.seeds, ",")
	if cmd.Flags().Changed("bootstrap-server") {
		options, err = a.options(cmd.Flags(), r)
	} else {
		options, address, err = usualServer(cmd, r)
	}
	if err != nil {
		return nil, err
	}
	options = append(options, kgo.ClientID("caudal-bench"))
	probe, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), r.timeout)
	defer cancel()
	switch err := probe.Ping(ctx); {
	case err == nil:
		return options, nil
	case a.user != "" && errors.Is(err, kerr.SaslAuthenticationFailed):
		return nil, fmt.Errorf("the server at %s refused the user or the password: %w", address, err)
	default:
		return nil, explainConnect(address, err)
	}
}

func usualServer(cmd *cobra.Command, r *remote) (_ []kgo.Opt, address string, _ error) {
	for _, name := range []string{"tls", "user", "password-file", "sasl-mechanism"} {
		if cmd.Flags().Changed(name) {
			return nil, "", usageError(cmd, fmt.Errorf("--%s needs --bootstrap-server", name))
		}
	}
	s, err := r.locate(cmd)
	if err != nil {
		return nil, "", err
	}
	c := &client{remote: r, server: s}
	return []kgo.Opt{
		kgo.SeedBrokers(s.kafka.address), kgo.Dialer(c.dialKafka), kgo.SASL(benchMechanisms["plain"]("$ConnectionString", s.credential.String())),
	}, s.kafka.address, nil
}

func (a *benchAddress) options(flags *pflag.FlagSet, r *remote) ([]kgo.Opt, error) {
	for _, name := range []string{"data-dir", "connection-string", "namespace-name"} {
		if flags.Changed(name) {
			return nil, fmt.Errorf("--bootstrap-server and --%s each name a server; give only one", name)
		}
	}
	var seeds []string
	for _, seed := range a.seeds {
		if _, err := parseEndpoint(seed); err != nil {
			return nil, fmt.Errorf("bad value %q for --bootstrap-server: %w", seed, err)
		}
		seeds = append(seeds, strings.TrimSpace(seed))
	}
	options := []kgo.Opt{kgo.SeedBrokers(seeds...), kgo.DialTimeout(r.timeout)}
	if a.tls || flags.Changed("ca-file") {
		secure, err := trust(r.caFile, "")
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(secure))
	}
	switch {
	case len(seeds) == 0:
		return nil, errors.New("--bootstrap-server names no server")
	case a.user == "" && a.passwordFile == "" && !flags.Changed("sasl-mechanism"):
		return options, nil
	case a.user == "" || a.passwordFile == "":
		return nil, errors.New("a login needs both --user and --password-file")
	}
	password, err := textfile.Read(a.passwordFile)
	if err != nil {
		return nil, fmt.Errorf("read the password: %w", err)
	}
	return append(options, kgo.SASL(a.mechanism(a.user, strings.Trim(string(password), "\r\n")))), nil
}
