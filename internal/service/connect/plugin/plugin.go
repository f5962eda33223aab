// Package plugin is all that a connector's package needs: it exports one Plugin, and the runtime does the rest.
//
// The runtime checks the settings, places and fences the tasks, converts and transforms
// records, retries, keeps positions and hides secrets. It calls a Source or a Sink from one
// goroutine, and makes a new one whenever a task starts. Every call must return soon after
// its context ends. An error stops the task, unless it is marked with Retry.
package plugin

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"caudal/internal/service/reach"
)

// Plugin describes a class of connectors. Exactly one of NewSource and NewSink is set.
type Plugin struct {
	// Class is the value of connector.class, and Aliases are other values that mean the same.
	Class   string
	Aliases []string
	// Settings are those beyond the runtime's. One that has the name of a runtime's setting changes only its default.
	Settings []Setting
	// Files says that it reads or writes a node's files. It then takes a real credential
	// to create or change, and its task runs on the node that the setting "node" names.
	Files bool
	// Parallel lets a sink have up to tasks.max tasks, which share the partitions. Others have one task.
	Parallel bool
	// Check reports what is wrong with settings that are each valid alone. It may be nil, runs on any node, and
	// connects to nothing. Its error should be made of Invalid, joined by errors.Join if there are several.
	Check func(Env) error

	NewSource func(context.Context, Env) (Source, error)
	NewSink   func(context.Context, Env) (Sink, error)
}

// Env is what a task is given.
type Env struct {
	Namespace, Connector string
	// Task counts from 0 to Tasks-1.
	Task, Tasks int
	Config      Config
	// Reach is the only way to files and hosts.
	Reach reach.Policy
	// Logger names the connector and the task, and hides the connector's secrets.
	Logger *slog.Logger
	// Hide replaces those secrets. Errors need it only for a text that they cut short, since half a secret is not recognised.
	Hide *strings.Replacer
}

// A Transform changes a record in place, and reports false to leave it out. It runs before a source's record is
// encoded, and after a sink's is decoded. If it changes a key or a value, it sets a new Data. An error rejects the record.
type Transform func(*Record) (keep bool, err error)

type retriable struct{ error }

func (r retriable) Unwrap() error { return r.error }

// Retry marks an error that may pass, such as a lost connection. The task stays RUNNING, shows the error and backs
// off, for as long as errors.retry.timeout allows. Then the runtime repeats a sink's call, or makes a source anew.
func Retry(err error) error {
	if err == nil {
		return nil
	}
	return retriable{err}
}

// IsRetry reports whether Retry has marked the error.
func IsRetry(err error) bool {
	_, marked := errors.AsType[retriable](err)
	return marked
}
