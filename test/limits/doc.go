// Package limits sends the built binary input past the limits of docs/limits.md, while the
// kernel caps its memory or its descriptors. The tests run on Linux.
package limits
