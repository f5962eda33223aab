// Package fault holds the tests that break a whole node, by killing its process
// or cutting its power, and then look for everything that it acknowledged.
package fault
