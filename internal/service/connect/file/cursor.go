package file

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"
)

// markSize is how much of a file's beginning, and of what precedes a position, recognises the file.
const markSize = 1024

// offset is a stored position. Kafka's connector has only its first field, and so may one that a user sets.
type offset struct {
	Position int64  `json:"position"`
	Inode    uint64 `json:"inode,string,omitempty"`
	Mark     string `json:"mark,omitempty"`
	// Modified parts the rotated files that are done from those that came later.
	Modified time.Time `json:"modified,omitzero"`
	// Skipping says that the position is inside a line that was rejected for its length.
	Skipping bool `json:"skipping,omitempty"`
}

// cursor is a place in an open file.
type cursor struct {
	file     *os.File
	name     string
	info     fs.FileInfo
	position int64
	// head and tail are the bytes of the mark, as they were when they were read.
	head, tail []byte
	skipping   bool
}

func (c *cursor) close() {
	if c != nil {
		_ = c.file.Close() // only read
	}
}

// seek reports false if the file is too short.
func (c *cursor) seek(position int64) (bool, error) {
	size := min(position, markSize)
	c.position, c.head, c.tail = position, make([]byte, size), make([]byte, size)
	_, err := c.file.ReadAt(c.head, 0)
	if err == nil {
		_, err = c.file.ReadAt(c.tail, position-size)
	}
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil, err
}

func (c *cursor) advance(over []byte) {
	c.position += int64(len(over))
	c.head = append(c.head, over[:min(len(over), markSize-len(c.head))]...)
	c.tail = append(c.tail, over[max(0, len(over)-markSize):]...)
	c.tail = c.tail[max(0, len(c.tail)-markSize):]
}

// intact tells whether the file still has what was read of it. Its size cannot tell, since it may have grown again.
func (c *cursor) intact() (bool, error) {
	now := cursor{file: c.file}
	long, err := now.seek(c.position)
	return long && slices.Equal(now.head, c.head) && slices.Equal(now.tail, c.tail), err
}

func (c *cursor) mark() string {
	sum := sha256.Sum256(slices.Concat(c.head, c.tail))
	return hex.EncodeToString(sum[:8])
}

// resume moves to an offset, and reports whether the file has the content that the offset was taken in.
func (c *cursor) resume(at offset) (bool, error) {
	long, err := c.seek(at.Position)
	c.skipping = at.Skipping
	return long && (at.Mark == "" || at.Mark == c.mark()), err
}
