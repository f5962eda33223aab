package vfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// Crash returns the disk as it would be after a power cut now, and leaves m as
// it is. All that is synced survives. Each unsynced sector write, change of
// length and change of name survives with the probability keep, whatever their
// order. The copy has no hook and no locks. Its cost grows with the number of
// files and of unsynced bytes, not with the synced ones.
func (m *Mem) Crash(rng *rand.Rand, keep float64) *Mem {
	survives := func() bool { return keep >= 1 || keep > 0 && rng.Float64() < keep }
	return m.copyWith(func(dst, src *inode, copyOf func(*inode) *inode) {
		if !src.isFolder() {
			dst.data = src.survivingData(survives)
			dst.syncData()
			return
		}
		names := maps.Clone(src.syncedNames)
		for _, links := range src.relinks {
			if survives() {
				applyLinks(names, links)
			}
		}
		dst.names = copyNames(names, copyOf)
		dst.syncedNames = maps.Clone(dst.names)
	})
}

// Clone returns the disk as it would be if the process were killed now:
// everything is there, and what was unsynced can still be lost to a Crash.
// The copy has no hook and no locks.
func (m *Mem) Clone() *Mem {
	return m.copyWith(func(dst, src *inode, copyOf func(*inode) *inode) {
		if !src.isFolder() {
			dst.data, dst.syncedData, dst.edits = src.data.share(), src.syncedData.share(), slices.Clip(src.edits)
			return
		}
		dst.names, dst.syncedNames = copyNames(src.names, copyOf), copyNames(src.syncedNames, copyOf)
		for _, links := range src.relinks {
			links = slices.Clone(links)
			for i := range links {
				links[i].target = copyOf(links[i].target)
			}
			dst.relinks = append(dst.relinks, links)
		}
	})
}

// copyWith makes a disk in which fill has copied each reachable inode once.
func (m *Mem) copyWith(fill func(dst, src *inode, copyOf func(*inode) *inode)) *Mem {
	copies := map[*inode]*inode{nil: nil}
	var copyOf func(*inode) *inode
	copyOf = func(src *inode) *inode {
		dst, done := copies[src]
		if !done {
			dst = new(inode)
			copies[src] = dst
			fill(dst, src, copyOf)
		}
		return dst
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	disk := &Mem{root: copyOf(m.root)}
	disk.free.Store(m.free.Load())
	return disk
}

// copyNames goes in order, so that a seed always gives the same crash.
func copyNames(names map[string]*inode, copyOf func(*inode) *inode) map[string]*inode {
	copied := make(map[string]*inode, len(names))
	for _, name := range sortedNames(names) {
		copied[name] = copyOf(names[name])
	}
	return copied
}

func (n *inode) survivingData(survives func() bool) content {
	data := n.syncedData.share()
	for _, e := range n.edits {
		if e.page != nil {
			data.keepSectors(e, survives)
		}
		switch {
		case e.size == sameSize || !survives():
		case e.page == nil:
			data.resize(e.size)
		default:
			data.size = e.size
		}
	}
	if len(n.edits) > 0 {
		// Sectors may have survived without the length that reaches them.
		data.resize(data.size)
	}
	return data
}

func (c *content) keepSectors(e edit, survives func() bool) {
	var mixed *page
	if c.page(e.index) == e.page {
		return
	}
	for at := e.from - e.from%sectorSize; at < e.to; at += sectorSize {
		if survives() {
			if mixed == nil {
				mixed = new(*c.page(e.index))
				c.setPage(e.index, mixed)
			}
			copy(mixed[at:at+sectorSize], e.page[at:])
		}
	}
}
