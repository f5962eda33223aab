package segment

import (
	"slices"
	"sort"

	"caudal/internal/memory"
)

// largestChunk stops the doubling of a busy segment's chunks. Each partition leaves half of one empty.
const largestChunk = 16 << 10

// copyBytes is the size of a buffer on the way to or from a file.
const copyBytes = 128 << 10

// chunk holds bytes of a segment that are not in its file yet. Collecting them
// turns many small batches into one write, and serves readers at the log's end.
type chunk struct {
	position int64
	data     []byte
	// borrowed data belongs to a request, and goes to the file before Stage's caller returns it.
	borrowed bool
}

func (c chunk) end() int64 { return c.position + int64(len(c.data)) }

func (s *segment) bufferCopy(data []byte) {
	if n := len(s.chunks); n > 0 && !s.chunks[n-1].borrowed {
		last := &s.chunks[n-1]
		fits := min(len(data), cap(last.data)-len(last.data))
		last.data = append(last.data, data[:fits]...)
		data = data[fits:]
		s.staged += int64(fits)
	}
	for part := range slices.Chunk(data, largestChunk) {
		size := max(len(part), int(min(s.staged-s.written, largestChunk)))
		s.chunks = append(s.chunks, chunk{position: s.staged, data: append(memory.Get(size)[:0], part...)})
		s.staged += int64(len(part))
	}
}

func (s *segment) bufferBorrowed(data []byte) {
	s.chunks = append(s.chunks, chunk{position: s.staged, data: data, borrowed: true})
	s.staged += int64(len(data))
}

// buffered visits the parts of the chunks that lie in [from, to), in order.
func (s *segment) buffered(from, to int64, visit func([]byte)) {
	first := sort.Search(len(s.chunks), func(i int) bool { return s.chunks[i].end() > from })
	for _, c := range s.chunks[first:] {
		if from >= to {
			return
		}
		part := c.data[from-c.position : min(to, c.end())-c.position]
		visit(part)
		from += int64(len(part))
	}
}

// markWritten lets go of the chunks that the file now holds.
func (s *segment) markWritten(position int64) {
	s.written = max(s.written, position)
	done := 0
	for ; done < len(s.chunks) && s.chunks[done].end() <= s.written; done++ {
		if !s.chunks[done].borrowed {
			memory.Put(s.chunks[done].data)
		}
	}
	if s.chunks = slices.Delete(s.chunks, 0, done); len(s.chunks) == 0 {
		s.chunks = nil
	}
}

// cut forgets the uncommitted bytes from position on.
func (s *segment) cut(position int64) {
	s.staged = position
	s.written = min(s.written, position)
	s.trusted = min(s.trusted, position)
	s.chunks = slices.DeleteFunc(s.chunks, func(c chunk) bool { return c.position >= position })
	if n := len(s.chunks); n > 0 {
		last := &s.chunks[n-1]
		last.data = last.data[:position-last.position]
	}
}
