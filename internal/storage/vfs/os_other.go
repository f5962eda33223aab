//go:build !linux

package vfs

import "io"

func (f osFile) CopyTo(w io.Writer, off, n int64) error { return copyBuffered(w, f, off, n) }

func (osFile) Uncache(_, _ int64) {}

func (o osFS) OpenDirect(name string) (File, error) { return o.OpenWrite(name) }
