package datum

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// PostgreSQL's limits. They also bound the time that a conversion takes.
const (
	maxScale        = 16383
	maxDecimalBytes = 1 << 16
)

// specialNumbers maps PostgreSQL's spellings to those of decimal.handling.mode=string.
var specialNumbers = map[string]string{"NaN": "NAN", "Infinity": "POSITIVE_INFINITY", "-Infinity": "NEGATIVE_INFINITY"}

func (m Modes) numericCodec(modifier int32) Codec {
	switch {
	case m.Decimal == "string":
		return Codec{Schema{Type: "string"}, func(dst []byte, text string) ([]byte, error) {
			if spelling, special := specialNumbers[text]; special {
				text = spelling
			}
			return AppendString(dst, text), nil
		}}
	case m.Decimal == "double":
		return Codec{Schema{Type: "double"}, func(dst []byte, text string) ([]byte, error) {
			number, err := strconv.ParseFloat(text, 64)
			if _, special := specialNumbers[text]; !special {
				text = strconv.FormatFloat(number, 'g', -1, 64)
			}
			dst, _ = appendNumber(dst, text)
			return dst, err
		}}
	case modifier < 0:
		schema := logical("struct", variableDecimalName)
		schema.Doc = "Variable scaled decimal"
		schema.Fields = []Schema{{Type: "int32", Field: "scale"}, {Type: "bytes", Field: "value"}}
		return Codec{schema, func(dst []byte, text string) ([]byte, error) {
			_, fraction, _ := strings.Cut(text, ".")
			dst, err := appendUnscaled(fmt.Appendf(dst, `{"scale":%d,"value":`, len(fraction)), text, len(fraction))
			return append(dst, '}'), err
		}}
	}
	// The scale has 11 bits and a sign.
	codec := decimalCodec(int((modifier-4)&0x7ff^0x400) - 0x400)
	codec.Schema.Parameters["connect.decimal.precision"] = strconv.Itoa(int((modifier - 4) >> 16))
	return codec
}

func decimalCodec(scale int) Codec {
	schema := logical("bytes", decimalName)
	schema.Parameters = map[string]string{"scale": strconv.Itoa(scale)}
	return Codec{schema, func(dst []byte, text string) ([]byte, error) { return appendUnscaled(dst, text, scale) }}
}

func (m Modes) moneyCodec() Codec {
	codec, plain := decimalCodec(2), strings.NewReplacer("$", "", ",", "")
	if m.Decimal != "precise" {
		codec = m.numericCodec(-1)
	}
	return Codec{codec.Schema, func(dst []byte, text string) ([]byte, error) { return codec.Append(dst, plain.Replace(text)) }}
}

// appendUnscaled adds a number times 10^scale, in the fewest bytes of two's complement.
func appendUnscaled(dst []byte, text string, scale int) ([]byte, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	n, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		return dst, fmt.Errorf("%.20s has no precise form; set decimal.handling.mode=string", text)
	}
	if shift := int64(scale - len(fraction)); shift != 0 {
		power := new(big.Int).Exp(big.NewInt(10), big.NewInt(max(shift, -shift)), nil)
		if shift > 0 {
			n.Mul(n, power)
		} else {
			n.Quo(n, power)
		}
	}
	negative := n.Sign() < 0
	if negative {
		n.Not(n)
	}
	data := n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := 0; negative && i < len(data); i++ {
		data[i] = ^data[i]
	}
	return appendBase64(dst, data), nil
}

// decimalText is the reverse of appendUnscaled.
func decimalText(data []byte, scale int) (string, error) {
	if len(data) == 0 || len(data) > maxDecimalBytes || scale < -maxScale || scale > maxScale {
		return "", errors.New("the decimal is empty, or larger than any numeric")
	}
	n, sign := new(big.Int).SetBytes(data), ""
	if data[0] >= 0x80 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))), n)
		sign = "-"
	}
	digits := n.String()
	switch {
	case scale <= 0 && n.Sign() == 0:
		return "0", nil
	case scale <= 0:
		return sign + digits + strings.Repeat("0", -scale), nil
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:], nil
}

// bitsCodec writes bits as a little-endian number without high zeros.
func bitsCodec(length int32) Codec {
	if length == 1 {
		return Codec{Schema{Type: "boolean"}, appendBool}
	}
	if length < 0 {
		length = math.MaxInt32
	}
	schema := logical("bytes", bitsName)
	schema.Parameters = map[string]string{"length": strconv.Itoa(int(length))}
	return Codec{schema, func(dst []byte, text string) ([]byte, error) {
		n, ok := new(big.Int).SetString("0"+text, 2)
		if !ok {
			return dst, fmt.Errorf("%.20q is not a string of bits", text)
		}
		data := n.Bytes()
		slices.Reverse(data)
		return appendBase64(dst, data), nil
	}}
}

func bitsText(data []byte, column Type) string {
	data = slices.Clone(data)
	slices.Reverse(data)
	digits := new(big.Int).SetBytes(data).Text(2)
	if column.Name == "bit" {
		return strings.Repeat("0", max(0, int(column.Modifier)-len(digits))) + digits
	}
	return digits
}
