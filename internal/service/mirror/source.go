package mirror

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"caudal/internal/cluster"
	"caudal/internal/record"
	"caudal/internal/service/reach"
)

const (
	plainMechanism = "PLAIN"
	dialPatience   = 5 * time.Second
	// requestPatience outlasts the 20 s for which Event Hubs may hold a request that it throttles.
	requestPatience = 30 * time.Second
)

// source asks another cluster. It sends bare requests, in the newest version that each broker
// has, since a consumer would decode the batches and a cache would hide new topics.
type source struct{ *kgo.Client }

func tlsConfig(s cluster.MirrorSource) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: s.ServerName}
	if s.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(s.CA)) {
			return nil, invalid("the source's CA holds no PEM certificate")
		}
	}
	if s.Certificate != "" || s.Key != "" {
		pair, err := tls.X509KeyPair([]byte(s.Certificate), []byte(s.Key))
		if err != nil {
			return nil, invalid("the client certificate and key: %s", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func mechanisms(s cluster.MirrorSource) ([]sasl.Mechanism, error) {
	switch salted := (scram.Auth{User: s.Username, Pass: s.Password}); s.Mechanism {
	case "":
		return nil, nil
	case plainMechanism:
		return []sasl.Mechanism{plain.Auth{User: s.Username, Pass: s.Password}.AsMechanism()}, nil
	case "SCRAM-SHA-256":
		return []sasl.Mechanism{salted.AsSha256Mechanism()}, nil
	case "SCRAM-SHA-512":
		return []sasl.Mechanism{salted.AsSha512Mechanism()}, nil
	}
	return nil, invalid("the mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, not %.50q", s.Mechanism)
}

func openSource(s cluster.MirrorSource, allowed reach.Scope) (source, error) {
	secure, tlsErr := tlsConfig(s)
	logins, loginErr := mechanisms(s)
	if err := cmp.Or(tlsErr, loginErr); err != nil {
		return source{}, err
	}
	connect := func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialPatience)
		defer cancel()
		conn, err := allowed.DialContext(ctx, network, address)
		if err != nil || !s.TLS {
			return conn, err
		}
		config := secure.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(address) // It has just been dialled.
		}
		secured := tls.Client(conn, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, fmt.Errorf("TLS with %s: %w", address, err)
		}
		return secured, nil
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(s.Addresses...), kgo.Dialer(connect), kgo.SASL(logins...), kgo.ClientID("caudal-mirror"), kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(requestPatience), kgo.RequestRetries(len(s.Addresses)+1), kgo.MetadataMinAge(leastInterval),
		kgo.RetryBackoffFn(func(int) time.Duration { return leastInterval }),
	)
	return source{client}, err
}

// topics describes the named topics, or with nil all that the credential may see.
func (s source) topics(ctx context.Context, names []string) (map[string]*kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("the source does not answer: %w", err)
	}
	found := make(map[string]*kmsg.MetadataResponseTopic, len(response.Topics))
	for i, t := range response.Topics {
		if t.Topic != nil && !t.IsInternal && t.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			found[*t.Topic] = &response.Topics[i]
		}
	}
	return found, nil
}

// settings gives what each topic's settings come to, the brokers' defaults included.
func (s source) settings(ctx context.Context, names []string) (map[string]map[string]string, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range names {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name})
	}
	response, err := request.RequestWith(ctx, s)
	if err != nil {
		return nil, err
	}
	all := map[string]map[string]string{}
	for _, topic := range response.Resources {
		if refusal := kerr.ErrorForCode(topic.ErrorCode); refusal != nil {
			err = fmt.Errorf("%s: %w", topic.ResourceName, refusal)
			continue
		}
		values := map[string]string{}
		for _, c := range topic.Configs {
			if c.Value != nil {
				values[c.Name] = *c.Value
			}
		}
		all[topic.ResourceName] = values
	}
	return all, err
}

// address names a partition at the source.
type address struct {
	topic string
	index int32
}

// The timestamps that stand for a log's bounds in ListOffsets.
const latest, earliest = -1, -2

// bound is the start or the end of a partition at the source.
type bound struct {
	offset record.Offset
	err    error
}

var errUnanswered = errors.New("the source left the partition out of its answer")

// bounds asks one broker, or through the client each leader. The partitions come with their leader epochs.
func bounds(ctx context.Context, to kmsg.Requestor, which int64, partitions map[address]int32) map[address]bound {
	request, at := kmsg.NewPtrListOffsetsRequest(), map[string]int{}
	for p, epoch := range partitions {
		if _, listed := at[p.topic]; !listed {
			at[p.topic], request.Topics = len(request.Topics), append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic})
		}
		one := kmsg.NewListOffsetsRequestTopicPartition()
		one.Partition, one.CurrentLeaderEpoch, one.Timestamp = p.index, epoch, which
		request.Topics[at[p.topic]].Partitions = append(request.Topics[at[p.topic]].Partitions, one)
	}
	response, err := request.RequestWith(ctx, to)
	found := make(map[address]bound, len(partitions))
	for p := range partitions {
		found[p] = bound{-1, cmp.Or(err, errUnanswered)}
	}
	for i := 0; err == nil && i < len(response.Topics); i++ {
		for _, p := range response.Topics[i].Partitions {
			if refusal := kerr.ErrorForCode(p.ErrorCode); refusal != nil || p.Offset >= 0 {
				found[address{response.Topics[i].Topic, p.Partition}] = bound{record.Offset(p.Offset), refusal}
			}
		}
	}
	return found
}

// starts gives where a topic's partitions begin, or nil if all do at 0. What was deleted before is no gap.
func (s source) starts(ctx context.Context, topic string, partitions int) ([]int64, error) {
	asked, starts := map[address]int32{}, make([]int64, partitions)
	for index := range int32(partitions) {
		asked[address{topic, index}] = int32(record.NoEpoch)
	}
	found := bounds(ctx, s, earliest, asked)
	for at := range asked {
		if starts[at.index] = int64(found[at].offset); found[at].err != nil {
			return nil, fmt.Errorf("find the start of partition %d at the source: %w", at.index, found[at].err)
		}
	}
	if !slices.ContainsFunc(starts, func(start int64) bool { return start != 0 }) {
		return nil, nil
	}
	return starts, nil
}
