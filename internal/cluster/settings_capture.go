package cluster

// CaptureConfig says whether, where and how a topic's events are archived.
type CaptureConfig struct{ Enabled bool }

var captureSettings []*Setting
