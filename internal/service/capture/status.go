package capture

import "time"

// Status is how far one partition is captured.
type Status struct {
	Namespace string `json:"-"`
	Topic     string `json:"-"`
	Partition int32  `json:"partition"`
	// NextOffset is the first that is in no file yet, or -1 while that is unknown.
	NextOffset int64 `json:"next_offset"`
	// The backlog runs from there to the log's end. Its events are offsets, and its bytes are as stored.
	BacklogEvents int64 `json:"backlog_events"`
	BacklogBytes  int64 `json:"backlog_bytes"`
	// LastFile is the newest that holds events.
	LastFile     string    `json:"last_file,omitempty"`
	LastFileTime time.Time `json:"last_file_time,omitzero"`
	// Failing says that the latest attempt failed. LastError stays after that has passed.
	Failing       bool      `json:"failing"`
	LastError     string    `json:"last_error,omitempty"`
	LastErrorTime time.Time `json:"last_error_time,omitzero"`
}

// Report is a topic's capture. It has no partitions unless that is enabled.
type Report struct {
	Enabled       bool     `json:"enabled"`
	Destination   string   `json:"destination"`
	Container     string   `json:"container"`
	Encoding      string   `json:"encoding"`
	BacklogEvents int64    `json:"backlog_events"`
	BacklogBytes  int64    `json:"backlog_bytes"`
	Partitions    []Status `json:"partitions"`
}

// Statuses describes the partitions that this node captures now. It does no I/O.
func (s *Service) Statuses() []Status { return nil }
