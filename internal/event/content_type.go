package event

import (
	"caudal/internal/event/amqptype"
	"caudal/internal/record"
)

// ContentType is the content-type property of the message that a record was packed from, or nil.
func ContentType(r *record.Record) []byte {
	const contentTypeAt = 6
	var properties [contentTypeAt + 1]amqptype.Value
	_, x := splitExtras(r)
	x[tagProperties].Fields(properties[:])
	return properties[contentTypeAt].Bytes()
}
