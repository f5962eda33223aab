package datum

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// maxDimensions is PostgreSQL's limit for an array.
const maxDimensions = 6

// Text writes an event's value, which is not nil, for a column. Without a schema, the value means what it says.
// The database judges the result, so a text that is no value of the column is not always an error here.
func (m Modes) Text(value any, schema *Schema, column Type) (string, error) {
	if items, isList := value.([]any); isList && column.Element != nil {
		if schema != nil {
			schema = schema.Items
		}
		text, err := m.appendArray(nil, items, schema, *column.Element, 1)
		return string(text), err
	}
	if schema != nil {
		if text, handled, err := logicalText(value, schema, column); handled {
			return text, err
		}
	}
	if column.Name == "json" || column.Name == "jsonb" {
		if text, isText := value.(string); isText && schema != nil && (schema.Name == jsonName || json.Valid([]byte(text))) {
			return text, nil
		}
		return marshal(value)
	}
	switch v := value.(type) {
	case string:
		return m.stringText(v, column)
	case json.Number:
		return string(v), nil
	case int64:
		return strconv.FormatInt(v, 10), nil
	case float64:
		return strings.Replace(strconv.FormatFloat(v, 'f', -1, 64), "Inf", "Infinity", 1), nil
	case bool:
		if column.Name == "bit" || column.Name == "varbit" {
			return map[bool]string{false: "0", true: "1"}[v], nil
		}
		return strconv.FormatBool(v), nil
	case []byte:
		return `\x` + hex.EncodeToString(v), nil
	case time.Time:
		return datedText(v, instantLayout), nil
	}
	object, err := marshal(value)
	if err == nil && column.Name == "hstore" {
		return hstoreText(object)
	}
	return object, err
}

// logicalText handles the values that only their schema explains.
func logicalText(value any, schema *Schema, column Type) (text string, handled bool, err error) {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return logicalText(n, schema, column)
		}
	case int64:
		// A column of integers takes the count as it is.
		if column.Name != "int4" && column.Name != "int8" && column.Name != "numeric" {
			text, handled = temporalText(v, schema.Name)
		}
	case string:
		if schema.Type == "bytes" {
			data, err := base64.StdEncoding.DecodeString(v)
			if err != nil {
				return "", true, fmt.Errorf("%.40q is not Base64; for events without schemas, give the sink the source's *.handling.mode", v)
			}
			return logicalText(data, schema, column)
		}
	case []byte:
		switch schema.Name {
		case decimalName:
			text, err = scaledText(v, schema.Parameters["scale"])
			return text, true, err
		case bitsName:
			return bitsText(v, column), true, nil
		}
		return `\x` + hex.EncodeToString(v), true, nil
	case map[string]any:
		switch {
		case schema.Name == variableDecimalName, column.Name == "numeric":
			unscaled := Schema{Type: "bytes", Name: decimalName, Parameters: map[string]string{"scale": fmt.Sprint(v["scale"])}}
			if _, nested := v["value"].(map[string]any); !nested {
				return logicalText(v["value"], &unscaled, column)
			}
		case schema.Name == pointName && column.Name == "point":
			return fmt.Sprintf("(%v,%v)", v["x"], v["y"]), true, nil
		}
	}
	return text, handled, nil
}

func scaledText(unscaled []byte, scaleText string) (string, error) {
	scale, err := strconv.Atoi(scaleText)
	if err != nil {
		return "", errors.New("the decimal has no scale")
	}
	return decimalText(unscaled, scale)
}

func (m Modes) stringText(text string, column Type) (string, error) {
	switch column.Name {
	case "numeric":
		for ours, theirs := range specialNumbers {
			if text == theirs {
				return ours, nil
			}
		}
	case "timestamp", "timestamptz":
		return instantText(text), nil
	case "hstore":
		if strings.HasPrefix(text, "{") {
			return hstoreText(text)
		}
	case "bytea":
		if strings.HasPrefix(text, `\x`) || m.Binary == "hex" {
			return `\x` + strings.TrimPrefix(text, `\x`), nil
		}
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return "", fmt.Errorf(`%.40q is neither Base64 nor \x and hexadecimal digits`, text)
		}
		return `\x` + hex.EncodeToString(data), nil
	}
	return text, nil
}

func hstoreText(object string) (string, error) {
	pairs := pgtype.Hstore{}
	if err := json.Unmarshal([]byte(object), &pairs); err != nil {
		return "", fmt.Errorf("hstore takes an object of strings: %w", err)
	}
	value, err := pairs.Value()
	text, _ := value.(string)
	return text, err
}

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (m Modes) appendArray(dst []byte, items []any, schema *Schema, element Type, depth int) (_ []byte, err error) {
	if depth > maxDimensions {
		return nil, fmt.Errorf("an array has at most %d dimensions", maxDimensions)
	}
	dst = append(dst, '{')
	for i := 0; i < len(items) && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch item := items[i].(type) {
		case nil:
			dst = append(dst, "NULL"...)
		case []any:
			inner := schema
			if schema != nil && schema.Items != nil {
				inner = schema.Items
			}
			dst, err = m.appendArray(dst, item, inner, element, depth+1)
		default:
			var text string
			text, err = m.Text(item, schema, element)
			dst = append(append(append(dst, '"'), elementEscaper.Replace(text)...), '"')
		}
	}
	return append(dst, '}'), err
}
