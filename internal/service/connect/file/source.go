package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/reach"
)

// partition names the input as Kafka's connector does.
type partition struct {
	Filename string `json:"filename"`
}

type source struct {
	plugin.Env
	path string
	out  plugin.Output

	// at is the last position that was committed. current is nil while there is no file to read.
	at      offset
	current *cursor
	buffer  []byte
	pending int // records emitted and not committed
	// drained says that the file had nothing unread at the last look before it was truncated.
	drained bool
}

func newSource(_ context.Context, env plugin.Env) (plugin.Source, error) {
	return &source{Env: env, path: env.Config["file"]}, nil
}

func (s *source) Run(ctx context.Context, out plugin.Output) error {
	s.out = out
	defer func() { s.current.close() }()
	if err := s.restore(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		busy, err := s.step(ctx)
		if _, onDisk := errors.AsType[*fs.PathError](err); onDisk || errors.Is(err, reach.ErrReplaced) {
			// A rotation can leave a file unreadable for a moment.
			return plugin.Retry(err)
		} else if err != nil {
			return err
		}
		if !busy {
			select {
			case <-ctx.Done():
			case <-time.After(s.Config.Millis("poll.interval.ms")):
			}
		}
	}
	return ctx.Err()
}

func (s *source) restore() error {
	for _, stored := range s.out.Positions() {
		var p partition
		if json.Unmarshal(stored.Partition, &p) != nil || p.Filename != s.path {
			continue
		}
		var given struct{ Position *int64 }
		if json.Unmarshal(stored.Offset, &s.at) != nil || json.Unmarshal(stored.Offset, &given) != nil || given.Position == nil || s.at.Position < 0 {
			return fmt.Errorf(`the offset of %q is %.200s; want {"position":BYTES}`, s.path, stored.Offset)
		}
	}
	return nil
}

// step does what there is to do now, and reports whether there may be more at once.
func (s *source) step(ctx context.Context) (busy bool, err error) {
	folder, name, err := s.Reach.For(s.Namespace).OpenFolderOf(s.path)
	switch gone := errors.Is(err, fs.ErrNotExist); {
	case gone && s.current != nil:
		return s.read(ctx, false)
	case gone:
		return false, nil
	case err != nil:
		return false, err
	}
	defer func() { _ = folder.Close() }() // only read
	f := family{folder, name}
	if s.current == nil || s.mayHaveBeenCopied(f) {
		if err := s.locate(ctx, f); s.current == nil || err != nil {
			return false, err
		}
	}
	if busy, err = s.read(ctx, false); busy || err != nil {
		return busy, err
	}
	return s.rotate(ctx, f)
}

// mayHaveBeenCopied is for a live file of which nothing was read: no mark shows that it was filled, copied and emptied.
func (s *source) mayHaveBeenCopied(f family) bool {
	if s.current.position > 0 {
		return false
	}
	live, _ := f.open(f.live) // rotate reports the error.
	defer live.close()
	return live != nil && os.SameFile(live.info, s.current.info) && !live.info.ModTime().Equal(s.current.info.ModTime())
}

// locate finds where to go on after a start or a truncation.
func (s *source) locate(ctx context.Context, f family) (err error) {
	s.current.close()
	defer func() { s.drained = s.drained && s.current == nil }()
	if s.current, err = f.find(s.at); err != nil {
		return err
	}
	if s.current != nil && (s.at.Position > 0 || s.current.name != f.live) {
		return nil
	}
	s.current.close()
	if s.current, err = f.after(generation{modified: s.at.Modified}); s.current == nil {
		return err
	}
	switch {
	case s.at.Position > 0 && s.at.Mark == "":
		return fmt.Errorf("the offset of %q is %d, which is past the file's end", s.path, s.at.Position)
	case s.at.Position > 0 && !s.drained && !s.Config.Bool("skip.gaps"):
		return fmt.Errorf("%q had been read to byte %d and was then truncated, compressed or removed, so lines may be missing; "+
			"put it back uncompressed and restart the connector, or set skip.gaps=true to go on with %q", s.path, s.at.Position, s.current.name)
	case s.at.Position > 0:
		s.Logger.Warn("the file was truncated, or rotated out of reach, and any lines that it had past the position are lost",
			"file", s.path, "position", s.at.Position, "next", s.current.name)
	}
	return s.commit(ctx)
}

// rotate moves on from a file that has been read to its end, if another has taken its place.
func (s *source) rotate(ctx context.Context, f family) (busy bool, err error) {
	live, err := f.open(f.live)
	defer live.close()
	if err != nil || live != nil && os.SameFile(live.info, s.current.info) {
		return false, err
	}
	name, err := f.nameOf(s.current)
	if err != nil {
		return false, err
	}
	modified := s.current.info.ModTime()
	if name == "" && live != nil && s.at.Position > 0 {
		// Editors and rsync save a file by replacing it with a longer one.
		if saved, err := live.resume(s.at); saved || err != nil {
			s.current.close()
			s.current = nil
			return true, err
		}
	}
	next, err := f.after(generation{modified, name})
	// Until the next file has something, the writer may not have learnt of it.
	if next == nil || next.info.Size() == 0 || time.Since(modified).Abs() < s.Config.Millis("rotate.wait.ms") {
		next.close()
		return false, err
	}
	// Another rotation since the folder was listed may have given the name to a later file.
	if again, err := f.nameOf(s.current); again != name || err != nil {
		next.close()
		return true, err
	}
	if busy, err = s.read(ctx, true); busy || err != nil || s.current == nil {
		next.close()
		return busy, err
	}
	s.at.Modified = latest(s.at.Modified, s.current.info.ModTime())
	s.current.close()
	s.current = next
	return true, s.commit(ctx)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b.UTC()
	}
	return a
}

func (s *source) commit(ctx context.Context) error {
	c := s.current
	at := offset{Position: c.position, Inode: inode(c.info), Mark: c.mark(), Modified: latest(s.at.Modified, c.info.ModTime()), Skipping: c.skipping}
	name, err := json.Marshal(partition{s.path})
	if err != nil {
		return err
	}
	place, err := json.Marshal(at)
	if err != nil {
		return err
	}
	if err := s.out.Commit(ctx, plugin.Position{Partition: name, Offset: place}); err != nil {
		return err
	}
	s.at, s.pending = at, 0
	return nil
}
