package reach

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type folderGrant struct {
	namespace string
	// given is the absolute path as the operator spelt it, and real is that without links.
	given, real string
}

// AllowFolder allows a folder that exists, with all below it, to a namespace,
// or to all if that is empty. Of nested folders the innermost decides, so one
// that is a namespace's own is closed to those who have the folder around it.
func (p *Policy) AllowFolder(namespace, path string) (err error) {
	grant := folderGrant{namespace: namespace}
	if path == "" {
		return errors.New("it names no folder")
	}
	if grant.given, err = filepath.Abs(path); err != nil {
		return err
	}
	if grant.real, err = filepath.EvalSymlinks(grant.given); err != nil {
		return err
	}
	if info, err := os.Stat(grant.real); err != nil || !info.IsDir() {
		return errors.New("it is not a folder")
	}
	p.folders = append(p.folders, grant)
	return nil
}

func inside(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// grantOf returns the allowed folder of a path without links, or "".
func (s Scope) grantOf(real string) (folder string) {
	innermost := 0
	for _, grant := range s.policy.folders {
		if !inside(grant.real, real) || len(grant.real) < innermost {
			continue
		}
		if len(grant.real) > innermost {
			innermost, folder = len(grant.real), ""
		}
		if s.covers(grant.namespace) {
			folder = grant.real
		}
	}
	return folder
}

// withoutLinks resolves as much of a path as exists.
func withoutLinks(path string) (string, error) {
	real, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		real, err = withoutLinks(parent)
		real = filepath.Join(real, filepath.Base(path))
	}
	return real, err
}

// locate returns a file's path without links, and the allowed folder that has it.
func (s Scope) locate(path string) (folder, real string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", "", err
	}
	refusal := s.refuse(fmt.Sprintf("file %q", path), "allow-folder", filepath.Dir(path))
	// The spelling is checked first, so that no answer tells what exists elsewhere.
	if !slices.ContainsFunc(s.policy.folders, func(g folderGrant) bool {
		return s.covers(g.namespace) && (inside(g.given, path) || inside(g.real, path))
	}) {
		return "", "", refusal
	}
	if real, err = withoutLinks(path); err != nil {
		return "", "", err
	}
	if s.policy.DataDir != "" {
		data, err := withoutLinks(s.policy.DataDir)
		if err != nil {
			return "", "", err
		}
		if inside(data, real) {
			return "", "", inDataFolder(path)
		}
	}
	switch folder = s.grantOf(filepath.Dir(real)); {
	case folder != "":
		return folder, real, nil
	case s.grantOf(real) != "":
		return "", "", fmt.Errorf("file %q is %w: it is a folder", path, ErrRefused)
	case real != path:
		return "", "", fmt.Errorf("file %q is %w: a link leads out of the folders of --allow-folder", path, ErrRefused)
	}
	return "", "", refusal
}

func inDataFolder(path string) error {
	return fmt.Errorf("file %q is %w: it is in the node's data folder", path, ErrRefused)
}

// CheckFile refuses a path that OpenFolderOf would refuse now. The file need not exist.
// A relative path starts at the server's working directory.
func (s Scope) CheckFile(path string) error {
	_, _, err := s.locate(path)
	return err
}

// OpenFolderOf opens the folder that holds a file once links are followed, and
// returns the file's name in it. The folder must exist, and the file need not.
func (s Scope) OpenFolderOf(path string) (*Folder, string, error) {
	allowed, real, err := s.locate(path)
	if err != nil {
		return nil, "", err
	}
	root, err := os.OpenRoot(allowed)
	if err != nil {
		return nil, "", err
	}
	data, _ := os.Stat(s.policy.DataDir) // nil, which is the same as no file, if it is not on this disk
	// One step at a time, since a folder may have become a link after the check.
	for step := range strings.SplitSeq(strings.TrimPrefix(filepath.Dir(real), allowed), string(filepath.Separator)) {
		if step == "" {
			continue
		}
		next, info, err := descend(root, step)
		_ = root.Close() // only read
		if err != nil {
			return nil, "", fmt.Errorf("open the folder of %q: %w", path, err)
		}
		if root = next; os.SameFile(info, data) {
			return nil, "", errors.Join(inDataFolder(path), root.Close())
		}
	}
	return &Folder{root}, filepath.Base(real), nil
}

// ErrReplaced means that a name changed its meaning during a check. Another try may pass.
var ErrReplaced = errors.New("it was replaced while it was being opened")

// descend opens a folder in another, and follows no link.
func descend(parent *os.Root, name string) (*os.Root, fs.FileInfo, error) {
	named, err := parent.Lstat(name)
	if err != nil {
		return nil, nil, err
	}
	if !named.IsDir() {
		return nil, nil, fmt.Errorf("%q is not a folder", name)
	}
	child, err := parent.OpenRoot(name)
	if err != nil {
		return nil, nil, err
	}
	if opened, err := child.Stat("."); err != nil || !os.SameFile(named, opened) {
		return nil, nil, errors.Join(ErrReplaced, child.Close())
	}
	return child, named, nil
}
