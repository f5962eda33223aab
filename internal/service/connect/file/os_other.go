//go:build !unix

package file

import (
	"io/fs"
	"os"
)

// inode is not known here, so files are told apart by their content alone.
func inode(fs.FileInfo) uint64 { return 0 }

func lock(*os.File) error { return nil }
