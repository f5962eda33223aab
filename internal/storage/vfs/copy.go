package vfs

import (
	"errors"
	"io"

	"caudal/internal/memory"
)

// copyBufferSize spreads the cost of a read over many TLS records, and stays in the CPU's cache.
const copyBufferSize = 256 << 10

// copyBuffered is CopyTo for writers that the kernel cannot feed.
func copyBuffered(w io.Writer, r io.ReaderAt, off, n int64) error {
	buf := memory.Get(int(min(n, copyBufferSize)))
	defer memory.Put(buf)
	for n > 0 {
		chunk := buf[:min(n, int64(len(buf)))]
		if read, err := r.ReadAt(chunk, off); read < len(chunk) {
			if errors.Is(err, io.EOF) {
				return io.ErrUnexpectedEOF
			}
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
		off += int64(len(chunk))
		n -= int64(len(chunk))
	}
	return nil
}
