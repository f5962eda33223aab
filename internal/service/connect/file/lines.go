package file

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"caudal/internal/service/connect/plugin"
)

const (
	firstBuffer = 4 << 10
	// usualBuffer is exceeded only for a line that needs it.
	usualBuffer = 512 << 10
	// maxExcerpt is what a dead letter holds of a line that is too long.
	maxExcerpt = 64 << 10
	bom        = "\uFEFF"
)

// read emits and commits some of the whole lines past the position, and reports whether there may be
// more at once. With last, the file will not grow, so its end also ends a line. After a truncation, current is nil.
func (s *source) read(ctx context.Context, last bool) (busy bool, err error) {
	c, limit := s.current, s.Config.Int("max.line.bytes")
	if s.buffer == nil {
		s.buffer = make([]byte, firstBuffer)
	}
	info, err := c.file.Stat()
	if err != nil {
		return false, err
	}
	n, err := c.file.ReadAt(s.buffer, c.position)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	// Checked after the read, so that bytes written after a truncation cannot pass for the old file's.
	if intact, err := c.intact(); !intact {
		c.close()
		s.current, s.drained = nil, c.info.Size() <= c.position
		return true, err
	}
	c.info = info
	data, start, full := s.buffer[:n], c.position, n == len(s.buffer)
	if start == 0 && !s.binary() && (bytes.HasPrefix(data, []byte("\xFF\xFE")) || bytes.HasPrefix(data, []byte("\xFE\xFF"))) {
		return false, fmt.Errorf("%q is in UTF-16; write it as UTF-8", c.name)
	}
	if !c.skipping && !s.binary() && (start == 0 || c.tail[len(c.tail)-1] == 0) {
		// A writer that keeps its own offset leaves a hole before its lines when the file is truncated.
		hole := len(data) - len(bytes.TrimLeft(data, "\x00"))
		c.advance(data[:hole])
		data = data[hole:]
	}
	for batch := s.Config.Int("batch.size"); len(data) > 0; {
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 {
			if !c.skipping && len(data) <= limit+len(bom+"\r") && (full || !last) {
				break
			}
			end = len(data)
		}
		if err := s.take(ctx, data[:end], limit); err != nil {
			return false, err
		}
		if data = data[end:]; s.pending >= batch {
			if err := s.commit(ctx); err != nil {
				return false, err
			}
		}
	}
	if full && (c.position == start || len(s.buffer) < usualBuffer) {
		s.buffer = make([]byte, 2*len(s.buffer))
	}
	if c.position != s.at.Position {
		return true, s.commit(ctx)
	}
	return full || c.position != start, nil
}

func (s *source) binary() bool { return s.Config["value.converter"] == "ByteArrayConverter" }

// take passes one line with its end, or a piece of one that is too long.
func (s *source) take(ctx context.Context, raw []byte, limit int) error {
	c := s.current
	line, ended := bytes.CutSuffix(raw, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	if c.position == 0 {
		line = bytes.TrimPrefix(line, []byte(bom))
	}
	r := plugin.Record{Topic: s.Config["topic"]}
	var err error
	switch asJSON := s.Config["format"] == "json"; {
	case c.skipping, asJSON && len(bytes.TrimSpace(line)) == 0:
	case len(line) > limit:
		err = s.reject(ctx, r, line[:min(len(line), maxExcerpt)], fmt.Sprintf("is longer than max.line.bytes, which is %d", limit))
	case s.binary() && !asJSON:
		r.Value.Value = line
	case !utf8.Valid(line):
		err = s.reject(ctx, r, line, "is not UTF-8; value.converter=ByteArrayConverter takes lines as they are")
	case !asJSON:
		r.Value = plugin.Data{Value: string(line), Schema: stringSchema}
	case json.Valid(line):
		r.Value.Value = json.RawMessage(bytes.TrimSpace(line))
	default:
		err = s.reject(ctx, r, line, "is not JSON")
	}
	if r.Value.Value != nil {
		s.pending++
		if err = s.out.Emit(ctx, r); err != nil && ctx.Err() == nil && !plugin.IsRetry(err) {
			err = fmt.Errorf("%s: %w", s.place(), err)
		}
	}
	c.advance(raw)
	c.skipping = !ended && (c.skipping || len(line) > limit)
	return err
}

var stringSchema = json.RawMessage(`{"type":"string","optional":false}`)

func (s *source) place() string {
	return fmt.Sprintf("the line at byte %d of %q", s.current.position, s.current.name)
}

// reject commits first, so that a task that stops does so at the line at fault.
func (s *source) reject(ctx context.Context, r plugin.Record, line []byte, fault string) error {
	if s.pending > 0 {
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	r.Value.Bytes = bytes.Clone(line)
	return s.out.Reject(ctx, r, errors.New(s.place()+" "+fault))
}
