package event

import "caudal/internal/event/amqptype"

// AppendText appends what a Kafka reader sees of a property that is not null.
func AppendText(dst []byte, v amqptype.Value) []byte { return appendText(dst, v) }
