package datum

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
)

// placeholder stands for a large value that an update left alone, and that the log therefore lacks.
const placeholder = "__debezium_unavailable_value"

var (
	placeholderBase64 = base64.StdEncoding.EncodeToString([]byte(placeholder))
	placeholderHex    = hex.EncodeToString([]byte(placeholder))
)

// placeholderUUID is Debezium's form in an array of UUIDs: the one of version 3 that the placeholder names.
const placeholderUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"

// AppendUnavailable adds the placeholder in a form that the schema allows, if it has one.
func (s *Schema) AppendUnavailable(dst []byte) []byte {
	switch {
	case s.Type == "bytes":
		return AppendString(dst, placeholderBase64)
	case s.Name == uuidName:
		return AppendString(dst, placeholderUUID)
	case s.Name == variableDecimalName:
		return fmt.Appendf(dst, `{"scale":0,"value":%q}`, placeholderBase64)
	case s.Type != "array":
		return AppendString(dst, placeholder)
	case !s.Items.isNumber():
		return append(s.Items.AppendUnavailable(append(dst, '[')), ']')
	}
	separator := byte('[')
	for _, letter := range placeholder {
		dst, separator = strconv.AppendInt(append(dst, separator), int64(letter), 10), ','
	}
	return append(dst, ']')
}

func (s *Schema) isNumber() bool {
	return s.Type == "int16" || s.Type == "int32" || s.Type == "int64" || s.Type == "float" || s.Type == "double"
}

// IsUnavailable reports whether a value of a change event is the placeholder.
func IsUnavailable(value any) bool {
	switch v := value.(type) {
	case string:
		return v == placeholder || v == placeholderBase64 || v == placeholderHex
	case []byte:
		return string(v) == placeholder
	case map[string]any:
		return len(v) == 2 && v["scale"] != nil && IsUnavailable(v["value"]) || len(v) == 1 && v[placeholder] == placeholder
	case []any:
		if len(v) == 1 {
			return v[0] == placeholderUUID || IsUnavailable(v[0])
		}
		for i := 0; len(v) == len(placeholder) && fmt.Sprint(v[i]) == strconv.Itoa(int(placeholder[i])); i++ {
			if i == len(v)-1 {
				return true
			}
		}
	}
	return false
}

// UnavailableText is what marks the gap in a new row. It is nil for a column that cannot hold the placeholder.
func UnavailableText(column Type) []byte {
	switch column.Name {
	case "text", "varchar", "citext":
		return []byte(placeholder)
	case "bytea":
		return []byte(`\x` + placeholderHex)
	case "json", "jsonb":
		return AppendString(nil, placeholder)
	}
	return nil
}

// AppendZero adds what Debezium gives for a column that the old row lacks: null, or the least that its schema requires.
func (s *Schema) AppendZero(dst []byte) []byte {
	switch {
	case s.Optional:
		return append(dst, "null"...)
	case s.isNumber():
		return append(dst, '0')
	case s.Type == "boolean":
		return append(dst, "false"...)
	case s.Type == "array":
		return append(dst, "[]"...)
	}
	switch s.Name {
	case decimalName:
		return append(dst, `"AA=="`...)
	case variableDecimalName:
		return append(dst, `{"scale":0,"value":"AA=="}`...)
	case pointName:
		return append(dst, `{"x":0,"y":0,"wkb":null,"srid":null}`...)
	case zonedStampName:
		return append(dst, `"1970-01-01T00:00:00.000000Z"`...)
	case zonedTimeName:
		return append(dst, `"00:00:00Z"`...)
	}
	return append(dst, `""`...)
}
