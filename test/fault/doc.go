// Package fault holds the tests that break whole nodes and the network between
// them, while real clients work, and then look for everything that was promised.
// docs/testing.md describes them.
package fault
