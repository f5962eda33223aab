package event

import (
	"caudal/internal/event/amqptype"
	"caudal/internal/record"
)

// contentTypeAt is its place among a message's properties.
const contentTypeAt = 6

// WithContentType is the reserved header of a message whose only property is its content type.
func WithContentType(contentType string) record.Header {
	e, list := amqptype.Encoder{extrasVersion, tagProperties}.List()
	for range contentTypeAt {
		e = e.Null()
	}
	return record.Header{Key: ReservedHeader, Value: e.Symbol(contentType).End(list, contentTypeAt+1)}
}

// ContentType is the content-type property of the message that a record was packed from, or nil.
func ContentType(r *record.Record) []byte {
	var properties [contentTypeAt + 1]amqptype.Value
	_, x := splitExtras(r)
	x[tagProperties].Fields(properties[:])
	return properties[contentTypeAt].Bytes()
}
