package capture_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/service/capture"
	"caudal/internal/service/capture/archive"
	"caudal/internal/service/capture/store"
)

// lake is a folder whose publishing a test can interfere with.
type lake struct {
	store.Store
	dir  string
	hook atomic.Pointer[func(name string, publish func() error) error]
}

func (l *lake) Create(ctx context.Context, name string) (store.Upload, error) {
	u, err := l.Store.Create(ctx, name)
	return upload{u, l, name}, err
}

// once runs in place of the next publishing.
func (l *lake) once(hook func(name string, publish func() error) error) { l.hook.Store(&hook) }

type upload struct {
	store.Upload
	lake *lake
	name string
}

func (u upload) Publish() error {
	if hook := u.lake.hook.Swap(nil); hook != nil {
		return (*hook)(u.name, u.Upload.Publish)
	}
	return u.Upload.Publish()
}

// rig is a cluster with a lake for each of some names.
type rig struct {
	*nodetest.Cluster
	lakes map[string]*lake
}

func newRig(t *testing.T, nodes int, names ...string) *rig {
	r, config := &rig{lakes: map[string]*lake{}}, capture.Config{Destinations: map[string]*capture.Destination{}}
	for _, name := range names {
		dir := t.TempDir()
		r.lakes[name] = &lake{Store: store.Folder(dir), dir: dir}
		config.Destinations[name] = &capture.Destination{Store: r.lakes[name], Namespaces: []string{cluster.DefaultNamespace}}
	}
	config.Destinations["disk"] = &capture.Destination{Store: store.Folder(t.TempDir()), Namespaces: []string{"*"}, OnDisk: true}
	config.Destinations["theirs"] = &capture.Destination{Store: store.Folder(t.TempDir()), Namespaces: []string{"shop"}}
	r.Cluster = nodetest.Start(t, nodes, func(_ int, c *node.Config) { c.Capture = config })
	return r
}

// topic has one partition, and the lake of its name.
type topic struct {
	*rig
	*lake
	t     *testing.T
	name  string
	kafka *kgo.Client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.KafkaAddrs()...), kgo.DisableClientMetrics(), kgo.MetadataMinAge(100*time.Millisecond), kgo.ProducerLinger(0))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// topic creates one whose windows close each second and leave no empty files, unless settings say otherwise.
func (r *rig) topic(t *testing.T, name string, settings ...string) *topic {
	p := &topic{r, r.lakes[name], t, name, r.client(t, kgo.DefaultProduceTopic(name))}
	p.create(settings...)
	return p
}

func (p *topic) create(settings ...string) {
	config := map[string]*string{}
	for _, setting := range append([]string{"capture.enabled=true", "capture.interval.seconds=1", "capture.skip.empty=true", "capture.destination=" + p.name}, settings...) {
		name, value, _ := strings.Cut(setting, "=")
		config[name] = &value
	}
	_, err := kadm.NewClient(p.kafka).CreateTopic(p.t.Context(), 1, -1, config, p.name)
	must(p.t, err)
}

func (p *topic) alter(settings ...string) error {
	var changes []kadm.AlterConfig
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
	}
	answers, err := kadm.NewClient(p.kafka).AlterTopicConfigs(p.t.Context(), changes, p.name)
	if err == nil && answers[0].Err != nil {
		err = fmt.Errorf("%w: %s", answers[0].Err, answers[0].ErrMessage)
	}
	return err
}

func numbers(from, to int) (texts []string) {
	for n := from; n < to; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

func (p *topic) send(values ...string) {
	p.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, kgo.KeyStringRecord("key", value))
	}
	must(p.t, p.kafka.ProduceSync(p.t.Context(), records...).FirstErr())
}

// await fails the subtest, where the cluster's own would fail its parent.
func (p *topic) await(check func() error) {
	p.t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (p *topic) status() (capture.Status, error) {
	response, err := http.Get("http://" + p.Running()[0].Info().Listeners[node.HTTP] + "/api/v1/namespaces/default/topics/" + p.name + "/capture")
	if err != nil {
		return capture.Status{}, err
	}
	defer func() { _ = response.Body.Close() }()
	var report capture.Report
	if err := json.NewDecoder(response.Body).Decode(&report); err != nil || len(report.Partitions) != 1 {
		return capture.Status{}, fmt.Errorf("%s: %+v, %w", response.Status, report, err)
	}
	return report.Partitions[0], nil
}

func (p *topic) awaitStatus(holds func(capture.Status) bool) {
	p.t.Helper()
	p.await(func() error {
		status, err := p.status()
		if err == nil && !holds(status) {
			err = fmt.Errorf("the status is %+v", status)
		}
		return err
	})
}

// files returns the values in each file, in the order of a replay.
func (p *topic) files() (files [][]string) {
	p.t.Helper()
	entries, err := archive.List(p.t.Context(), p.Store, archive.Selection{Pattern: archive.NewPattern(cluster.DefaultNameFormat)})
	must(p.t, err)
	for _, entry := range entries {
		var values []string
		for e, err := range archive.Read(entry.Name, store.Reader(p.t.Context(), p.Store, entry.File), false) {
			must(p.t, err)
			values = append(values, string(e.Value))
		}
		files = append(files, values)
	}
	return files
}

// wantArchive waits until nothing is left to capture.
func (p *topic) wantArchive(want ...string) {
	p.t.Helper()
	p.awaitStatus(func(s capture.Status) bool {
		return s.NextOffset >= 0 && s.BacklogEvents == 0 && s.BacklogBytes == 0 && !s.Failing
	})
	if files := p.files(); !slices.Equal(slices.Concat(files...), want) {
		p.t.Fatalf("the files hold %.300v, want %.300v", files, want)
	}
}

func (p *topic) placement(n *nodetest.Node) cluster.Placement {
	return n.Cluster().View().Topic(cluster.DefaultNamespace, p.name).Partitions[0]
}

func (p *topic) leader() (leader *nodetest.Node) {
	p.await(func() error {
		for _, n := range p.Running() {
			if held := n.Cluster().Partition(p.placement(n)); held != nil && held.Status().Leading {
				leader = n
				return nil
			}
		}
		return fmt.Errorf("%s has no leader", p.name)
	})
	return leader
}

func (p *topic) logStart() int64 {
	n := p.leader()
	return int64(n.Cluster().Partition(p.placement(n)).Status().Start)
}
