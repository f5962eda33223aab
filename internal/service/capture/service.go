// Package capture archives topics.
package capture

// Service runs on every node.
type Service struct{}

// Config is what the operator sets.
type Config struct{}
