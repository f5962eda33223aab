package socket

import (
	"slices"
	"testing"
)

func TestOnlyStrangersGiveWay(t *testing.T) {
	strangers := map[int]bool{3: true, 5: true, maxNewcomers + 100: true}
	r := NewRoster(func(c int) bool { return strangers[c] })
	r.Limit, r.mostNewcomers = maxNewcomers+200, maxNewcomers
	var evictedBy [][2]int
	next := 0
	for ; r.MakeRoom(func(c int) { evictedBy = append(evictedBy, [2]int{c, next}) }); next++ {
		r.Add(next)
	}
	// The first two have too many newer connections behind them, and the third is there when the roster is full.
	want := [][2]int{{3, maxNewcomers + 3}, {5, maxNewcomers + 5}, {maxNewcomers + 100, r.Limit + 2}}
	if !slices.Equal(evictedBy, want) || len(slices.Collect(r.All())) != r.Limit {
		t.Fatalf("evicted %v, want %v; admitted %d", evictedBy, want, next)
	}
	if r.Remove(3); r.MakeRoom(nil) {
		t.Error("an evicted connection freed a second place")
	}
	if r.Remove(0); !r.MakeRoom(nil) {
		t.Error("a closed connection freed no place")
	}
}

func TestTheStrangersOfAllProtocolsLeaveDescriptorsToClients(t *testing.T) {
	r := NewRoster(func(int) bool { return true })
	for c := range maxConnections {
		r.MakeRoom(func(int) {})
		r.Add(c)
	}
	if held := len(slices.Collect(r.All())); held == 0 || 3*held >= clientDescriptors() {
		t.Errorf("the strangers of one protocol hold %d of %d descriptors", held, clientDescriptors())
	}
}
