package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine leaves room for the largest event with much of it escaped.
const maxLine = 64 << 20

// line is a row of input. Its text is borrowed until the next one is read.
type line struct {
	number int64
	text   []byte
}

// readLines yields the rows that are not blank, each as soon as it has ended.
// A row ends with LF, CRLF or CR, as for Kafka's console producer.
func readLines(input io.Reader) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		buffered := bufio.NewReader(input)
		input = buffered
		// The decoder holds back the first three bytes, which would stall a short
		// first line on a live pipe, so it sees only what may start a byte order mark.
		if first, err := buffered.Peek(1); err == nil && first[0] >= 0xEF {
			input = transform.NewReader(input, unicode.BOMOverride(transform.Nop))
		}
		scanner := bufio.NewScanner(input)
		scanner.Buffer(make([]byte, 64<<10), maxLine)
		scanner.Split(new(lineSplitter).split)
		number := int64(1)
		for ; scanner.Scan(); number++ {
			// After a failed read the scanner still hands over the unfinished row.
			if scanner.Err() != nil {
				break
			}
			if text := scanner.Bytes(); len(bytes.Trim(text, " \t")) > 0 && !yield(line{number, text}, nil) {
				return
			}
		}
		err := scanner.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = fmt.Errorf("it is longer than %d MiB", maxLine>>20)
		}
		if err != nil {
			yield(line{number: number}, err)
		}
	}
}

type lineSplitter struct {
	afterCR  bool
	searched int // bytes of the unfinished row that hold no ending
}

func (s *lineSplitter) split(data []byte, atEOF bool) (advance int, token []byte, err error) {
	start := 0
	if s.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	from := max(start, s.searched)
	if i := bytes.IndexAny(data[from:], "\r\n"); i >= 0 {
		end := from + i
		s.afterCR, s.searched = data[end] == '\r', 0
		return end + 1, data[start:end], nil
	}
	if atEOF && len(data) > start {
		s.searched = 0
		return len(data), data[start:], nil
	}
	s.searched = len(data)
	return 0, nil, nil
}
