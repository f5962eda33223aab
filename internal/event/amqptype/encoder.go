package amqptype

import (
	"encoding/binary"
	"math"
)

// Encoder is a buffer whose methods append a value to it, as append does.
type Encoder []byte

// Null appends null.
func (e Encoder) Null() Encoder { return append(e, codeNull) }

// Nulls appends null n times.
func (e Encoder) Nulls(n int) Encoder {
	for range n {
		e = e.Null()
	}
	return e
}

// Value appends a value as it is encoded.
func (e Encoder) Value(v Value) Encoder {
	if len(v) == 0 {
		return e.Null()
	}
	return append(e, v...)
}

// Bool appends a boolean.
func (e Encoder) Bool(b bool) Encoder {
	if b {
		return append(e, codeTrue)
	}
	return append(e, codeFalse)
}

// Ubyte appends a ubyte.
func (e Encoder) Ubyte(n uint8) Encoder { return append(e, codeUbyte, n) }

// Ushort appends a ushort.
func (e Encoder) Ushort(n uint16) Encoder {
	return binary.BigEndian.AppendUint16(append(e, codeUshort), n)
}

// Uint appends a uint, always in five bytes.
func (e Encoder) Uint(n uint32) Encoder { return binary.BigEndian.AppendUint32(append(e, codeUint), n) }

// Ulong appends a ulong.
func (e Encoder) Ulong(n uint64) Encoder {
	return binary.BigEndian.AppendUint64(append(e, codeUlong), n)
}

// Short appends a short.
func (e Encoder) Short(n int16) Encoder {
	return binary.BigEndian.AppendUint16(append(e, codeShort), uint16(n))
}

// Int appends an int.
func (e Encoder) Int(n int32) Encoder {
	return binary.BigEndian.AppendUint32(append(e, codeInt), uint32(n))
}

// Long appends a long.
func (e Encoder) Long(n int64) Encoder {
	return binary.BigEndian.AppendUint64(append(e, codeLong), uint64(n))
}

// Double appends a double.
func (e Encoder) Double(x float64) Encoder {
	return binary.BigEndian.AppendUint64(append(e, codeDouble), math.Float64bits(x))
}

// Timestamp appends a time in Unix milliseconds.
func (e Encoder) Timestamp(ms int64) Encoder {
	return binary.BigEndian.AppendUint64(append(e, codeTimestamp), uint64(ms))
}

// Binary appends a binary.
func (e Encoder) Binary(b []byte) Encoder { return append(e.sized(codeBinary8, len(b)), b...) }

// String appends a string, which must be UTF-8.
func (e Encoder) String(s string) Encoder { return append(e.sized(codeString8, len(s)), s...) }

// StringBytes is String for bytes.
func (e Encoder) StringBytes(s []byte) Encoder { return append(e.sized(codeString8, len(s)), s...) }

// Symbol appends a symbol.
func (e Encoder) Symbol(s string) Encoder { return append(e.sized(codeSymbol8, len(s)), s...) }

func (e Encoder) sized(code byte, size int) Encoder {
	if size <= math.MaxUint8 {
		return append(e, code, byte(size))
	}
	return binary.BigEndian.AppendUint32(append(e, code|wide), uint32(size))
}

// Descriptor describes the value that comes next, in the one form that every client reads.
func (e Encoder) Descriptor(code byte) Encoder { return append(e, codeDescribed, codeSmallUlong, code) }

// Compound is a list, map or array that End has yet to close.
type Compound int

// List opens a list.
func (e Encoder) List() (Encoder, Compound) { return e.open(codeList8) }

// Map opens a map. Its count is that of keys and values together.
func (e Encoder) Map() (Encoder, Compound) { return e.open(codeMap8) }

func (e Encoder) open(code byte) (Encoder, Compound) {
	return append(e, code|wide, 0, 0, 0, 0, 0, 0, 0, 0), Compound(len(e) + 1)
}

// End closes a compound that now holds count values.
func (e Encoder) End(c Compound, count int) Encoder {
	binary.BigEndian.PutUint32(e[c:], uint32(len(e)-int(c)-4))
	binary.BigEndian.PutUint32(e[c+4:], uint32(count))
	return e
}

// Strings appends an array of strings.
func (e Encoder) Strings(items ...string) Encoder { return e.array(codeString8|wide, items) }

// Symbols appends an array of symbols.
func (e Encoder) Symbols(items ...string) Encoder { return e.array(codeSymbol8|wide, items) }

func (e Encoder) array(code byte, items []string) Encoder {
	e, array := e.open(codeArray8)
	e = append(e, code)
	for _, item := range items {
		e = append(binary.BigEndian.AppendUint32(e, uint32(len(item))), item...)
	}
	return e.End(array, len(items))
}
