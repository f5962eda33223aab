package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/changes"
	"caudal/internal/service/connect/postgres/tables"
	"caudal/internal/service/reach"
)

// Event is a record as JsonConverter stores it. A null key or value is empty.
type Event struct {
	Topic, Key, Value string
	Headers           map[string]string
}

// envOf has a plugin's defaults, and then settings written as NAME=VALUE.
func envOf(p *plugin.Plugin, name string, settings ...string) plugin.Env {
	config := plugin.Config{}
	for _, s := range p.Settings {
		config[s.Name] = s.Default
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		config[name] = value
	}
	return plugin.Env{Namespace: "default", Connector: name, Config: config, Reach: reach.Policy{Loopback: true}, Logger: slog.New(slog.DiscardHandler)}
}

// Capture runs the source in this process, where a test can fail it at an exact point. It stands in for the runtime.
type Capture struct {
	t   *testing.T
	env plugin.Env
	// crash, if set, is asked before each record and each commit. It is given the records that are not yet committed.
	crash func(open int, committing bool) bool

	open      []Event
	mu        sync.Mutex
	events    []Event
	rejected  []string
	positions []plugin.Position
}

var errCrash = errors.New("the test has crashed the task")

// Capture prepares a source whose slot, publication and topics are named after the database.
func (d Database) Capture(settings ...string) *Capture {
	return &Capture{t: d.t, env: envOf(changes.Plugin(), d.Name, append([]string{
		"database.hostname=127.0.0.1", "database.port=" + d.Port, "database.user=shop", "database.dbname=" + d.Name,
		"topic.prefix=" + d.Name, "slot.name=" + d.Name, "publication.name=" + d.Name,
	}, settings...)...)}
}

func (c *Capture) run(ctx context.Context) error {
	c.open = nil
	source, err := changes.Plugin().NewSource(ctx, c.env)
	if err != nil {
		return err
	}
	return source.Run(ctx, c)
}

// Follow runs the source, again after each error that may pass, until stop is called or the test ends.
// It returns when the first position is committed.
func (c *Capture) Follow() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		err := c.run(ctx)
		for ctx.Err() == nil && (plugin.IsRetry(err) || errors.Is(err, errCrash)) {
			err = c.run(ctx)
		}
		if ctx.Err() == nil {
			c.t.Errorf("the source has failed: %v", err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(stop)
	require.Eventually(c.t, func() bool { return c.Positions() != nil || c.t.Failed() }, patience, poll)
	return stop
}

// Await returns all committed events once there are at least that many.
func (c *Capture) Await(count int) (events []Event) {
	c.t.Helper()
	assert.Eventually(c.t, func() bool { return len(c.committed()) >= count || c.t.Failed() }, patience, poll)
	events = c.committed()
	require.GreaterOrEqual(c.t, len(events), count)
	return events
}

func (c *Capture) committed() []Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.events)
}

// Positions is part of plugin.Output.
func (c *Capture) Positions() []plugin.Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.positions
}

// Emit is part of plugin.Output.
func (c *Capture) Emit(_ context.Context, r plugin.Record) error {
	if c.crash != nil && c.crash(len(c.open), false) {
		return errCrash
	}
	encode := func(d plugin.Data) string {
		if d.Value == nil {
			return ""
		} else if !c.env.Config.Bool("value.converter.schemas.enable") {
			return fmt.Sprintf("%s", d.Value)
		}
		return fmt.Sprintf(`{"schema":%s,"payload":%s}`, d.Schema, d.Value)
	}
	e := Event{r.Topic, encode(r.Key), encode(r.Value), map[string]string{}}
	for _, h := range r.Headers {
		e.Headers[h.Key] = string(h.Value)
	}
	c.open = append(c.open, e)
	return nil
}

// Reject is part of plugin.Output.
func (c *Capture) Reject(_ context.Context, r plugin.Record, reason error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rejected = append(c.rejected, fmt.Sprintf("%v %s", reason, r.Value.Bytes))
	return nil
}

// Commit is part of plugin.Output.
func (c *Capture) Commit(_ context.Context, positions ...plugin.Position) error {
	if c.crash != nil && c.crash(len(c.open), true) {
		return errCrash
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events, c.positions, c.open = append(c.events, c.open...), positions, nil
	return nil
}

// Parse reads JSON with every digit of its numbers. The empty text is null.
func Parse(t *testing.T, text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(text, "null")))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value), text)
	return value
}

// Sink is the sink in this process.
type Sink struct {
	t    *testing.T
	sink plugin.Sink
}

func (d Database) sinkEnv(settings ...string) plugin.Env {
	return envOf(tables.Plugin(), d.t.Name(), append([]string{
		"connection.url=jdbc:postgresql://127.0.0.1:" + d.Port + "/" + d.Name, "connection.username=shop",
	}, settings...)...)
}

// Sink connects one to the database.
func (d Database) Sink(settings ...string) Sink {
	sink, err := tables.Plugin().NewSink(d.t.Context(), d.sinkEnv(settings...))
	require.NoError(d.t, err)
	d.t.Cleanup(func() { require.NoError(d.t, sink.Close()) })
	return Sink{d.t, sink}
}

// Put writes one batch, and returns the reasons for rejections by the records' places in it.
func (s Sink) Put(events ...Event) (rejected map[int]string, err error) {
	records := make([]plugin.Record, len(events))
	for i, e := range events {
		records[i] = plugin.Record{Topic: e.Topic, Offset: int64(i), Value: plugin.Data{Value: Parse(s.t, e.Value)}}
		if e.Key != "" {
			records[i].Key.Value = e.Key
		}
	}
	rejected = map[int]string{}
	return rejected, s.sink.Put(s.t.Context(), records, func(i int, reason error) error {
		rejected[i] = reason.Error()
		return nil
	})
}

// Accept writes a batch of which nothing may be rejected.
func (s Sink) Accept(events ...Event) {
	s.t.Helper()
	rejected, err := s.Put(events...)
	require.NoError(s.t, err)
	require.Empty(s.t, rejected)
}
