// Package monitor works out the figures that metrics and alerts show.
package monitor

// Service runs on every node.
type Service struct{}
