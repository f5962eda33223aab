package mirror_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/access"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/record"
	"caudal/internal/service/mirror"
)

// site is a cluster as one test uses it.
type site struct {
	*nodetest.Cluster
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
}

func use(t *testing.T, c *nodetest.Cluster) *site {
	s := &site{Cluster: c, t: t}
	s.client = s.connect()
	s.admin = kadm.NewClient(s.client)
	return s
}

func (s *site) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.KafkaAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.DisableClientMetrics())...)
	s.check(err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *site) check(errs ...error) {
	s.t.Helper()
	if err := errors.Join(errs...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) await(check func() error) {
	s.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting: %v", err)
		}
	}
}

func (s *site) createTopic(name string, partitions int32, settings ...string) {
	s.t.Helper()
	values := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = &value
	}
	_, err := s.admin.CreateTopic(s.t.Context(), partitions, -1, values, name)
	s.check(err)
}

func (s *site) deleteTopic(name string) {
	s.t.Helper()
	_, err := s.admin.DeleteTopic(s.t.Context(), name)
	s.check(err)
	s.client.PurgeTopicsFromClient(name)
}

func produce(ctx context.Context, client *kgo.Client, topic string, partition int32, values ...string) error {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(value), Value: []byte(value)})
	}
	return client.ProduceSync(ctx, records...).FirstErr()
}

func (s *site) send(topic string, values ...string) {
	s.t.Helper()
	s.check(produce(s.t.Context(), s.client, topic, 0, values...))
}

func (s *site) trim(topic string, before int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, before, -1)
	deleted, err := s.admin.DeleteRecords(s.t.Context(), offsets)
	s.check(err, deleted.Error())
}

func (s *site) commit(group, topic string, offset int64) {
	s.t.Helper()
	s.check(s.admin.CommitAllOffsets(s.t.Context(), group, kadm.Offsets{topic: {0: {Topic: topic, At: offset, LeaderEpoch: 41, Metadata: "note"}}}))
}

func (s *site) committed(group, topic string) kadm.Offset {
	offsets, _ := s.admin.FetchOffsets(s.t.Context(), group) // A group that is not there yet has none.
	if o, ok := offsets.Lookup(topic, 0); ok {
		return o.Offset
	}
	return kadm.Offset{At: -1}
}

func (s *site) awaitCommitted(group, topic string, want int64) {
	s.t.Helper()
	s.await(func() error { return same(s.committed(group, topic).At, want) })
}

// stored describes a partition at its leader: its bounds, and the offsets and checksum of each batch.
func (s *site) stored(topic string, index int) (lines []string, err error) {
	for _, n := range s.Running() {
		t := n.Cluster().View().Topic("default", topic)
		if t == nil || index >= len(t.Partitions) {
			continue
		}
		if p := n.Cluster().Partition(t.Partitions[index]); p != nil && p.Status().Leading {
			status := p.Status()
			lines = append(lines, fmt.Sprint(status.Start, status.Stable, status.End))
			for b, err := range p.Scan(status.Start) {
				if err != nil {
					return nil, err
				}
				lines = append(lines, describe(b))
			}
			return lines, nil
		}
	}
	return nil, fmt.Errorf("partition %d of %s has no leader", index, topic)
}

func describe(b record.Batch) string {
	return fmt.Sprintf("%d-%d:%x", b.BaseOffset(), b.NextOffset(), b.Contents()[1:5])
}

func (s *site) awaitSame(source *site, topic string, index int) {
	s.t.Helper()
	s.await(func() error {
		got, gotErr := s.stored(topic, index)
		want, wantErr := source.stored(topic, index)
		return errors.Join(gotErr, wantErr, same(fmt.Sprint(got), fmt.Sprint(want)))
	})
}

// readUntil gives a reader of committed data's events as OFFSET=VALUE, up to one with that value.
func (s *site) readUntil(topic, last string) (events string) {
	s.t.Helper()
	reader := s.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	for !strings.HasSuffix(events, "="+last) {
		fetches := reader.PollFetches(ctx)
		s.check(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { events = strings.TrimSpace(fmt.Sprintf("%s %d=%s", events, r.Offset, r.Value)) })
	}
	return events
}

func same[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func mentions(err error, part string) error {
	if err == nil || !strings.Contains(err.Error(), part) {
		return fmt.Errorf("got %q, want %q in it", fmt.Sprint(err), part)
	}
	return nil
}

// fetch returns an answer's body. The error of a refusal has its status too.
func (s *site) fetch(method, path string, body any) (string, error) {
	encoded, err := json.Marshal(body)
	s.check(err)
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.Running()[0].Info().Listeners[node.HTTP]+path, bytes.NewReader(encoded))
	s.check(err)
	key, err := access.ParseConnectionString(s.Running()[0].Info().ConnectionString)
	s.check(err)
	request.Header.Set("Authorization", key.Token(time.Now().Add(time.Hour)))
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	s.check(err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%d %s", response.StatusCode, text)
	}
	return string(text), err
}

const mirrors = "/api/v1/namespaces/default/mirrors"

func (s *site) ask(method, path string, body any) (report mirror.Report, err error) {
	text, err := s.fetch(method, mirrors+path, body)
	if err == nil && text != "" {
		err = json.Unmarshal([]byte(text), &report)
	}
	return report, err
}

func (s *site) do(method, path string, body any) mirror.Report {
	s.t.Helper()
	report, err := s.ask(method, path, body)
	s.check(err)
	return report
}

// specOf names a mirror as the topics that it takes.
func specOf(source *site, name string) mirror.Spec {
	return mirror.Spec{Name: name, Source: mirror.Source{Addresses: source.KafkaAddrs()}, Topics: name + ".*", Groups: name + ".*", IntervalMs: 100}
}

func (s *site) follow(source *site, name string) mirror.Report {
	s.t.Helper()
	return s.do(http.MethodPost, "", specOf(source, name))
}

func (s *site) adopt(source *site, name string) {
	s.t.Helper()
	spec := specOf(source, name)
	spec.Adopt = true
	s.do(http.MethodPost, "", spec)
}

func (s *site) act(name, verb string) mirror.Report {
	s.t.Helper()
	return s.do(http.MethodPost, "/"+name+"/"+verb, struct{}{})
}

func (s *site) awaitReport(name string, holds func(mirror.Report) bool) (report mirror.Report) {
	s.t.Helper()
	s.await(func() (err error) {
		if report, err = s.ask(http.MethodGet, "/"+name, nil); err == nil && !holds(report) {
			err = fmt.Errorf("the mirror is %+v", report)
		}
		return err
	})
	return report
}

func (s *site) awaitProblem(name, part string) mirror.Report {
	s.t.Helper()
	return s.awaitReport(name, func(r mirror.Report) bool {
		return slices.ContainsFunc(r.Problems, func(problem string) bool { return strings.Contains(problem, part) })
	})
}
