package record

import (
	"encoding/binary"
	"fmt"
	"math"
)

// MaxHeaders is how many headers one record may have. An empty header takes
// two bytes in a batch and forty in a Record.
const MaxHeaders = 1 << 16

// cursor reads the fields of uncompressed records. After a fault, bad stays
// set and what it returns means nothing, so callers check once a record.
type cursor struct {
	data []byte
	at   int
	bad  bool
}

func (c *cursor) varlong() int64 {
	value, n := binary.Varint(c.data[c.at:])
	if n <= 0 {
		c.bad = true
		return 0
	}
	c.at += n
	return value
}

func (c *cursor) varint() int {
	start := c.at
	// Nearly all take one or two bytes, and a record has at least five.
	if rest := c.data[start:]; len(rest) > 0 && rest[0] < 0x80 {
		c.at++
		return unzigzag(int(rest[0]))
	} else if len(rest) > 1 && rest[1] < 0x80 {
		c.at += 2
		return unzigzag(int(rest[0]&0x7f) | int(rest[1])<<7)
	}
	value := c.varlong()
	if c.at-start > binary.MaxVarintLen32 || value < math.MinInt32 || value > math.MaxInt32 {
		c.bad = true
		return 0
	}
	return int(value)
}

func unzigzag(u int) int { return u>>1 ^ -(u & 1) }

// bytes reads a length and that many bytes. A length of -1 gives nil.
func (c *cursor) bytes() []byte {
	n := c.varint()
	if n < 0 || n > len(c.data)-c.at {
		c.bad = c.bad || n != -1
		return nil
	}
	c.at += n
	return c.data[c.at-n : c.at : c.at]
}

// fields is one record as it is encoded.
type fields struct {
	timestampDelta int64
	offsetDelta    int
	key, value     []byte
	headerCount    int
	headers        []byte
}

// record reads the batch's record number i into f.
func (c *cursor) record(i int, f *fields) error {
	body := cursor{data: c.bytes(), at: 1} // the first byte holds attributes, all unused
	if len(body.data) == 0 {
		return fmt.Errorf("%w: record %d is missing or has a false length", ErrInvalid, i)
	}
	f.timestampDelta = body.varlong()
	f.offsetDelta = body.varint()
	f.key = body.bytes()
	f.value = body.bytes()
	f.headerCount = body.varint()
	f.headers = body.data[body.at:]
	for n := 0; n < f.headerCount && !body.bad; n++ {
		if key := body.bytes(); key == nil {
			body.bad = true
		}
		body.bytes()
	}
	if body.bad || f.headerCount < 0 || body.at != len(body.data) {
		return fmt.Errorf("%w: the fields of record %d do not fit its length", ErrInvalid, i)
	}
	if f.headerCount > MaxHeaders {
		return fmt.Errorf("%w: record %d has more than %d headers", ErrTooLarge, i, MaxHeaders)
	}
	return nil
}

// finish fails if anything follows the last record.
func (c *cursor) finish() error {
	if left := len(c.data) - c.at; left > 0 {
		return fmt.Errorf("%w: %d bytes follow the records that it counts", ErrInvalid, left)
	}
	return nil
}
