package connect_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"caudal/internal/service/connect/plugin"
)

// scripts say what the connectors of a test do. They are found by namespace and connector.
var scripts sync.Map

type (
	sourceScript func(ctx context.Context, node int, env plugin.Env, out plugin.Output) error
	sinkScript   func(ctx context.Context, node int, env plugin.Env, records []plugin.Record, reject plugin.Reject) error
)

type scripted struct {
	node int
	env  plugin.Env
}

func (s scripted) script() any {
	found, _ := scripts.Load(s.env.Namespace + "/" + s.env.Connector)
	return found
}

func (s scripted) Run(ctx context.Context, out plugin.Output) error {
	if run, ok := s.script().(sourceScript); ok {
		return run(ctx, s.node, s.env, out)
	}
	return nil
}

func (s scripted) Put(ctx context.Context, records []plugin.Record, reject plugin.Reject) error {
	if put, ok := s.script().(sinkScript); ok {
		return put(ctx, s.node, s.env, records, reject)
	}
	return nil
}

func (scripted) Flush(context.Context) error { return nil }
func (scripted) Close() error                { return nil }

// pluginsOf are those of the node with that index.
func pluginsOf(node int) []*plugin.Plugin {
	newSource := func(_ context.Context, env plugin.Env) (plugin.Source, error) { return scripted{node, env}, nil }
	newSink := func(_ context.Context, env plugin.Env) (plugin.Sink, error) { return scripted{node, env}, nil }
	settings := []plugin.Setting{
		{Name: "host", Destination: true},
		{Name: "password", Type: plugin.Password},
		{Name: "mode", Default: "fast", Choices: []string{"fast", "safe"}},
	}
	check := func(env plugin.Env) error {
		if env.Config["host"] == "nowhere" {
			return plugin.Invalid("host", "it does not take %s", env.Config["password"])
		}
		return nil
	}
	return []*plugin.Plugin{
		{Class: "Spring", Aliases: []string{"org.example.SpringSourceConnector"}, Settings: settings, Check: check, NewSource: newSource},
		{Class: "Drain", Settings: settings, Parallel: true, NewSink: newSink},
		{Class: "Cellar", Files: true, NewSink: newSink},
	}
}

func counted(n int) plugin.Position {
	return plugin.Position{Partition: json.RawMessage(`{"input": "counter"}`), Offset: fmt.Appendf(nil, `{"next":%d}`, n)}
}

// nextOf is where a source that commits counted positions goes on.
func nextOf(out plugin.Output) int {
	var offset struct{ Next int }
	for _, p := range out.Positions() {
		must(0, json.Unmarshal(p.Offset, &offset))
	}
	return offset.Next
}

// emitting gives the records once, in one transaction.
func emitting(records ...plugin.Record) sourceScript {
	return func(ctx context.Context, _ int, _ plugin.Env, out plugin.Output) error {
		for _, r := range records[nextOf(out):] {
			if err := out.Emit(ctx, r); err != nil {
				return err
			}
		}
		return out.Commit(ctx, counted(len(records)))
	}
}

// tank keeps what its sinks take. They reject the value "bad", and then take nothing of the batch unless they may go on.
type tank struct {
	mu      sync.Mutex
	records []plugin.Record
}

func (k *tank) put(_ context.Context, _ int, _ plugin.Env, records []plugin.Record, reject plugin.Reject) error {
	var taken []plugin.Record
	for i, r := range records {
		if r.Value.Value != "bad" {
			taken = append(taken, r)
		} else if err := reject(i, errors.New("it is bad")); err != nil {
			return err
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.records = append(k.records, taken...)
	return nil
}

func (k *tank) all() []plugin.Record {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.records)
}

// String lists the values.
func (k *tank) String() string {
	var values []any
	for _, r := range k.all() {
		values = append(values, r.Value.Value)
	}
	return fmt.Sprint(values)
}
