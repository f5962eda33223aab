package datum

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"caudal/internal/service/connect/render"
)

// Codec writes the values of one type. It is not for concurrent use.
type Codec struct {
	Schema Schema
	// Append adds the JSON of a value that is not null.
	Append appender
}

type appender = func(dst []byte, text string) ([]byte, error)

// Codec returns how Debezium writes a type.
func (m Modes) Codec(t Type) Codec {
	switch {
	case t.Element != nil:
		return arrayCodec(m.Codec(*t.Element))
	case t.Labels != nil:
		schema := logical("string", EnumName)
		schema.Parameters = map[string]string{"allowed": strings.Join(t.Labels, ",")}
		return Codec{schema, appendText}
	}
	switch t.Name {
	case "bool":
		return Codec{Schema{Type: "boolean"}, appendBool}
	case "int2":
		return Codec{Schema{Type: "int16"}, appendNumber}
	case "int4":
		return Codec{Schema{Type: "int32"}, appendNumber}
	case "int8", "oid":
		return Codec{Schema{Type: "int64"}, appendNumber}
	case "float4":
		return Codec{Schema{Type: "float"}, appendNumber}
	case "float8":
		return Codec{Schema{Type: "double"}, appendNumber}
	case "numeric":
		return m.numericCodec(t.Modifier)
	case "money":
		return m.moneyCodec()
	case "bit", "varbit":
		return bitsCodec(t.Modifier)
	case "bytea":
		return m.binaryCodec()
	case "date", "time", "timetz", "timestamp", "timestamptz", "interval":
		return m.temporalCodec(t)
	case "json", "jsonb":
		return Codec{logical("string", jsonName), appendText}
	case "hstore":
		return Codec{logical("string", jsonName), appendHstore}
	case "uuid":
		return Codec{logical("string", uuidName), appendText}
	case "xml":
		return Codec{logical("string", xmlName), appendText}
	case "ltree":
		return Codec{logical("string", ltreeName), appendText}
	case "point":
		return Codec{pointSchema(), appendPoint}
	}
	return Codec{Schema{Type: "string"}, appendText}
}

// AppendString adds text as a JSON string.
func AppendString(dst []byte, text string) []byte {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		quoted, _ := json.Marshal(text) // A string always has an encoding.
		return append(dst, quoted...)
	}
	return append(append(append(dst, '"'), text...), '"')
}

func appendText(dst []byte, text string) ([]byte, error) { return AppendString(dst, text), nil }

func appendBase64(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

func appendBool(dst []byte, text string) ([]byte, error) {
	return strconv.AppendBool(dst, text == "t" || text == "1"), nil
}

func appendNumber(dst []byte, text string) ([]byte, error) {
	if _, special := specialNumbers[text]; special {
		return AppendString(dst, text), nil
	}
	return append(dst, text...), nil
}

func (m Modes) binaryCodec() Codec {
	if m.Binary == "hex" {
		return Codec{Schema{Type: "string"}, func(dst []byte, text string) ([]byte, error) {
			return AppendString(dst, strings.TrimPrefix(text, `\x`)), nil
		}}
	}
	schema := Schema{Type: "bytes"}
	if m.Binary == "base64" {
		schema.Type = "string"
	}
	return Codec{schema, func(dst []byte, text string) ([]byte, error) {
		data, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
		return appendBase64(dst, data), err
	}}
}

func appendHstore(dst []byte, text string) ([]byte, error) {
	var pairs pgtype.Hstore
	if err := pairs.Scan(text); err != nil {
		return dst, err
	}
	object, err := marshal(map[string]*string(pairs))
	return AppendString(dst, object), err
}

func marshal(value any) (string, error) {
	text, err := render.Marshal(value)
	return string(text), err
}

func pointSchema() Schema {
	schema := logical("struct", pointName)
	schema.Doc = "Geometry (POINT)"
	schema.Fields = []Schema{
		{Type: "double", Field: "x"}, {Type: "double", Field: "y"},
		{Type: "bytes", Field: "wkb", Optional: true}, {Type: "int32", Field: "srid", Optional: true},
	}
	return schema
}

func appendPoint(dst []byte, text string) ([]byte, error) {
	var point pgtype.Point
	if err := point.Scan(text); err != nil {
		return dst, err
	}
	wkb := []byte{1, 1, 0, 0, 0} // little-endian, a point
	wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(point.P.X))
	wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(point.P.Y))
	object, err := marshal(map[string]any{"x": point.P.X, "y": point.P.Y, "wkb": wkb, "srid": nil})
	return append(dst, object...), err
}

func arrayCodec(element Codec) Codec {
	items := element.Schema
	items.Optional = true
	types := pgtype.NewMap()
	return Codec{Schema{Type: "array", Items: &items}, func(dst []byte, text string) ([]byte, error) {
		var array pgtype.Array[pgtype.Text]
		if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &array); err != nil {
			return dst, err
		}
		if len(array.Elements) == 0 {
			return append(dst, "[]"...), nil
		}
		return appendElements(dst, array.Elements, array.Dims, element.Append)
	}}
}

func appendElements(dst []byte, elements []pgtype.Text, dimensions []pgtype.ArrayDimension, add appender) (_ []byte, err error) {
	if len(dimensions) == 0 {
		if !elements[0].Valid {
			return append(dst, "null"...), nil
		}
		return add(dst, elements[0].String)
	}
	dst = append(dst, '[')
	for i, step := 0, len(elements)/int(dimensions[0].Length); i < len(elements) && err == nil; i += step {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = appendElements(dst, elements[i:i+step], dimensions[1:], add)
	}
	return append(dst, ']'), err
}
