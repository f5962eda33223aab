// Package schema is the schema registry.
package schema

// Service runs on every node.
type Service struct{}
