// Package protocol is what the tests and the SDK programs say to each other: one
// JSON value a line, on the program's standard input and output.
//
// The first line is a Connection. Each further line is a Command, whose last
// Reply has Done set. A program leaves out no field of what it reads.
package protocol

// The transports.
const (
	Plain     = "plain"
	TLS       = "tls"
	WebSocket = "websocket"
)

// Connection says how to reach the server.
type Connection struct {
	// ConnectionString names a port only for Plain.
	ConnectionString string `json:"connection_string"`
	Transport        string `json:"transport"`
	// Address is the host and port of the transport.
	Address string `json:"address"`
	CAFile  string `json:"ca_file"`
}

// The operations.
const (
	Describe = "describe" // the hub and one partition
	Send     = "send"     // the events as one batch
	Fill     = "fill"     // copies of one event, as many as a batch takes
	Buffer   = "buffer"   // each event by its own key, through the buffered producer
	Receive  = "receive"  // Count events, each in a Reply of its own
	Process  = "process"  // likewise without end, as an event processor that checkpoints each event
)

// Command is one thing to do with a new client.
type Command struct {
	Op        string  `json:"op"`
	Hub       string  `json:"hub"`
	Partition string  `json:"partition"` // empty: the server picks
	Key       string  `json:"key"`
	Events    []Event `json:"events"`

	Group string `json:"group"`
	// From is earliest, latest, or what At is: the offset, sequence number or time to start after.
	From       string `json:"from"`
	At         int64  `json:"at"`
	Count      int    `json:"count"`
	OwnerLevel *int64 `json:"owner_level"`
	// NamesOnly has each property reported as null, since JSON cannot hold every type.
	NamesOnly bool `json:"names_only"`
	// NoRetries is for the Python SDK, whose reader otherwise tries a refused link for ever.
	NoRetries bool `json:"no_retries"`
	// Storage is the connection string of a checkpoint store, whose container is named after the hub.
	Storage string `json:"storage"`
}

// Event is an event as an application sees it.
type Event struct {
	Body       []byte         `json:"body"`
	Properties map[string]any `json:"properties"`
	Key        string         `json:"key"`

	Partition string `json:"partition"`
	Sequence  int64  `json:"sequence"`
	Offset    string `json:"offset"`
	Enqueued  int64  `json:"enqueued"` // Unix milliseconds
	// Last is the sequence number of the partition's last event.
	Last int64 `json:"last"`
}

// Reply is a result, or one event of many.
type Reply struct {
	Done  bool   `json:"done"`
	Error string `json:"error"`
	Event *Event `json:"event"`

	Count      int      `json:"count"`
	Partitions []string `json:"partitions"`
	Begin      int64    `json:"begin"`
	Last       int64    `json:"last"`
	Empty      bool     `json:"empty"`
}
