package convert

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/avro"
)

// connectSchema is a schema as JsonConverter writes it.
type connectSchema struct {
	Type       string            `json:"type"`
	Optional   bool              `json:"optional"`
	Name       string            `json:"name"`
	Field      string            `json:"field"`
	Parameters map[string]string `json:"parameters"`
	Fields     []*connectSchema  `json:"fields"`
	Items      *connectSchema    `json:"items"`
	Keys       *connectSchema    `json:"keys"`
	Values     *connectSchema    `json:"values"`

	avroField string
}

// translation is Connect's schema in Avro.
type translation struct {
	root  *connectSchema
	text  string
	codec *avro.Schema
	// defined has the records so far, since Avro takes a name only once.
	defined map[string]bool
}

const decimalName = "org.apache.kafka.connect.data.Decimal"

var (
	avroPrimitives = map[string]string{
		"boolean": "boolean", "int8": "int", "int16": "int", "int32": "int", "int64": "long",
		"float": "float", "double": "double", "string": "string", "bytes": "bytes",
	}
	logicalTypes = map[string]string{
		decimalName:                               "decimal",
		"org.apache.kafka.connect.data.Date":      "date",
		"org.apache.kafka.connect.data.Time":      "time-millis",
		"org.apache.kafka.connect.data.Timestamp": "timestamp-millis",
	}
	notInName = regexp.MustCompile(`[^A-Za-z0-9_]|^$`)
)

func translate(text string) (*translation, error) {
	t := &translation{defined: map[string]bool{}}
	if err := json.Unmarshal([]byte(text), &t.root); err != nil {
		return nil, fmt.Errorf("its schema is not one of Connect's: %w", err)
	}
	root, err := t.avroType(t.root)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(root)
	if t.text = string(encoded); err == nil {
		t.codec, err = avro.Parse(t.text)
	}
	return t, err
}

// avroName replaces what Avro does not take in a name.
func avroName(name string) string {
	if name = notInName.ReplaceAllString(name, "_"); name[0] <= '9' {
		return "_" + name
	}
	return name
}

func (t *translation) avroType(s *connectSchema) (any, error) {
	required, err := t.requiredType(s)
	if err == nil && s.Optional && s != t.root {
		return []any{"null", required}, nil
	}
	return required, err
}

func (t *translation) requiredType(s *connectSchema) (any, error) {
	switch s = cmp.Or(s, &connectSchema{}); {
	case s.Type == "struct":
		return t.recordType(s)
	case s.Type == "array":
		items, err := t.avroType(s.Items)
		return map[string]any{"type": "array", "items": items}, err
	case s.Type == "map" && s.Keys != nil && s.Keys.Type == "string":
		values, err := t.avroType(s.Values)
		return map[string]any{"type": "map", "values": values}, err
	case avroPrimitives[s.Type] == "":
		return nil, fmt.Errorf("its schema has a type %.40q that Avro cannot hold", s.Type)
	case s.Name == "":
		return avroPrimitives[s.Type], nil
	}
	named := map[string]any{"type": avroPrimitives[s.Type], "connect.name": s.Name}
	if logical := logicalTypes[s.Name]; logical != "" {
		named["logicalType"] = logical
	}
	if s.Name == decimalName {
		named["scale"] = json.Number(s.Parameters["scale"])
		named["precision"] = json.Number(cmp.Or(s.Parameters["connect.decimal.precision"], "64"))
	}
	return named, nil
}

func (t *translation) recordType(s *connectSchema) (any, error) {
	parts := strings.Split(cmp.Or(s.Name, fmt.Sprint("Record", len(t.defined))), ".")
	for i := range parts {
		parts[i] = avroName(parts[i])
	}
	name, fields := strings.Join(parts, "."), []any{}
	repeated := t.defined[name]
	t.defined[name] = true
	for _, f := range s.Fields {
		fieldType, err := t.avroType(f)
		if err != nil {
			return nil, err
		}
		f.avroField = avroName(f.Field)
		field := map[string]any{"name": f.avroField, "type": fieldType}
		if f.Optional {
			field["default"] = nil
		}
		fields = append(fields, field)
	}
	if repeated {
		return name, nil
	}
	return map[string]any{"type": "record", "name": name, "fields": fields}, nil
}

// encode appends the Avro form of a payload as JsonConverter writes it.
func (t *translation) encode(dst, text []byte) ([]byte, error) {
	var value any
	if err := parse(text, &value); err != nil {
		return nil, err
	}
	value, err := t.root.native(value)
	if err != nil {
		return nil, err
	}
	return t.codec.AppendEncode(dst, value)
}

// native undoes what JSON did to a value. What does not fit the schema is left for the codec to refuse.
func (s *connectSchema) native(value any) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return s.nativeText(value)
	case []any:
		for i := 0; i < len(value) && s.Items != nil && err == nil; i++ {
			value[i], err = s.Items.native(value[i])
		}
	case map[string]any:
		if s.Type == "struct" {
			return s.nativeRecord(value)
		}
		for key := range value {
			if s.Values != nil && err == nil {
				value[key], err = s.Values.native(value[key])
			}
		}
	}
	return value, err
}

func (s *connectSchema) nativeText(text string) (any, error) {
	switch s.Type {
	case "float", "double": // JSON has no number for NaN or the infinities.
		return strconv.ParseFloat(text, 64)
	case "bytes":
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil || s.Name != decimalName {
			return data, err
		}
		unscaled := new(big.Int).SetBytes(data)
		if len(data) > 0 && data[0] >= 0x80 { // two's complement
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		scale, err := strconv.ParseUint(s.Parameters["scale"], 10, 16)
		return new(big.Rat).SetFrac(unscaled, new(big.Int).Exp(big.NewInt(10), new(big.Int).SetUint64(scale), nil)), err
	}
	return text, nil
}

func (s *connectSchema) nativeRecord(members map[string]any) (_ any, err error) {
	fields := make(map[string]any, len(s.Fields))
	for _, f := range s.Fields {
		if fields[f.avroField], err = f.native(members[f.Field]); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Field, err)
		}
		delete(members, f.Field)
	}
	for name := range members {
		return nil, fmt.Errorf("its schema has no field %.100q", name)
	}
	return fields, nil
}
