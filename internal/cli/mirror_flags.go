package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"caudal/internal/certs"
	"caudal/internal/service/mirror"
)

// mirrorFlags are those that create and update share.
type mirrorFlags struct {
	source                             mirror.Source
	caFile, certFile, keyFile          string
	passwordFile, connectionStringFile string

	topics, groups  string
	noGroups, adopt bool
	interval        time.Duration
}

func (m *mirrorFlags) add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&m.source.Addresses, "source", nil, "`HOST:PORT` of some of the source's Kafka ports")
	flags.BoolVar(&m.source.TLS, "source-tls", false, "use TLS; implied by a certificate file or a connection string")
	flags.StringVar(&m.caFile, "source-ca-file", "", "PEM `file` to trust for the source, in place of the system's")
	flags.StringVar(&m.source.ServerName, "source-server-name", "", "the `name` in the source's certificate, if that is not its host")
	flags.StringVar(&m.certFile, "source-cert-file", "", "PEM `file` of a client certificate")
	flags.StringVar(&m.keyFile, "source-key-file", "", "PEM `file` of its key")
	flags.StringVar(&m.source.Mechanism, "source-mechanism", "", "the SASL `mechanism`: PLAIN (the default), SCRAM-SHA-256 or SCRAM-SHA-512")
	flags.StringVar(&m.source.Username, "source-user", "", "the `user` at the source")
	flags.StringVar(&m.source.Password, "source-password", "", "the user's `password`; safer in --source-password-file")
	flags.StringVar(&m.passwordFile, "source-password-file", "", "a `file` that holds it")
	flags.StringVar(&m.source.ConnectionString, "source-connection-string", "", "an Event Hubs or Caudal connection `string`; safer in --source-connection-string-file")
	flags.StringVar(&m.connectionStringFile, "source-connection-string-file", "", "a `file` that holds it")

	flags.StringVar(&m.topics, "topics", "", "the `pattern` of topics: regular expressions with commas between, such as 'orders.*,audit'")
	flags.StringVar(&m.groups, "groups", "", "the `pattern` of groups whose offsets are copied (default all)")
	flags.BoolVar(&m.noGroups, "no-groups", false, "copy no group's offsets")
	flags.BoolVar(&m.adopt, "adopt", false, "take over existing topics whose events are the source's, and go on from their ends")
	addParsed(flags, &m.interval, parseDuration, "interval", "5s", "`duration` between look-ups of topics, settings and group offsets")
}

// change has what the command line names.
func (m *mirrorFlags) change(flags *pflag.FlagSet) (c mirror.Change, err error) {
	flags.Visit(func(f *pflag.Flag) {
		switch f.Name {
		case "topics":
			c.Topics = &m.topics
		case "groups":
			c.Groups = &m.groups
		case "no-groups":
			c.NoGroups = &m.noGroups
		case "adopt":
			c.Adopt = &m.adopt
		case "interval":
			c.IntervalMs = new(max(m.interval.Milliseconds(), 1))
		default:
			if strings.HasPrefix(f.Name, "source") {
				c.Source = &m.source
			}
		}
	})
	s := &m.source
	s.Plaintext = flags.Changed("source-tls") && !s.TLS
	return c, errors.Join(
		readFlagFile(&s.CA, "source-ca", m.caFile), readFlagFile(&s.Certificate, "source-cert", m.certFile), readFlagFile(&s.Key, "source-key", m.keyFile),
		readFlagFile(&s.Password, "source-password", m.passwordFile), readFlagFile(&s.ConnectionString, "source-connection-string", m.connectionStringFile))
}

// readFlagFile leaves out what an editor adds: a byte order mark, and the last line's end.
func readFlagFile(into *string, flag, file string) error {
	if file == "" {
		return nil
	}
	if *into != "" {
		return fmt.Errorf("give only one of --%s and --%[1]s-file", flag)
	}
	data, err := certs.ReadPEM(file)
	if err != nil {
		return fmt.Errorf("bad --%s-file: %w", flag, err)
	}
	if *into = strings.TrimRight(string(data), "\r\n"); *into == "" {
		return fmt.Errorf("bad --%s-file: it is empty", flag)
	}
	return nil
}
