package event

import (
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"caudal/internal/event/amqptype"
)

// AppendText appends what a Kafka reader sees of a property that is not null.
// A value with no natural text stays in its AMQP encoding.
func AppendText(dst []byte, v amqptype.Value) []byte {
	switch v.Kind() {
	case amqptype.String, amqptype.Symbol, amqptype.Binary:
		return append(dst, v.Bytes()...)
	case amqptype.Bool:
		return strconv.AppendBool(dst, v.Bool())
	case amqptype.Unsigned:
		return strconv.AppendUint(dst, v.Uint(), 10)
	case amqptype.Signed:
		n, _ := v.Int()
		return strconv.AppendInt(dst, n, 10)
	case amqptype.Float:
		x, bits := v.Float()
		if size := math.Abs(x); size != 0 && (size < 1e-6 || size >= 1e21) { // as JSON chooses
			return strconv.AppendFloat(dst, x, 'e', -1, bits)
		}
		return strconv.AppendFloat(dst, x, 'f', -1, bits)
	case amqptype.Char:
		return utf8.AppendRune(dst, rune(v.Uint()))
	case amqptype.Timestamp:
		ms, _ := v.Int()
		return time.UnixMilli(ms).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000Z")
	case amqptype.UUID:
		b := v.Bytes()
		return fmt.Appendf(dst, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	case amqptype.Described:
		_, inner := v.Described()
		return AppendText(dst, inner)
	}
	return append(dst, v...)
}

// appendPlain encodes a header's value that nothing gives a type.
func appendPlain(e amqptype.Encoder, value []byte) amqptype.Encoder {
	switch {
	case value == nil:
		return e.Null()
	case utf8.Valid(value):
		return e.StringBytes(value)
	}
	return e.Binary(value)
}

// isPlain reports whether appendPlain restores a property from its text.
func isPlain(v amqptype.Value) bool {
	kind := v.Kind()
	return kind == amqptype.String || kind == amqptype.Null || kind == amqptype.Binary && !utf8.Valid(v.Bytes())
}
