// Package textfile reads the files that people save: UTF-8 with or without a byte order mark, or
// UTF-16 with one, as Notepad and PowerShell write it. Bytes without a mark stay as they are.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes has room for a system's whole bundle of certificates.
const MaxBytes = 4 << 20

// Read returns a file of up to MaxBytes. Its errors name the file.
func Read(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := ReadFrom(file, MaxBytes)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		err = &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return text, err
}

// ReadFrom returns all of r, and stops with an error once the text is past limit bytes.
func ReadFrom(r io.Reader, limit int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if err == nil && len(text) > limit {
		return nil, fmt.Errorf("it has more than %d bytes", limit)
	}
	return text, err
}
