package amqptype

import (
	"encoding/binary"
	"iter"
	"math"
)

// Value is one encoded value that has passed Split or came from an Encoder. The
// nil Value is null. A method that meets another kind returns zero or nothing.
type Value []byte

// Kind is the value's type.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return Null
	}
	return kinds[v[0]]
}

// IsText reports whether the value is a string or a symbol.
func (v Value) IsText() bool { return v.Kind() == String || v.Kind() == Symbol }

// Bytes borrows the content of a binary, a string, a symbol or any value of fixed width.
func (v Value) Bytes() []byte {
	if kind := v.Kind(); kind == Null || kind >= List {
		return nil
	}
	return v.payload()
}

func (v Value) payload() []byte {
	payload, _, _ := cut(v[0], v[1:])
	return payload
}

// Text copies a string, a symbol or a binary, since clients differ in which they send.
func (v Value) Text() string {
	if !v.IsText() && v.Kind() != Binary {
		return ""
	}
	return string(v.payload())
}

// Is reports whether the value is this string or symbol.
func (v Value) Is(text string) bool { return v.IsText() && string(v.payload()) == text }

// Bool is true only for the boolean true.
func (v Value) Bool() bool {
	return v.Kind() == Bool && (v[0] == codeTrue || v[0] == codeBool && v[1] != 0)
}

// Uint returns an unsigned integer of any width, or a char.
func (v Value) Uint() (n uint64) {
	if v.Kind() == Unsigned || v.Kind() == Char {
		for _, b := range v[1:] {
			n = n<<8 | uint64(b)
		}
	}
	return n
}

// Int returns an integer of any width and sign, or a timestamp in Unix milliseconds.
func (v Value) Int() (n int64, ok bool) {
	switch v.Kind() {
	case Unsigned:
		return int64(v.Uint()), v.Uint() <= math.MaxInt64
	case Signed, Timestamp:
		n = int64(int8(v[1]))
		for _, b := range v[2:] {
			n = n<<8 | int64(b)
		}
		return n, true
	}
	return 0, false
}

// Float returns a float or a double, and which of 32 and 64 bits it has.
func (v Value) Float() (x float64, bits int) {
	switch {
	case v.Kind() != Float:
		return 0, 0
	case v[0] == codeFloat:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(v[1:]))), 32
	}
	return math.Float64frombits(binary.BigEndian.Uint64(v[1:])), 64
}

// Described takes a described value apart. Any other value has no descriptor.
func (v Value) Described() (descriptor, value Value) {
	if v.Kind() != Described {
		return nil, v
	}
	return Next(v[1:])
}

// Next is Split for values that have been checked. It gives nil after the last.
func Next(values []byte) (v Value, rest []byte) {
	if len(values) == 0 {
		return nil, nil
	}
	rest = values
	for rest[0] == codeDescribed {
		_, rest = Next(rest[1:])
	}
	_, rest, _ = cut(rest[0], rest[1:])
	size := len(values) - len(rest)
	return Value(values[:size:size]), rest
}

// Items borrows the encoded items of a list, or the keys and values of a map, for Next.
func (v Value) Items() []byte {
	if kind := v.Kind(); kind != List && kind != Map || v[0] == codeList0 {
		return nil
	}
	return v.payload()[widths[v[0]>>4]:]
}

// Fields fills dst with the first items of a list. Those that it lacks are null.
func (v Value) Fields(dst []Value) {
	items := v.Items()
	for i := range dst {
		dst[i], items = Next(items)
	}
}

// Entries yields the keys and values of a map.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for items := v.Items(); len(items) > 0; {
			var key, value Value
			key, items = Next(items)
			value, items = Next(items)
			if !yield(key, value) {
				return
			}
		}
	}
}

// Get returns what a map has under a string or symbol.
func (v Value) Get(name string) Value {
	for key, value := range v.Entries() {
		if key.Is(name) {
			return value
		}
	}
	return nil
}

// HasSymbol looks in a field that holds one symbol or several.
func (v Value) HasSymbol(name string) bool {
	if v.Kind() == List { // as some clients send them
		for item, rest := Next(v.Items()); item != nil; item, rest = Next(rest) {
			if item.Is(name) {
				return true
			}
		}
	}
	if v.Kind() != Array {
		return v.Is(name)
	}
	array := v.payload()[widths[v[0]>>4]:]
	if len(array) == 0 || kinds[array[0]] != Symbol && kinds[array[0]] != String {
		return false
	}
	for rest := array[1:]; len(rest) > 0; {
		var element []byte
		if element, rest, _ = cut(array[0], rest); string(element) == name {
			return true
		}
	}
	return false
}
