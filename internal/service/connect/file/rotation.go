package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"caudal/internal/service/reach"
)

// family is a followed file's folder at one moment.
type family struct {
	folder *reach.Folder
	live   string // the name that the path leads to
}

// open returns nil if there is no such file.
func (f family) open(name string) (*cursor, error) {
	file, err := f.folder.Open(name, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c := &cursor{file: file, name: name}
	if c.info, err = file.Stat(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (f family) list() (files []fs.FileInfo, err error) {
	entries, err := f.folder.List()
	for _, entry := range entries {
		// An entry without information has gone since.
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	return files, err
}

// steadily chooses from a listing that still holds afterwards. During a rotation, a name could lead to a later file than the one listed.
func (f family) steadily(choose func(files []fs.FileInfo) (*cursor, error)) (*cursor, error) {
	const tries = 5
	kin := func(files []fs.FileInfo) []fs.FileInfo {
		return slices.DeleteFunc(files, func(info fs.FileInfo) bool { return !f.related(info.Name()) })
	}
	for range tries {
		before, err := f.list()
		if err != nil {
			return nil, err
		}
		chosen, err := choose(before)
		if err != nil {
			return nil, err
		}
		after, err := f.list()
		if err == nil && slices.EqualFunc(kin(before), kin(after), func(a, b fs.FileInfo) bool { return a.Name() == b.Name() && os.SameFile(a, b) }) {
			return chosen, nil
		}
		chosen.close()
	}
	return nil, fmt.Errorf("choose among the rotated forms of %q: %w", f.live, reach.ErrReplaced)
}

// find returns the file that an offset was taken in, at that offset, or nil. That is the same file under
// any name or, failing that, one with its content: the live file if it was saved anew, or a copy made before a truncation.
func (f family) find(at offset) (*cursor, error) {
	return f.steadily(func(files []fs.FileInfo) (*cursor, error) { return f.findAmong(files, at) })
}

func (f family) findAmong(files []fs.FileInfo, at offset) (*cursor, error) {
	var same, live, copies []string
	for _, info := range files {
		switch name := info.Name(); {
		case at.Inode != 0 && inode(info) == at.Inode && (at.Position > 0 || f.related(name)):
			same = append(same, name)
		case at.Position == 0:
		case name == f.live:
			live = append(live, name)
		case at.Mark != "" && strings.HasPrefix(name, f.stem()) && !info.ModTime().Before(at.Modified):
			copies = append(copies, name)
		}
	}
	for _, name := range slices.Concat(same, live, copies) {
		c, err := f.open(name)
		if err != nil {
			return nil, err
		} else if c == nil {
			continue
		}
		matches, err := c.resume(at)
		if matches {
			return c, nil
		}
		if c.close(); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (f family) stem() string { return strings.TrimSuffix(f.live, filepath.Ext(f.live)) }

func (f family) related(name string) bool { return strings.HasPrefix(shape(name), shape(f.stem())) }

var (
	number = regexp.MustCompile(`\d+`)
	// rotatedSuffix is what app.log.1 and app.log-20260101 have beyond app.log.
	rotatedSuffix = regexp.MustCompile(`^[._-]\d[\d._-]*$`)
)

// shape is the same for the names that one scheme of rotation gives.
func shape(name string) string { return number.ReplaceAllLiteralString(name, "0") }

// sibling tells whether a name is that of a rotated form of the live file, given another that is, if one is known.
func (f family) sibling(name, known string) bool {
	if suffix, ok := strings.CutPrefix(name, f.live); ok && rotatedSuffix.MatchString(suffix) {
		return true
	}
	// The numbers in the live name are not a generation's: worker2.log.1 is no form of worker1.log.
	if stem := f.stem(); strings.HasPrefix(known, stem) {
		rest, ok := strings.CutPrefix(name, stem)
		return ok && name != f.live && shape(rest) == shape(known[len(stem):])
	}
	return name != f.live && shape(name) == shape(known)
}

type generation struct {
	modified time.Time
	name     string
}

// compare puts older files first. Within a tick of the clock the names decide: a higher count is older, and a higher date newer.
func (a generation) compare(b generation) int {
	if order := a.modified.Compare(b.modified); order != 0 {
		return order
	}
	order := cmp.Or(cmp.Compare(len(a.name), len(b.name)), strings.Compare(a.name, b.name))
	numbers := func(name string) []string { return number.FindAllString(name, -1) }
	if !slices.ContainsFunc(numbers(a.name), func(n string) bool { return len(n) >= 4 }) {
		return -order
	}
	return order
}

// after returns the oldest rotated file that is newer than done, whose name may be unknown, or else the live file, or nil.
func (f family) after(done generation) (*cursor, error) {
	return f.steadily(func(files []fs.FileInfo) (*cursor, error) { return f.open(f.successor(files, done)) })
}

func (f family) successor(files []fs.FileInfo, done generation) string {
	var later []generation
	for _, info := range files {
		g := generation{info.ModTime(), info.Name()}
		newer := g.modified.After(done.modified) || done.name != "" && g.compare(done) > 0
		if newer && info.Size() > 0 && g.name != done.name && !done.modified.IsZero() && f.sibling(g.name, done.name) {
			later = append(later, g)
		}
	}
	if len(later) == 0 {
		return f.live
	}
	return slices.MinFunc(later, generation.compare).name
}

// nameOf returns an open file's present name, or "" if it has left the folder.
func (f family) nameOf(c *cursor) (string, error) {
	files, err := f.list()
	if i := slices.IndexFunc(files, func(info fs.FileInfo) bool { return os.SameFile(info, c.info) }); i >= 0 {
		return files[i].Name(), nil
	}
	return "", err
}
