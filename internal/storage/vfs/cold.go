package vfs

// OpenCold opens a file for reads that come from the disk itself, and that neither
// fill the page cache nor disturb it. Where that cannot be had, it is Open.
func OpenCold(fs FS, name string) (File, error) {
	if cold, ok := fs.(interface{ openCold(string) (File, error) }); ok {
		return cold.openCold(name)
	}
	return fs.Open(name)
}
