// Package mirror copies another cluster's topics into a namespace, batch for batch and at the same offsets.
// The source is whatever speaks Kafka's protocol.
//
// Mirrors are stored in the metadata. The node that leads a partition copies it, from the end of its own
// log, so there is no position to store and nothing to repeat. Whenever it takes a partition up, it first
// compares its last batches with the source's, and halts if they differ. The metadata's leader also
// surveys the source for topics, settings and group offsets.
//
// Every method may be called on any node. Without a mirror, the service sleeps until the metadata changes.
package mirror

import (
	"fmt"
	"time"

	"caudal/internal/cluster"
)

// ErrDiverged means that a partition holds events which the source has not, or has others in their place.
var ErrDiverged = fmt.Errorf("%w: the logs have diverged", cluster.ErrInvalid)

// Source is how to reach a cluster's Kafka port.
type Source struct {
	Addresses []string `json:"addresses,omitempty" doc:"HOST:PORT of some brokers. A connection string has a default."`
	TLS       bool     `json:"tls,omitempty" doc:"Implied by ca, server_name, certificate, and a connection string that is not the emulator's."`
	Plaintext bool     `json:"plaintext,omitempty" doc:"No TLS, even with a connection string."`

	CA          string `json:"ca,omitempty" doc:"PEM certificates to trust in place of the system's."`
	ServerName  string `json:"server_name,omitempty" doc:"The name that the brokers' certificates have, if it is not their host."`
	Certificate string `json:"certificate,omitempty" doc:"A client certificate, in PEM."`
	Key         string `json:"key,omitempty" doc:"Its private key, in PEM."`

	Mechanism        string `json:"mechanism,omitempty" doc:"PLAIN, which is the default with a user, SCRAM-SHA-256 or SCRAM-SHA-512."`
	Username         string `json:"username,omitempty"`
	Password         string `json:"password,omitempty"`
	ConnectionString string `json:"connection_string,omitempty" doc:"In place of mechanism, username and password."`
}

// Spec describes a mirror to create.
type Spec struct {
	Name   string `json:"name"`
	Source Source `json:"source"`
	Topics string `json:"topics" doc:"Regular expressions, with commas between, one of which a whole name must match."`
	Groups string `json:"groups,omitempty" doc:"Likewise, the groups whose offsets are copied. The default is all."`

	NoGroups   bool  `json:"no_groups,omitempty" doc:"Copy no group's offsets."`
	IntervalMs int64 `json:"interval_ms,omitempty" doc:"How often topics, settings and group offsets are looked up. The default is 5000."`
	Adopt      bool  `json:"adopt,omitempty" doc:"Take over existing topics, which go on from their ends if their last events are the source's."`
	// Owner names the service that manages the mirror. Such a mirror also copies the schema settings,
	// topics that begin with __, and every change to a group's offsets.
	Owner string `json:"-"`
}

// Change leaves alone what it does not name.
type Change struct {
	Source     *Source `json:"source,omitempty" doc:"It replaces the whole source, secrets included."`
	Topics     *string `json:"topics,omitempty"`
	Groups     *string `json:"groups,omitempty"`
	NoGroups   *bool   `json:"no_groups,omitempty"`
	IntervalMs *int64  `json:"interval_ms,omitempty"`
	Adopt      *bool   `json:"adopt,omitempty"`
}

// Summary is a mirror's definition, without its secrets.
type Summary struct {
	Name      string              `json:"name"`
	State     cluster.MirrorState `json:"state" doc:"running, paused, promoting or promoted."`
	Created   time.Time           `json:"created"`
	Addresses []string            `json:"addresses"`
	TLS       bool                `json:"tls"`
	Mechanism string              `json:"mechanism,omitempty"`
	Username  string              `json:"username,omitempty"`

	TopicPattern string `json:"topic_pattern"`
	GroupPattern string `json:"group_pattern,omitempty"`
	NoGroups     bool   `json:"no_groups,omitempty"`
	IntervalMs   int64  `json:"interval_ms"`
	Adopt        bool   `json:"adopt,omitempty"`
	Owner        string `json:"owner,omitempty"`
}

// Report is a mirror and how far it has come. Its figures sum up its partitions'.
type Report struct {
	Summary
	CaughtUp         bool    `json:"caught_up" doc:"Every partition has all that the source last had."`
	LagEvents        int64   `json:"lag_events"`
	LagSeconds       float64 `json:"lag_seconds"`
	MissedEvents     int64   `json:"missed_events"`
	OpenTransactions int     `json:"open_transactions"`
	// Groups is how many had offsets in the mirrored topics at the last survey.
	Groups   int           `json:"groups"`
	Surveyed time.Time     `json:"surveyed,omitzero"`
	Problems []string      `json:"problems"`
	Topics   []TopicReport `json:"topics"`
}

// TopicReport has no partitions for a topic that cannot be mirrored.
type TopicReport struct {
	Name       string            `json:"name"`
	Problem    string            `json:"problem,omitempty"`
	Partitions []PartitionReport `json:"partitions"`
}

// PartitionReport is how far one partition is copied.
type PartitionReport struct {
	Partition int32 `json:"partition"`
	End       int64 `json:"end" doc:"The next offset here, or -1 while the partition has no leader."`
	SourceEnd int64 `json:"source_end" doc:"The next offset at the source when it was last heard, or -1."`
	// Checked says that the log is known to be a part of the source's.
	Checked    bool    `json:"checked"`
	LagEvents  int64   `json:"lag_events"`
	LagSeconds float64 `json:"lag_seconds"`

	OpenTransactions int    `json:"open_transactions,omitempty"`
	MissedEvents     int64  `json:"missed_events,omitempty" doc:"Offsets that the source deleted before they were copied."`
	LastGap          *Gap   `json:"last_gap,omitempty"`
	Halted           bool   `json:"halted,omitempty" doc:"The logs differ, so nothing is copied."`
	Problem          string `json:"problem,omitempty"`
}

// Gap is the offsets in [From, To), which the source deleted before they were copied.
type Gap struct {
	From int64     `json:"from"`
	To   int64     `json:"to"`
	Time time.Time `json:"time"`
}

// Status is a partition that this node copies.
type Status struct {
	Namespace, Mirror, Topic string
	PartitionReport
}
