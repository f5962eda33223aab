package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// client is a logged-in connection to a server.
type client struct {
	*remote
	server server
	kafka  *kgo.Client
	admin  *kadm.Client
}

// run makes a command's RunE from a function that needs a server. Its context
// ends after --timeout; a command that streams goes on with cmd.Context.
func (r *remote) run(do func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := r.locate(cmd)
		if err != nil {
			return err
		}
		c := &client{remote: r, server: s}
		if c.kafka, err = c.newKafkaClient(); err != nil {
			return err
		}
		defer c.kafka.Close()
		c.admin = kadm.NewClient(c.kafka)

		ctx, cancel := context.WithTimeout(cmd.Context(), r.timeout)
		defer cancel()
		// Other requests would retry for the whole timeout before they told why.
		if err := c.kafka.Ping(ctx); err != nil {
			return explainConnect(s.kafka.address, err)
		}
		if err = do(ctx, cmd, c, args); errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("the server at %s did not answer within %s: %w", s.kafka.address, r.timeout, err)
		}
		return err
	}
}

func (c *client) newKafkaClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options,
		kgo.SeedBrokers(c.server.kafka.address),
		kgo.ClientID("caudal"),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250*time.Millisecond), // the default takes 20 s to report a deleted topic
		kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: c.server.credential.String()}.AsMechanism()),
		kgo.Dialer(c.dialKafka),
	)...)
}

func (c *client) dialKafka(ctx context.Context, network, address string) (net.Conn, error) {
	if address == c.server.kafka.advertised {
		address = c.server.kafka.address
	}
	dialer := &net.Dialer{Timeout: c.timeout}
	if c.server.kafka.tls == nil {
		return dialer.DialContext(ctx, network, address)
	}
	return (&tls.Dialer{NetDialer: dialer, Config: c.server.kafka.tls}).DialContext(ctx, network, address)
}

func explainConnect(address string, err error) error {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("the server at %s is not trusted; give its tls/ca.pem as --ca-file: %w", address, err)
	}
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		return fmt.Errorf("the server at %s refused the key: %w", address, err)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return fmt.Errorf("cannot reach the server at %s; is it running? (%w)", address, failed.Err)
	}
	return fmt.Errorf("cannot talk to the server at %s: %w", address, err)
}

// refusal words a Kafka error, by the server's own message if it sent one.
func refusal(action string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case message != "":
		return fmt.Errorf("%s: %s", action, message)
	}
	return fmt.Errorf("%s: %w", action, err)
}
