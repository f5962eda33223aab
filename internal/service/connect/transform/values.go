package transform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"caudal/internal/service/connect/plugin"
)

// input gives expressions a record's parts, each converted when it is first read.
type input struct {
	record              *plugin.Record
	key, value, headers ref.Val
}

func (in *input) Parent() cel.Activation { return nil }

func (in *input) ResolveName(name string) (any, bool) {
	r := in.record
	switch name {
	case "key":
		if in.key == nil {
			in.key = adopt(r.Key.Value)
		}
		return in.key, true
	case "value":
		if in.value == nil {
			in.value = adopt(r.Value.Value)
		}
		return in.value, true
	case "headers":
		if in.headers == nil {
			in.headers = adopt(headerMap(r.Headers))
		}
		return in.headers, true
	case "topic":
		return types.String(r.Topic), true
	case "partition":
		return types.Int(r.Partition), true
	case "offset":
		return types.Int(r.Offset), true
	case "time":
		if r.Time.IsZero() {
			return adopt(time.Now()), true
		}
		return adopt(r.Time), true
	}
	return nil, false
}

func headerMap(headers []plugin.Header) map[string]any {
	byName := make(map[string]any, len(headers))
	for _, h := range headers {
		switch {
		case h.Value == nil:
			byName[h.Key] = nil
		case utf8.Valid(h.Value):
			byName[h.Key] = string(h.Value)
		default:
			byName[h.Key] = h.Value
		}
	}
	return byName
}

// adopt makes a CEL value of what plugin.Data may hold.
func adopt(value any) ref.Val {
	switch value := value.(type) {
	case json.RawMessage:
		return parseJSON(value)
	case json.Number:
		return adoptNumber(string(value))
	case time.Time:
		return types.Timestamp{Time: value.UTC()}
	case []any:
		items := make([]ref.Val, len(value))
		for i, item := range value {
			items[i] = adopt(item)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case map[string]any:
		fields := make(map[ref.Val]ref.Val, len(value))
		for name, field := range value {
			fields[types.String(name)] = adopt(field)
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, fields)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func parseJSON(text []byte) ref.Val {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return types.NewErr("the text is not JSON: %v", err)
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return types.NewErr("the text is not JSON: more follows its first value")
	}
	return adopt(value)
}

// adoptNumber never rounds.
func adoptNumber(text string) ref.Val {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return types.Int(n)
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return types.Uint(n)
		}
		return decimal(text)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && digits(text) == digits(strconv.FormatFloat(f, 'e', -1, 64)) {
		return types.Double(f)
	}
	return decimal(text)
}

// digits are a number's significant ones.
func digits(number string) string {
	if exponent := strings.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}

// A decimal is a number that no CEL type holds exactly. It can be copied, and converted on purpose.
type decimal string

var decimalType = types.NewOpaqueType("decimal")

func (d decimal) Type() ref.Type { return decimalType }
func (d decimal) Value() any     { return string(d) }

// Equal fails for another kind of number, where false could be wrong.
func (d decimal) Equal(other ref.Val) ref.Val {
	switch other.(type) {
	case types.Int, types.Uint, types.Double:
		return types.NoSuchOverloadErr()
	}
	same, ok := other.(decimal)
	return types.Bool(ok && same == d)
}

func (d decimal) ConvertToNative(to reflect.Type) (any, error) {
	return types.String(d).ConvertToNative(to)
}

func (d decimal) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return decimalType
	}
	return types.String(d).ConvertToType(to)
}

var errTooLarge = fmt.Errorf("the result is larger than the limit of %d MiB", maxResult>>20)

// export is the reverse of adopt.
func export(value ref.Val) (any, error) {
	room := allowance(maxResult)
	return room.export(value)
}

// allowance is the bytes that a result may still take. A value can hold one part many times, so they are counted on the way.
type allowance int

func (room *allowance) take(size int) error {
	if *room -= allowance(size); *room < 0 {
		return errTooLarge
	}
	return nil
}

func (room *allowance) export(value ref.Val) (any, error) {
	if err := room.take(8); err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.Double, types.Timestamp:
		return value.Value(), nil
	case types.Uint:
		if value <= math.MaxInt64 {
			return int64(value), nil
		}
		return json.Number(strconv.FormatUint(uint64(value), 10)), nil
	case decimal:
		return json.Number(value), room.take(len(value))
	case types.String:
		return string(value), room.take(len(value))
	case types.Bytes:
		return []byte(value), room.take(len(value))
	case types.Duration:
		return room.export(value.ConvertToType(types.StringType))
	case *types.Optional:
		if !value.HasValue() {
			return nil, nil
		}
		return room.export(value.GetValue())
	case traits.Mapper:
		return room.exportMap(value)
	case traits.Lister:
		items := []any{}
		for each := value.Iterator(); each.HasNext() == types.True; {
			item, err := room.export(each.Next())
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	}
	return nil, fmt.Errorf("a %s cannot be part of a record", value.Type().TypeName())
}

func (room *allowance) exportMap(value traits.Mapper) (_ any, err error) {
	fields := map[string]any{}
	for each := value.Iterator(); each.HasNext() == types.True; {
		key := each.Next()
		name, ok := key.(types.String)
		if !ok {
			return nil, errors.New("a map's keys must be text")
		}
		*room -= allowance(len(name))
		if fields[string(name)], err = room.export(value.Get(key)); err != nil {
			return nil, err
		}
	}
	return fields, nil
}
