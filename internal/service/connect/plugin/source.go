package plugin

import (
	"context"
	"encoding/json"
)

// Source brings events in.
type Source interface {
	// Run starts from out's positions, and goes on until ctx ends or it fails. It releases
	// what it holds before it returns. What it has emitted and not committed is then aborted.
	// With nil, the source has no more to give, and its task idles.
	Run(ctx context.Context, out Output) error
}

// Output is a source's transaction. An error from it ends the run, and Run returns it, wrapped in where the record is from if that helps.
type Output interface {
	// Positions are those last committed, or set by a user while the connector was stopped. A source checks their form.
	Positions() []Position
	// Emit adds a record, whose topic is created if it is missing. The record is encoded
	// before Emit returns, and memory stays bounded however many are emitted before a Commit.
	Emit(ctx context.Context, r Record) error
	// Reject is for input that cannot be made a record. r holds what there is of it, in Value.Bytes.
	// With nil, it goes to the dead-letter topic as part of the transaction, and the source goes on.
	Reject(ctx context.Context, r Record, reason error) error
	// Commit makes the records since the last Commit visible, and stores the positions, all or nothing.
	// There may be no records. Once it has returned nil, no later task starts before these positions,
	// so the source may let go of what precedes them. It takes a few milliseconds.
	//
	// Readers of committed data see none of a transaction until then. So a snapshot that is
	// emitted whole before one Commit is seen exactly once, whatever crashes meanwhile.
	Commit(ctx context.Context, positions ...Position) error
}

// Position says how far a source has come in one of its inputs. Both parts are JSON objects.
type Position struct {
	// Partition names the input, such as {"filename":"app.log"}. The runtime sorts its keys and removes spaces.
	Partition json.RawMessage `json:"partition"`
	// Offset is nil to forget the input.
	Offset json.RawMessage `json:"offset"`
}
