package monitor

import "time"

// Flow is traffic per second.
type Flow struct {
	EventsIn  float64 `json:"events_in"`
	BytesIn   float64 `json:"bytes_in"`
	EventsOut float64 `json:"events_out"`
	BytesOut  float64 `json:"bytes_out"`
	// Requests counts the batches that were sent and the reads that gave events or failed.
	Requests     float64 `json:"requests"`
	Throttled    float64 `json:"throttled"`
	UserErrors   float64 `json:"user_errors"`
	ServerErrors float64 `json:"server_errors"`
}

// Point is the traffic of the step that begins at Time.
type Point struct {
	Time time.Time `json:"time"`
	Flow
}

// TopicFlow is one topic's part of the traffic.
type TopicFlow struct {
	Namespace string `json:"namespace"`
	Topic     string `json:"topic"`
	Flow
}

// Rates is the recent traffic of a topic, a namespace or the cluster, over all nodes.
type Rates struct {
	// Now and Topics are averages over the last minute. Topics leaves out those that were idle.
	Now    Flow        `json:"now"`
	Topics []TopicFlow `json:"topics"`
	// Points cover the last 15 minutes, oldest first, without gaps.
	Points      []Point `json:"points"`
	StepSeconds int     `json:"step_seconds"`
	Connections int64   `json:"connections"`
	// Limit is what the namespace's units allow per second. It is absent if nothing limits it.
	Limit *Limit `json:"limit,omitempty"`
	// MissingNodes did not answer, so their part is left out.
	MissingNodes []int32 `json:"missing_nodes"`
}

// Limit is what a namespace's units come to.
type Limit struct {
	Units     int     `json:"units"`
	EventsIn  float64 `json:"events_in"`
	BytesIn   float64 `json:"bytes_in"`
	EventsOut float64 `json:"events_out"`
	BytesOut  float64 `json:"bytes_out"`
}

// The protocols whose readers have a lag.
const (
	Kafka = "kafka"
	AMQP  = "amqp"
)

// LagPoint is how far a group is behind: the sum of its unread events, and the age of the oldest.
type LagPoint struct {
	Time    time.Time `json:"time"`
	Events  int64     `json:"events"`
	Seconds float64   `json:"seconds"`
}

// GroupLag is the present lag of a Kafka group over all of its topics, or of a hub's consumer group.
type GroupLag struct {
	Group    string `json:"group"`
	Protocol string `json:"protocol"`
	// Topic is set for AMQP only, where a group belongs to one hub.
	Topic string `json:"topic,omitempty"`
	LagPoint
	// Topics are those in which the group has a position, in order of name.
	Topics []TopicLag `json:"topics"`
	// History is oldest first. A node records it for an hour after it was last asked, and keeps that much.
	History []LagPoint `json:"history"`
}

// TopicLag is one topic's part of a group's lag.
type TopicLag struct {
	Topic   string  `json:"topic"`
	Events  int64   `json:"events"`
	Seconds float64 `json:"seconds"`
}

// Lags are the groups of a namespace, in order of name.
type Lags struct {
	Groups       []GroupLag `json:"groups"`
	MissingNodes []int32    `json:"missing_nodes"`
}

// Alert is a condition that holds now. Its name is that of the rule for Prometheus.
type Alert struct {
	Name string `json:"name"`
	// Severity is "warning" or "critical".
	Severity  string `json:"severity"`
	Summary   string `json:"summary"`
	Namespace string `json:"namespace,omitempty"`
	Topic     string `json:"topic,omitempty"`
	Group     string `json:"group,omitempty"`
	Node      int32  `json:"node_id,omitempty"`
}

// Alerts has the critical ones first.
type Alerts struct {
	Alerts []Alert `json:"alerts"`
}
