package protocol

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// TLS trusts the connection's CA and no other.
func (c Connection) TLS() (*tls.Config, error) {
	pem, err := os.ReadFile(c.CAFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate", c.CAFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// Franz opens a franz-go client, which is both a client under test and the driver's own view of the server.
func (c Connection) Franz(options ...kgo.Opt) (*kgo.Client, error) {
	config, err := c.TLS()
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(append(options, kgo.SeedBrokers(c.Address), kgo.ClientID(c.ClientID), kgo.DialTLSConfig(config),
		kgo.SASL(plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()), kgo.MetadataMinAge(100*time.Millisecond))...)
}

// Records converts events for franz-go to send.
func Records(topic string, events []Event) []*kgo.Record {
	records := make([]*kgo.Record, len(events))
	for i, e := range events {
		records[i] = &kgo.Record{Topic: topic, Key: e.Key, Value: e.Value, Timestamp: time.UnixMilli(e.Timestamp)}
		for _, h := range e.Headers {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader(h))
		}
	}
	return records
}

// FromRecord converts what franz-go has read.
func FromRecord(r *kgo.Record) Event {
	e := Event{Topic: r.Topic, Position: Position{r.Partition, r.Offset}, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		e.Headers = append(e.Headers, Header(h))
	}
	return e
}
