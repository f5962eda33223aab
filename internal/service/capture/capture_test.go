package capture_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/service/capture"
)

var errOutage = errors.New("the lake is away")

// outage fails every publishing until it is ended.
func (l *lake) outage() (end func()) {
	var ended atomic.Bool
	var hook func(string, func() error) error
	hook = func(_ string, publish func() error) error {
		if ended.Load() {
			return publish()
		}
		l.once(hook)
		return errOutage
	}
	l.once(hook)
	return func() { ended.Store(true) }
}

func (p *topic) awaitFailure() {
	p.t.Helper()
	p.awaitStatus(func(s capture.Status) bool {
		return s.Failing && strings.Contains(s.LastError, errOutage.Error()) && s.BacklogEvents > 0 && s.BacklogBytes > 0
	})
}

// cases mostly wait for windows, so they all run at once whatever the number of cores.
var cases = map[string]func(*rig, *testing.T, string){
	"latest": func(r *rig, t *testing.T, name string) {
		p := r.topic(t, name, "capture.enabled=false")
		p.send("before")
		must(t, p.alter("capture.enabled=true"))
		p.send("first")
		p.wantArchive("first")
		must(t, p.alter("capture.enabled=false"))
		p.send("between")
		must(t, p.alter("capture.enabled=true"))
		p.send("second")
		p.wantArchive("first", "second")
	},
	"earliest": func(r *rig, t *testing.T, name string) {
		p := r.topic(t, name, "capture.enabled=false", "capture.start=earliest")
		p.send(numbers(0, 4)...)
		_, err := kadm.NewClient(p.kafka).DeleteRecords(t.Context(), kadm.OffsetsList{{Topic: name, At: 2}}.Offsets())
		must(t, errors.Join(err, p.alter("capture.enabled=true")))
		p.wantArchive("2", "3")
		must(t, p.alter("capture.enabled=false"))
		p.send("4")
		must(t, p.alter("capture.enabled=true"))
		p.wantArchive("2", "3", "4")
		must(t, errors.Join(p.alter("capture.enabled=false"), p.alter("capture.enabled=true", "capture.encoding=parquet")))
		p.awaitStatus(func(s capture.Status) bool { return strings.HasSuffix(s.LastFile, ".parquet") })
		p.wantArchive("2", "3", "4", "2", "3", "4")
		// An archive that capture returns to goes on from its own end.
		must(t, errors.Join(p.alter("capture.enabled=false"), p.alter("capture.enabled=true", "capture.encoding=avro")))
		p.send("5")
		p.wantArchive("2", "3", "4", "2", "3", "4", "5")
	},
	"undone": func(r *rig, t *testing.T, name string) {
		p := r.topic(t, name, "capture.start=earliest")
		p.send("once")
		p.wantArchive("once")
		end := p.outage()
		// The node need not see capture disabled, and nothing is sent that would make it look.
		must(t, p.alter("capture.encoding=parquet"))
		p.wantArchive("once")
		must(t, errors.Join(p.alter("capture.enabled=false"), p.alter("capture.enabled=true")))
		p.awaitFailure()
		// The window that is given up began at 0, but the first archive has that event.
		must(t, errors.Join(p.alter("capture.enabled=false"), p.alter("capture.enabled=true", "capture.encoding=avro")))
		p.awaitStatus(func(s capture.Status) bool { return s.NextOffset == 1 })
		end()
		p.send("more")
		p.wantArchive("once", "more")
	},
	"size": func(r *rig, t *testing.T, name string) {
		// The client compresses these to far less than the limit.
		p := r.topic(t, name, "capture.interval.seconds=900", "capture.size.bytes=10000")
		var sent []string
		for i := range 100 {
			sent = append(sent, fmt.Sprintf("%0897d", i))
		}
		p.send(append(sent, "open")...)
		p.awaitStatus(func(s capture.Status) bool { return s.NextOffset >= 90 })
		if files := p.files(); len(files[0]) != 10 || !slices.Equal(slices.Concat(files[:9]...), sent[:90]) {
			t.Errorf("%d files, the first with %d events", len(files), len(files[0]))
		}
	},
	"empty": func(r *rig, t *testing.T, name string) {
		p := r.topic(t, name, "capture.skip.empty=false")
		p.await(func() error {
			if files := p.files(); len(files) < 2 || len(slices.Concat(files...)) > 0 {
				return fmt.Errorf("the files hold %v", files)
			}
			return nil
		})
	},
	"transactions": func(r *rig, t *testing.T, name string) {
		p := r.topic(t, name)
		writer := *p
		writer.kafka = r.client(t, kgo.DefaultProduceTopic(name), kgo.TransactionalID(name))
		must(t, writer.kafka.BeginTransaction())
		writer.send("committed")
		must(t, errors.Join(writer.kafka.EndTransaction(t.Context(), kgo.TryCommit), writer.kafka.BeginTransaction()))
		writer.send("aborted")
		p.send("behind")
		p.awaitStatus(func(s capture.Status) bool { return s.NextOffset == 2 && s.BacklogEvents == 2 })
		must(t, writer.kafka.EndTransaction(t.Context(), kgo.TryAbort))
		p.wantArchive("committed", "behind")
	},
	"lost-answer": func(r *rig, t *testing.T, name string) {
		p := r.topic(t, name, "capture.encoding=Parquet")
		p.once(func(_ string, publish func() error) error { return errors.Join(publish(), errOutage) })
		p.send("once")
		p.wantArchive("once")
		p.awaitStatus(func(s capture.Status) bool { return strings.Contains(s.LastError, errOutage.Error()) })
	},
	"foreign": func(r *rig, t *testing.T, name string) {
		p := r.topic(t, name)
		taken := make(chan string, 1)
		p.once(func(file string, publish func() error) error {
			path := filepath.Join(p.dir, file)
			taken <- path
			return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("what another program wrote"), 0o600), publish())
		})
		p.send("ours")
		path := <-taken
		p.awaitStatus(func(s capture.Status) bool { return s.NextOffset == 1 })
		if content, _ := os.ReadFile(path); string(content) != "what another program wrote" {
			t.Fatalf("the other file holds %q", content)
		}
		must(t, os.Remove(path))
		p.wantArchive("ours")
	},
	"reborn": func(r *rig, t *testing.T, name string) {
		// Each event closes a window, so the names run ahead of the clock.
		p, big := r.topic(t, name, "capture.size.bytes=1024"), strings.Repeat("x", 1024)
		sent := slices.Repeat([]string{big}, 8)
		p.send(sent...)
		p.wantArchive(sent...)
		_, err := kadm.NewClient(p.kafka).DeleteTopic(t.Context(), name)
		must(t, err)
		p.kafka = r.client(t, kgo.DefaultProduceTopic(name))
		p.create()
		p.send("again")
		p.wantArchive(append(sent, "again")...)
	},
	"compacted": func(r *rig, t *testing.T, name string) {
		p := r.topic(t, name, "cleanup.policy=compact", "segment.ms=1", "max.compaction.lag.ms=1")
		end := p.outage()
		for _, value := range numbers(0, 20) {
			p.send(value)
		}
		p.awaitFailure()
		p.send("20")
		// Compaction gets its turns while three attempts fail.
		for range 3 {
			last, err := p.status()
			must(t, err)
			p.awaitStatus(func(s capture.Status) bool { return s.LastErrorTime.After(last.LastErrorTime) })
		}
		end()
		p.wantArchive(numbers(0, 21)...)
	},
	"gone": func(r *rig, t *testing.T, name string) {
		p := r.topic(t, name)
		p.outage()
		p.send("stuck")
		p.awaitFailure()
		must(t, errors.Join(p.alter("capture.enabled=false"), p.alter("capture.enabled=true", "capture.start=earliest", "capture.destination=spare")))
		p.lake = r.lakes["spare"]
		p.wantArchive("stuck")
	},
	"refusals": func(r *rig, t *testing.T, name string) {
		p := r.topic(t, name)
		for setting, want := range map[string]string{
			"capture.destination=nowhere": `no capture destination "nowhere"; it may use compacted, disk,`,
			"capture.destination=theirs":  `no capture destination "theirs"`,
			"capture.destination=default": `no capture destination "default"`,
			"capture.destination=disk":    "needs a real key",
			"capture.destination=/tmp":    "a destination's name",
			"capture.container=../x":      "lower-case letters",
			"capture.name.format={Year}":  "lacks {Namespace}, {EventHub}",
			"capture.name.format=../{Namespace}/{EventHub}/{PartitionId}/{Year}{Month}{Day}{Hour}{Minute}{Second}":  `the part ".."`,
			"capture.name.format=/{Namespace}/{EventHub}/{PartitionId}/{Year}{Month}{Day}{Hour}{Minute}{Second}":    `the part ""`,
			`capture.name.format=a\..\{Namespace}{EventHub}{PartitionId}{Year}{Month}{Day}{Hour}{Minute}{Second}`:   "the part",
			"capture.name.format={Namespace}/{EventHub}/{PartitionId}/{Year}{Month}{Day}{Hour}{Minute}{Second}{Ms}": "unknown token",
		} {
			if err := p.alter(setting); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: %v; want %q", setting, err, want)
			}
		}
		must(t, p.alter("capture.destination=/subscriptions/1/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/Spare"))
	},
}

func TestOneNode(t *testing.T) {
	t.Parallel()
	names := []string{"spare"}
	for name := range cases {
		names = append(names, name)
	}
	r := newRig(t, 1, names...)
	var running sync.WaitGroup
	for name, run := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { run(r, t, name) }) })
	}
	running.Wait()
}

func TestLeaderChanges(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, "orders", "lone")
	p := r.topic(t, "orders", "retention.bytes=1")
	if err := p.alter("capture.destination=default"); !strings.Contains(fmt.Sprint(err), "a folder that all nodes share") {
		t.Errorf("the default destination gave %v", err)
	}

	// A leader is deposed with its file in hand, and publishes it after its successor has.
	reached, proceed, result := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	release := sync.OnceFunc(func() { close(proceed) })
	defer release()
	p.once(func(_ string, publish func() error) error {
		close(reached)
		<-proceed
		err := publish()
		result <- err
		return err
	})
	p.send("0")
	p.send("1")
	<-reached
	end, deposed := p.outage(), p.leader()
	r.Isolate(deposed)
	p.await(func() error {
		if p.leader() == deposed {
			return errors.New("it still leads")
		}
		return nil
	})
	r.Heal()
	p.send("2")
	p.awaitFailure()
	end()
	p.wantArchive("0", "1", "2")
	if release(); !errors.Is(<-result, os.ErrExist) {
		t.Error("the deposed leader published a file")
	}

	// This topic's only copy is on the leader that dies next.
	lone, doomed := &topic{r, r.lakes["lone"], t, "lone", r.client(t, kgo.DefaultProduceTopic("lone"))}, p.leader()
	_, err := doomed.Cluster().CreateTopic(t.Context(), cluster.NewTopic{
		Namespace: cluster.DefaultNamespace, Name: "lone", Partitions: 1, Assignment: cluster.Assignment{{doomed.ID}},
		Settings: cluster.SetAll(map[string]string{
			"capture.enabled": "true", "capture.interval.seconds": "1", "capture.skip.empty": "true", "capture.destination": "lone",
		}),
	}, false)
	must(t, err)
	lone.send("lost")
	lone.wantArchive("lost")

	// A leader dies between publishing and saying so.
	published := make(chan struct{})
	p.once(func(_ string, publish func() error) error {
		defer close(published)
		return errors.Join(publish(), errOutage)
	})
	p.send("3")
	<-published
	doomed.Kill()
	p.send("4")
	p.wantArchive(numbers(0, 5)...)
	p.await(func() error {
		if start := p.logStart(); start != 4 {
			return fmt.Errorf("retention has left the start at %d", start)
		}
		return nil
	})

	// A recovery starts the lone topic again, so a new event has an offset that was captured.
	p.await(func() error {
		_, err := r.Running()[0].Cluster().Recover(t.Context(), cluster.Recovery{Lost: []int32{doomed.ID}})
		return err
	})
	lone.kafka = r.client(t, kgo.DefaultProduceTopic("lone"))
	lone.send("new")
	lone.wantArchive("lost", "new")
}
