package format

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

// Nulls and empty records take no bytes, so a few bytes could stand for any number of them.
const avroFreeSteps, avroStepsPerByte = 1024, 16

// Decoding allocates for each step, so it has a limit that does not grow with the payload.
const avroMostDecoded = 2_000_000

// A decimal of one byte may decode to as many digits as its scale.
const avroDigitsPerStep = 8

var errCutShort = errors.New("the data ends too early")

// avroScan walks a payload, and allocates nothing.
type avroScan struct {
	rest  []byte
	steps int
}

func (s *avroSchema) check(d Datum) error {
	return s.scan(d.Payload, avroSteps(d.Payload))
}

func avroSteps(payload []byte) int { return avroFreeSteps + avroStepsPerByte*len(payload) }

func (s *avroSchema) scan(payload []byte, steps int) error {
	scan := avroScan{payload, steps}
	if err := scan.value(s.root, 0); err != nil {
		return err
	}
	if len(scan.rest) > 0 {
		return fmt.Errorf("%d bytes follow the %s", len(scan.rest), s.root)
	}
	return nil
}

func (s *avroScan) value(t *avroType, depth int) error {
	if t.scale > 0 && t.logical == "decimal" {
		s.steps -= int(t.scale / avroDigitsPerStep)
	}
	if s.steps--; s.steps < 0 {
		return errTooCostly
	}
	if depth > maxDepth {
		return errTooDeep
	}
	var err error
	switch t.kind {
	case avroBoolean:
		var b []byte
		if b, err = s.take(1); err == nil && b[0] > 1 {
			err = fmt.Errorf("%d is not a boolean", b[0])
		}
	case avroInt:
		_, err = s.between(math.MinInt32, math.MaxInt32, "an int")
	case avroLong:
		_, err = s.long()
	case avroFloat:
		_, err = s.take(4)
	case avroDouble:
		_, err = s.take(8)
	case avroFixed:
		_, err = s.take(t.size)
	case avroBytes, avroString:
		if t.logical == "big-decimal" {
			err = s.chargeScale()
		}
		err = cmp.Or(err, s.sized(t.kind == avroString))
	case avroEnum:
		_, err = s.between(0, int64(len(t.symbols))-1, "the index of one of the enum's symbols")
	case avroUnion:
		var branch int64
		if branch, err = s.between(0, int64(len(t.branches))-1, "the index of one of the union's branches"); err == nil {
			err = s.value(t.branches[branch], depth)
		}
	case avroArray, avroMap:
		err = s.blocks(t, depth)
	case avroRecord:
		for i := range t.fields {
			if err := s.value(t.fields[i].of, depth+1); err != nil {
				return at(t.fields[i].name, err)
			}
		}
	}
	return err
}

// chargeScale looks ahead into a big-decimal, which carries its scale after its digits.
func (s *avroScan) chargeScale() error {
	ahead := *s
	_, _ = ahead.long() // What is cut short has no scale, and the caller finds that.
	_ = ahead.sized(false)
	scale, _ := ahead.long()
	if s.steps -= int(min(max(scale/avroDigitsPerStep, -(scale/avroDigitsPerStep)), avroMostDecoded)); s.steps < 0 {
		return errTooCostly
	}
	return nil
}

func (s *avroScan) blocks(t *avroType, depth int) error {
	for i := 0; ; {
		count, err := s.between(-math.MaxInt32, math.MaxInt32, "a count of items")
		if err != nil || count == 0 {
			return err
		}
		// A negative count is followed by the block's size, by which readers skip it.
		var size int64
		if count < 0 {
			if size, err = s.long(); err != nil {
				return err
			}
		}
		before := len(s.rest)
		for range max(count, -count) {
			if t.kind == avroMap {
				err = s.sized(true)
			}
			if err == nil {
				err = s.value(t.elem, depth+1)
			}
			if err != nil {
				return at(index(i), err)
			}
			i++
		}
		if count < 0 && int64(before-len(s.rest)) != size {
			return fmt.Errorf("a block claims %d bytes and has %d", size, before-len(s.rest))
		}
	}
}

func (s *avroScan) long() (int64, error) {
	v, n := binary.Varint(s.rest)
	if n == 0 {
		return 0, errCutShort
	} else if n < 0 {
		return 0, errors.New("a number has more than 64 bits")
	}
	s.rest = s.rest[n:]
	return v, nil
}

func (s *avroScan) between(least, most int64, what string) (int64, error) {
	v, err := s.long()
	if err == nil && (v < least || v > most) {
		err = fmt.Errorf("%d is not %s", v, what)
	}
	return v, err
}

func (s *avroScan) take(n int64) (taken []byte, _ error) {
	if n > int64(len(s.rest)) {
		return nil, errCutShort
	}
	taken, s.rest = s.rest[:n], s.rest[n:]
	return taken, nil
}

func (s *avroScan) sized(isText bool) error {
	n, err := s.between(0, math.MaxInt64, "a length")
	if err != nil {
		return err
	}
	data, err := s.take(n)
	if isText && !utf8.Valid(data) {
		return errNotUTF8
	}
	return err
}

var errNotUTF8 = errors.New("the string is not UTF-8")
