package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/render"
	"caudal/internal/service/reach"
)

// A sink keeps a marker beside its file, which holds the file's inode while the sink may be
// writing. It tells a line that a crash has torn from somebody's last line that has no end.
type sink struct {
	plugin.Env
	path         string
	file, marker *os.File // nil while closed
	dirty        bool
	// broken stays, since a sync that follows a failed one can succeed without the data.
	broken error
}

func markerName(name string) string { return "." + name + ".writing" }

func newSink(_ context.Context, env plugin.Env) (plugin.Sink, error) {
	s := &sink{Env: env, path: env.Config["file"]}
	if err := s.follow(); err != nil {
		return nil, err
	}
	return s, nil
}

// follow opens the file that the path leads to now, unless it is open. So the file can be rotated.
func (s *sink) follow() error {
	folder, name, err := s.Reach.For(s.Namespace).OpenFolderOf(s.path)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }() // Its Sync reports what matters.
	file, err := folder.Open(name, os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return passing(err)
	}
	info, err := file.Stat()
	if err == nil && s.file != nil {
		var open fs.FileInfo
		if open, err = s.file.Stat(); err == nil && os.SameFile(info, open) {
			return file.Close()
		}
		err = errors.Join(err, s.Close())
	}
	if err == nil {
		if err = lock(file); err != nil {
			err = plugin.Retry(fmt.Errorf("another connector is writing to %q: %w", s.path, err))
		} else {
			err = passing(s.adopt(folder, name, file))
		}
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	return nil
}

// passing marks the errors that a rotation or a full disk can cause.
func passing(err error) error {
	if errors.Is(err, reach.ErrRefused) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	return plugin.Retry(err)
}

// adopt makes the file end with a whole line, and marks it as being written.
func (s *sink) adopt(folder *reach.Folder, name string, file *os.File) (err error) {
	marker, err := folder.Open(markerName(name), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, marker.Close())
		}
	}()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	identity := []byte(strconv.FormatUint(inode(info), 10) + "\n")
	marked := make([]byte, len(identity))
	n, _ := marker.ReadAt(marked, 0) // A marker that cannot be read cuts nothing.
	whole, err := wholeLines(file, info.Size())
	switch {
	case err != nil || whole == info.Size():
	case bytes.Equal(marked[:n], identity):
		s.Logger.Warn("cutting off a line that a crash has torn; its record is written again", "file", s.path, "bytes", info.Size()-whole)
		err = file.Truncate(whole)
	default:
		_, err = file.WriteString("\n")
	}
	if err == nil {
		err = file.Sync()
	}
	if err == nil {
		_, err = marker.WriteAt(identity, 0)
	}
	if err = errors.Join(err, marker.Sync(), folder.Sync()); err == nil {
		s.file, s.marker = file, marker
	}
	return err
}

// wholeLines returns the length of the file up to its last line's end.
func wholeLines(file *os.File, size int64) (int64, error) {
	block := make([]byte, 64<<10)
	for size > 0 {
		part := block[:min(size, int64(len(block)))]
		size -= int64(len(part))
		if _, err := file.ReadAt(part, size); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(part, '\n'); i >= 0 {
			return size + int64(i) + 1, nil
		}
	}
	return 0, nil
}

func (s *sink) Put(_ context.Context, records []plugin.Record, reject plugin.Reject) error {
	var lines []byte
	for i, r := range records {
		line, err := render.Line(r, s.Config.Bool(render.Envelope.Name))
		if err == nil {
			lines = append(append(lines, line...), '\n')
		} else if err := reject(i, err); err != nil {
			return err
		}
	}
	if s.broken != nil {
		return s.broken
	}
	if err := s.follow(); err != nil {
		return err
	}
	s.dirty = true
	n, err := s.file.Write(lines)
	if err == nil {
		return nil
	}
	// A full disk takes a part, which is taken back.
	info, undone := s.file.Stat()
	if undone == nil {
		undone = s.file.Truncate(max(0, info.Size()-int64(n)))
	}
	if undone != nil {
		s.broken = errors.Join(err, undone)
		return s.broken
	}
	return plugin.Retry(err)
}

func (s *sink) Flush(context.Context) error { return s.sync() }

func (s *sink) sync() error {
	if s.dirty && s.broken == nil {
		s.dirty, s.broken = false, s.file.Sync()
	}
	return s.broken
}

// Close empties the marker once the file is known to end with a whole line.
func (s *sink) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.sync()
	if err == nil {
		err = errors.Join(s.marker.Truncate(0), s.marker.Sync())
	}
	err = errors.Join(err, s.marker.Close(), s.file.Close())
	s.file, s.marker = nil, nil
	return err
}
