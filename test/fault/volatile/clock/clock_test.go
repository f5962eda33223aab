package clock

import (
	"testing"
	"time"
)

func TestOnlyTheWallClockJumps(t *testing.T) {
	defer Set(0)
	for _, jump := range []time.Duration{time.Hour, -time.Hour} {
		before := time.Now()
		Set(jump)
		if monotonic, wall := Since(before), Since(before.Round(0)); monotonic.Round(time.Hour) != 0 || wall.Round(time.Hour) != jump {
			t.Errorf("a jump of %v moved the monotonic clock by %v, and the wall clock by %v", jump, monotonic, wall)
		}
	}
}
