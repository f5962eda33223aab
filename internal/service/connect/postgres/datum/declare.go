package datum

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

// declarations gives the type of a new column by its schema's name or, failing that, its type.
var declarations = map[string]string{
	"boolean": "boolean", "int8": "smallint", "int16": "smallint", "int32": "integer", "int64": "bigint",
	"float": "real", "double": "double precision", "string": "text", "bytes": "bytea",

	decimalName: "numeric", variableDecimalName: "numeric", bitsName: "bit varying",
	jsonName: "jsonb", uuidName: "uuid", xmlName: "xml", pointName: "point",
	dateName: "date", connectDateName: "date", "io.debezium.time.IsoDate": "date",
	timeName: "time(3)", connectTimeName: "time(3)", microTimeName: "time", nanoTimeName: "time", "io.debezium.time.IsoTime": "time",
	stampName: "timestamp(3)", connectStampName: "timestamp(3)", microStampName: "timestamp", nanoStampName: "timestamp",
	"io.debezium.time.IsoTimestamp": "timestamp", zonedStampName: "timestamptz", zonedTimeName: "timetz",
	durationName: "interval", intervalName: "interval",
}

// maxBits is the longest string of bits that a new column is padded to.
const maxBits = 1 << 16

// Declare returns the SQL type of a new column for a field. No part of it is the event's text.
// It is empty for a null without a schema, which says nothing of its type.
func Declare(value any, schema *Schema) string {
	if schema != nil {
		return schema.declare()
	}
	switch value.(type) {
	case nil:
		return ""
	case bool:
		return "boolean"
	case string:
		return "text"
	case []byte:
		return "bytea"
	case json.Number: // JSON's 10 may be followed by 10.5.
		return "numeric"
	case int64:
		return "bigint"
	case float64:
		return "double precision"
	case time.Time:
		return "timestamptz"
	}
	return "jsonb"
}

func (s *Schema) declare() string {
	number := func(parameter string) int {
		n, _ := strconv.Atoi(s.Parameters[parameter]) // 0 leaves the type without a bound.
		return n
	}
	precision, scale, length := number("connect.decimal.precision"), number("scale"), number("length")
	switch {
	case s.Name == decimalName && precision > 0 && precision <= 1000 && scale >= 0 && scale <= precision:
		return fmt.Sprintf("numeric(%d,%d)", precision, scale)
	case s.Name == bitsName && length > 0 && length <= maxBits:
		return fmt.Sprintf("bit(%d)", length)
	case declarations[s.Name] != "":
		return declarations[s.Name]
	case declarations[s.Type] != "":
		return declarations[s.Type]
	case s.Type == "array" && s.Items != nil && s.Items.Type != "array" && (declarations[s.Items.Name] != "" || declarations[s.Items.Type] != ""):
		return s.Items.declare() + "[]"
	}
	return "jsonb"
}
