// Package api has the JSON of Kafka Connect's REST API, for its server and its clients, and the figures for monitoring.
package api

import "caudal/internal/service/connect/plugin"

// Prefix is where the API is served.
const Prefix = "/connect"

// Hidden stands for a secret in every answer. Sent back, it keeps the stored secret.
const Hidden = "[hidden]"

// State is that of a connector or a task.
type State string

// The states.
const (
	Unassigned State = "UNASSIGNED"
	Running    State = "RUNNING"
	Paused     State = "PAUSED"
	Stopped    State = "STOPPED"
	Failed     State = "FAILED"
	Restarting State = "RESTARTING"
)

// The types of connectors.
const (
	Source = "source"
	Sink   = "sink"
)

// Error is the body of every refusal.
type Error struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

// Server answers GET /.
type Server struct {
	Version   string `json:"version"`
	Commit    string `json:"commit"`
	ClusterID string `json:"kafka_cluster_id"`
}

// Create is the body of POST /connectors.
type Create struct {
	Name         string `json:"name"`
	Config       Config `json:"config"`
	InitialState State  `json:"initial_state,omitempty"`
}

// TaskID names a task.
type TaskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

// Info is a connector's definition.
type Info struct {
	Name   string   `json:"name"`
	Config Config   `json:"config"`
	Tasks  []TaskID `json:"tasks"`
	Type   string   `json:"type"`
}

// TaskInfo is an item of GET /connectors/{name}/tasks.
type TaskInfo struct {
	ID     TaskID `json:"id"`
	Config Config `json:"config"`
}

// Standing is a state, and the node that it holds on.
type Standing struct {
	State    State  `json:"state"`
	WorkerID string `json:"worker_id"`
	// Trace says why a task has failed, or what a running one is retrying.
	Trace string `json:"trace,omitempty"`
}

// TaskStatus is a task's standing.
type TaskStatus struct {
	ID int `json:"id"`
	Standing
}

// Status answers GET /connectors/{name}/status.
type Status struct {
	Name      string       `json:"name"`
	Connector Standing     `json:"connector"`
	Tasks     []TaskStatus `json:"tasks"`
	Type      string       `json:"type"`
}

// Expanded is a value of the map by name that answers GET /connectors?expand=status&expand=info.
type Expanded struct {
	Status *Status `json:"status,omitempty"`
	Info   *Info   `json:"info,omitempty"`
}

// Topics is the value of the map by name that answers GET /connectors/{name}/topics.
type Topics struct {
	Topics []string `json:"topics"`
}

// Offsets are a connector's positions. A sink's have the parts SinkPartition and SinkOffset.
type Offsets struct {
	Offsets []plugin.Position `json:"offsets"`
}

// SinkPartition names an input of a sink.
type SinkPartition struct {
	Topic     string `json:"kafka_topic"`
	Partition int32  `json:"kafka_partition"`
}

// SinkOffset is the next offset that a sink reads.
type SinkOffset struct {
	Offset int64 `json:"kafka_offset"`
}

// Message answers a change of offsets.
type Message struct {
	Message string `json:"message"`
}

// Plugin is an item of GET /connector-plugins.
type Plugin struct {
	Class   string `json:"class"`
	Type    string `json:"type"`
	Version string `json:"version"`
}

// Definition is an item of GET /connector-plugins/{class}/config.
type Definition struct {
	Name          string      `json:"name"`
	Type          plugin.Type `json:"type"`
	Required      bool        `json:"required"`
	DefaultValue  *string     `json:"default_value"`
	Importance    string      `json:"importance"`
	Documentation string      `json:"documentation"`
	Group         string      `json:"group"`
	Width         string      `json:"width"`
	DisplayName   string      `json:"display_name"`
	Dependents    []string    `json:"dependents"`
	Order         int         `json:"order"`
}

// Value is the verdict on one setting.
type Value struct {
	Name              string   `json:"name"`
	Value             *string  `json:"value"`
	RecommendedValues []string `json:"recommended_values"`
	Errors            []string `json:"errors"`
	Visible           bool     `json:"visible"`
}

// Checked is a setting's definition, which is nil for an unknown one, and the verdict on it.
type Checked struct {
	Definition *Definition `json:"definition"`
	Value      Value       `json:"value"`
}

// Validation answers PUT /connector-plugins/{class}/config/validate.
type Validation struct {
	Name       string    `json:"name"`
	ErrorCount int       `json:"error_count"`
	Groups     []string  `json:"groups"`
	Configs    []Checked `json:"configs"`
}
