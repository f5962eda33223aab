// Package protocol is what the test driver and the client programs say to each other: one JSON object per line.
//
// A program reads a Connection from standard input, then Commands, and prints one Reply to each. It closes its client
// and exits when the input ends. Any error ends it with a message on standard error and a non-zero status.
package protocol

// Connection says how to reach a server, always by SASL PLAIN over TLS.
type Connection struct {
	Address  string `json:"address"`
	User     string `json:"user"`
	Password string `json:"password"`
	CAFile   string `json:"ca_file"`
	ClientID string `json:"client_id"`
}

// Op names a Command.
type Op string

const (
	// OpenProducer replaces the producer with one that uses Codec, Acks and Idempotent.
	OpenProducer Op = "open-producer"
	// Send writes Events to Topic, waits for all of them, and replies with Acks.
	Send Op = "send"
	// Consume reads Topics as a member of Group, with Assignor and Instance, and commits as it goes. It prints a Reply
	// for each event and each loss of partitions, until the input ends.
	Consume Op = "consume"

	// These reply with Values, if they have a result.

	OffsetAt     Op = "offset-at"     // of the first event at or after time Number in partition 0 of Topic
	Brokers      Op = "brokers"       // their addresses
	Topics       Op = "topics"        // their names
	CreateTopic  Op = "create-topic"  // with Number partitions
	GrowTopic    Op = "grow-topic"    // to Number partitions
	Partitions   Op = "partitions"    // how many Topic has
	SetRetention Op = "set-retention" // retention.ms of Topic, to Number
	Retention    Op = "retention"     // retention.ms of Topic
	DeleteTopic  Op = "delete-topic"
	Groups       Op = "groups"      // their names
	GroupState   Op = "group-state" // in any letter case
	Committed    Op = "committed"   // the offset of Group in partition 0 of Topic
	DeleteGroup  Op = "delete-group"
)

// Assignors, by their names on the wire. KafkaJS has only its own, which is eager.
const (
	Eager       = "range"
	Cooperative = "cooperative-sticky"
	// ServerSide stands for group.protocol=consumer. With it, a topic that starts with ^ is a pattern.
	ServerSide = "uniform"
)

type Command struct {
	Op         Op       `json:"op"`
	Topic      string   `json:"topic"`
	Topics     []string `json:"topics"`
	Group      string   `json:"group"`
	Number     int64    `json:"number"`
	Codec      string   `json:"codec"` // none, gzip, snappy, lz4 or zstd
	Acks       int      `json:"acks"`  // 0, 1, or -1 for all
	Idempotent bool     `json:"idempotent"`
	Events     []Event  `json:"events"`
	Assignor   string   `json:"assignor"`
	Instance   string   `json:"instance"` // of a static member, else empty
}

type Reply struct {
	Values  []string   `json:"values,omitempty"`
	Acks    []Position `json:"acks,omitempty"` // in the order of the Events
	Event   *Event     `json:"event,omitempty"`
	Revoked []int32    `json:"revoked,omitempty"`
}

type Position struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// Event carries bytes as base64, so null and empty stay apart. Topic and Position are set only by consumers.
type Event struct {
	Topic string `json:"topic"`
	Position
	Timestamp int64    `json:"timestamp"` // milliseconds
	Key       []byte   `json:"key"`
	Value     []byte   `json:"value"`
	Headers   []Header `json:"headers,omitempty"`
}

type Header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}
