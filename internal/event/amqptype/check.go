// Package amqptype reads and writes the AMQP 1.0 type system (part 1 of the
// standard), in which both frames and messages are written.
//
// A value stays encoded. Split checks it once, whole, in time linear in its
// length and without allocating; the methods of Value then trust it. So a value
// can be stored and passed on with its exact type and bytes.
package amqptype

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"
)

// Limits on what Split accepts. A value's size is bounded by the frame or message around it.
const (
	// MaxDepth is how deep lists, maps, arrays and described values may nest.
	MaxDepth = 32
	// MaxEmptyElements bounds an array whose elements take no bytes, such as
	// nulls. Ten bytes could otherwise make a reader allocate billions.
	MaxEmptyElements = 255
)

// ErrMalformed marks bytes that are not an AMQP value within the limits.
var ErrMalformed = errors.New("malformed AMQP value")

var (
	errShort = fmt.Errorf("%w: it is cut short", ErrMalformed)
	errDeep  = fmt.Errorf("%w: it nests more than %d deep", ErrMalformed, MaxDepth)
	errCount = fmt.Errorf("%w: the count of a list, map or array does not fit its size", ErrMalformed)
	errText  = fmt.Errorf("%w: a string or symbol is not UTF-8", ErrMalformed)
)

// Split checks the value at the start of data. Both results are borrowed from data.
func Split(data []byte) (v Value, rest []byte, err error) {
	if rest, err = check(data, 0); err != nil {
		return nil, nil, err
	}
	size := len(data) - len(rest)
	return Value(data[:size:size]), rest, nil
}

// check returns what follows one value.
func check(data []byte, depth int) ([]byte, error) {
	code, rest, depth, err := checkConstructor(data, depth)
	if err != nil {
		return nil, err
	}
	return checkPayload(code, rest, depth)
}

// checkConstructor passes any descriptors, and returns the format code after them.
func checkConstructor(data []byte, depth int) (code byte, rest []byte, inner int, err error) {
	for len(data) > 0 && data[0] == codeDescribed {
		if depth++; depth > MaxDepth {
			return 0, nil, 0, errDeep
		}
		if data, err = check(data[1:], depth); err != nil {
			return 0, nil, 0, err
		}
	}
	switch {
	case len(data) == 0:
		return 0, nil, 0, errShort
	case kinds[data[0]] == Invalid:
		return 0, nil, 0, fmt.Errorf("%w: there is no type 0x%02x", ErrMalformed, data[0])
	}
	return data[0], data[1:], depth, nil
}

func checkPayload(code byte, data []byte, depth int) ([]byte, error) {
	payload, rest, ok := cut(code, data)
	if !ok {
		return nil, errShort
	}
	switch kind := kinds[code]; {
	case kind == String || kind == Symbol:
		if !utf8.Valid(payload) {
			return nil, errText
		}
	case code >= codeList8:
		return rest, checkCompound(code, payload, depth+1)
	}
	return rest, nil
}

func checkCompound(code byte, payload []byte, depth int) (err error) {
	count, items, ok := cutNumber(payload, widths[code>>4])
	switch {
	case depth > MaxDepth:
		return errDeep
	case !ok || kinds[code] == Map && count%2 != 0:
		return errCount
	case kinds[code] == Array:
		return checkArray(count, items, depth)
	}
	for ; count > 0 && err == nil; count-- {
		items, err = check(items, depth)
	}
	if err == nil && len(items) > 0 {
		return errCount
	}
	return err
}

func checkArray(count uint64, data []byte, depth int) error {
	if count == 0 && len(data) == 0 {
		return nil // Some encoders give an empty array no element type.
	}
	code, items, depth, err := checkConstructor(data, depth)
	if err == nil && widths[code>>4] == 0 {
		if count > MaxEmptyElements {
			return fmt.Errorf("%w: an array has more than %d elements of no width", ErrMalformed, MaxEmptyElements)
		}
		count = 0
	}
	for ; count > 0 && err == nil; count-- {
		items, err = checkPayload(code, items, depth)
	}
	if err == nil && len(items) > 0 {
		return errCount
	}
	return err
}

// widths is, by the high half of a format code, the width of a fixed value or of a size.
var widths = [16]int{0x5: 1, 0x6: 2, 0x7: 4, 0x8: 8, 0x9: 16, 0xa: 1, 0xb: 4, 0xc: 1, 0xd: 4, 0xe: 1, 0xf: 4}

// cut separates the bytes of a value, less its size, from what follows.
func cut(code byte, data []byte) (payload, rest []byte, ok bool) {
	size, ok := uint64(widths[code>>4]), true
	if code >= codeBinary8 {
		size, data, ok = cutNumber(data, int(size))
	}
	if !ok || size > uint64(len(data)) {
		return nil, nil, false
	}
	return data[:size:size], data[size:], true
}

func cutNumber(data []byte, width int) (n uint64, rest []byte, ok bool) {
	switch {
	case len(data) < width:
		return 0, nil, false
	case width == 1:
		return uint64(data[0]), data[1:], true
	}
	return uint64(binary.BigEndian.Uint32(data)), data[4:], true
}
