package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// A busy heap is mostly buffers, which cost the collector nothing to scan. A
	// memory limit would instead keep it running all the time on a node whose
	// partitions alone come near that limit.
	gcPercent = 33

	// The journal's sync keeps its processor. If that is the only one, no request
	// is read meanwhile, and every event gets a sync of its own.
	leastProcessors = 2
)

// tuneRuntime yields to Go's own variables.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < leastProcessors {
		runtime.GOMAXPROCS(leastProcessors)
	}
}
