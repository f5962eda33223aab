package pair

import (
	"testing"

	"pgregory.net/rapid"

	"caudal/internal/cluster"
)

// The sides take their steps in any order, and hear any of the other's past standings at any time.
func TestOnlyForceMakesTwoPrimariesAndHearingEndsThat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sides := [2]standing{{cluster.Primary, 1}, {cluster.Secondary, 1}}
		said := [2][]standing{{sides[0]}, {sides[1]}}
		mayForce, forced := rapid.Bool().Draw(t, "mayForce"), false
		for range 200 {
			i := rapid.IntRange(0, 1).Draw(t, "side")
			s, theirs := sides[i], said[1-i][len(said[1-i])-1-rapid.IntRange(0, len(said[1-i])-1).Draw(t, "age")]
			s = s.after(theirs)
			switch step := rapid.IntRange(0, 3).Draw(t, "step"); {
			case step == 0 && s.Role == cluster.Primary && theirs == standing{cluster.Secondary, s.Term}:
				s.Role = cluster.Draining
			case step == 1 && s.Role == cluster.Draining:
				s = s.handedOver()
			case step == 2 && s.claims():
				s.Role = cluster.Primary
			case step == 3 && mayForce && !s.claims():
				s, forced = s.forced(), true
			case step == 0 && s.Role == cluster.Deposed && theirs.Role.Serves():
				s.Role = cluster.Secondary
			}
			if s != sides[i] {
				sides[i], said[i] = s, append(said[i], s)
			}
			if !forced && sides[0].claims() && sides[1].claims() {
				t.Fatalf("both sides claim the writes: %v", sides)
			}
			a := sides[0].after(sides[1])
			if b := sides[1].after(a); a.claims() == b.claims() {
				t.Fatalf("%v hear of each other, and end as %v and %v", sides, a, b)
			}
		}
	})
}
