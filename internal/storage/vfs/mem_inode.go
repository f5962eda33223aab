package vfs

import (
	"bytes"
	"maps"
	"slices"
	"sync/atomic"
)

const (
	sectorSize = 512
	pageSize   = 8 * sectorSize
)

// A page never changes once a content holds it, so copies of a disk share pages.
type page [pageSize]byte

var zeroPage page

// content is one version of a file. Missing pages, and bytes past size, are zero.
type content struct {
	pages  []*page
	size   int64
	shared bool // another content uses the same slice
}

func (c *content) share() content {
	c.shared = true
	return *c
}

func (c *content) page(index int) *page {
	if index < len(c.pages) && c.pages[index] != nil {
		return c.pages[index]
	}
	return &zeroPage
}

// with returns the page that a write of data at an offset makes of p.
func (p *page) with(data []byte, at int) *page {
	switch {
	case bytes.Equal(data, p[at:at+len(data)]):
		return p
	case len(data) == pageSize:
		return (*page)(bytes.Clone(data))
	}
	changed := bytes.Clone(p[:])
	copy(changed[at:], data)
	return (*page)(changed)
}

func (c *content) setPage(index int, p *page) {
	if c.shared {
		c.pages, c.shared = slices.Clone(c.pages), false
	}
	for len(c.pages) <= index {
		c.pages = append(c.pages, nil)
	}
	c.pages[index] = p
}

func (c *content) resize(size int64) {
	if last := int(size / pageSize); last < len(c.pages) {
		p := c.page(last).with(zeroPage[size%pageSize:], int(size%pageSize))
		c.pages = c.pages[:last]
		c.setPage(last, p)
	}
	c.size = size
}

func (c *content) read(dst []byte, off int64) (n int) {
	dst = dst[:max(0, min(int64(len(dst)), c.size-off))]
	for n < len(dst) {
		at := off + int64(n)
		n += copy(dst[n:], c.page(int(at / pageSize))[at%pageSize:])
	}
	return n
}

// An edit is an unsynced change to a file: new bytes in one page, or without a
// page a truncation.
type edit struct {
	page     *page // the whole page afterwards
	index    int
	from, to int   // the bytes written, within the page
	size     int64 // the file's new length, or sameSize
}

const sameSize = -1

// A link points a name at an inode, or with nil removes the name.
type link struct {
	name   string
	target *inode
}

// An inode is a file or a folder: what readers see, what is synced, and the
// changes that lead from the second to the first.
type inode struct {
	data, syncedData content
	edits            []edit
	locked           atomic.Bool

	names, syncedNames map[string]*inode // nil in a file
	relinks            [][]link          // each is atomic
}

func newFolder() *inode {
	return &inode{names: map[string]*inode{}, syncedNames: map[string]*inode{}}
}

func (n *inode) isFolder() bool { return n.names != nil }

func (n *inode) write(data []byte, off int64) {
	for len(data) > 0 {
		e := edit{index: int(off / pageSize), from: int(off % pageSize), size: sameSize}
		written := min(len(data), pageSize-e.from)
		e.page, e.to = n.data.page(e.index).with(data[:written], e.from), e.from+written
		n.data.setPage(e.index, e.page)
		data, off = data[written:], off+int64(written)
		if off > n.data.size {
			n.data.size, e.size = off, off
		}
		n.edits = append(n.edits, e)
	}
}

func (n *inode) truncate(size int64) {
	n.data.resize(size)
	n.edits = append(n.edits, edit{size: size})
}

func (n *inode) syncData() { n.syncedData, n.edits = n.data.share(), nil }

func (n *inode) relink(links ...link) {
	applyLinks(n.names, links)
	n.relinks = append(n.relinks, links)
}

func (n *inode) syncNames() {
	for _, links := range n.relinks {
		applyLinks(n.syncedNames, links)
	}
	n.relinks = nil
}

func applyLinks(names map[string]*inode, links []link) {
	for _, l := range links {
		if l.target == nil {
			delete(names, l.name)
		} else {
			names[l.name] = l.target
		}
	}
}

func sortedNames(names map[string]*inode) []string { return slices.Sorted(maps.Keys(names)) }
