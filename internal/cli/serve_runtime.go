package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// A busy heap is mostly buffers, which cost the collector nothing to scan.
	gcPercent = 33
	// programBytes cover the program file, which Go's limit leaves out, and how far that soft limit is overrun.
	programBytes = 44 << 20

	// The journal's sync keeps its processor. If that is the only one, no request
	// is read meanwhile, and every event gets a sync of its own.
	leastProcessors = 2
)

// tuneRuntime yields to Go's own variables.
func tuneRuntime(memory int64) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		if os.Getenv("GOMEMLIMIT") == "" {
			keepLimiting(memory)
		}
	}
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < leastProcessors {
		runtime.GOMAXPROCS(leastProcessors)
	}
}

// keepLimiting sets Go's memory limit now, and after each collection.
func keepLimiting(memory int64) {
	debug.SetMemoryLimit(readHeap().limit(memory))
	runtime.AddCleanup(new(*byte), keepLimiting, memory)
}

// heap is what the last collection found, and what the runtime takes beside the heap's objects.
type heap struct{ live, scanned, overhead int64 }

// limit keeps the process inside memory where collecting sooner is cheap. A fixed limit would keep
// the collector running all the time on a node whose partitions alone come near it.
func (h heap) limit(memory int64) int64 {
	return max(memory-programBytes, h.overhead+h.live+max(h.live/10, 4*h.scanned))
}

func readHeap() heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return heap{live: value(0), scanned: value(1), overhead: value(2) - value(3) - value(4) - value(5)}
}
