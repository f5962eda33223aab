package memory

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAShelfHoldsLittleMoreThanWasInUseTogether(t *testing.T) {
	// The shelf looks only at capacities, so the buffers may overlap.
	room := make([]byte, 1<<largestClass)
	rapid.Check(t, func(t *rapid.T) {
		var s shelf
		var lent [][]byte
		var inUse, peak int
		t.Repeat(map[string]func(*rapid.T){
			"take": func(t *rapid.T) {
				size := 1 << rapid.IntRange(shelvedClass, largestClass).Draw(t, "class")
				waiting := slices.ContainsFunc(s.idle, func(buf []byte) bool { return cap(buf) == size })
				if buf := s.take(size); waiting != (cap(buf) == size) {
					t.Fatalf("asked for %d bytes and got %d; one was waiting: %v", size, cap(buf), waiting)
				}
				lent, inUse = append(lent, room[:size:size]), inUse+size
				peak = max(peak, inUse)
			},
			"put": func(t *rapid.T) {
				if len(lent) > 0 {
					i := rapid.IntRange(0, len(lent)-1).Draw(t, "buffer")
					s.put(lent[i])
					inUse -= cap(lent[i])
					lent = slices.Delete(lent, i, i+1)
				}
			},
			"": func(t *rapid.T) {
				if s.bytes+inUse > peak+spareBytes {
					t.Fatalf("%d bytes are idle and %d in use, where %d were in use at most", s.bytes, inUse, peak)
				}
			},
		})
	})
}

func TestAShelfThatNobodyUsesIsEmptied(t *testing.T) {
	var s shelf
	s.take(1 << shelvedClass)
	s.put(make([]byte, 1<<shelvedClass))
	if s.sweep(); s.bytes == 0 {
		t.Fatal("a shelf in use was emptied")
	}
	if s.sweep(); s.bytes != 0 || len(s.idle) != 0 {
		t.Fatal("an unused shelf kept its buffer")
	}
}

func TestABusyShelfKeepsWhatIsNeededAndDropsTheRest(t *testing.T) {
	const size, needed = 1 << 20, 2 * spareBytes
	buf := make([]byte, size)
	var s shelf
	cycle := func(strays int) (missed int) {
		for range needed / size {
			if s.take(size) == nil {
				missed++
			}
		}
		for range needed/size + strays {
			s.put(buf)
		}
		s.sweep()
		return missed
	}
	cycle(0)
	const strays = 10
	for range 100 {
		if missed := cycle(strays); missed > 0 || s.bytes > needed+2*strays*size {
			t.Fatalf("%d buffers were lacking, and %d bytes are idle", missed, s.bytes)
		}
	}
	for range 2 {
		s.put(s.take(size))
		s.sweep()
	}
	if s.bytes != spareBytes {
		t.Fatalf("%d bytes are idle after the burst, want %d", s.bytes, spareBytes)
	}
}
