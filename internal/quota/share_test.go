package quota

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/cluster"
)

var epoch = time.Unix(1_000_000, 0)

// sender sends a message whenever it may, but no sooner than every so often.
type sender struct {
	node    int
	message Amount
	every   time.Duration
	queues  bool

	turn    Turn
	next    time.Time
	sent    Amount
	refused int
}

// simulate runs senders on three nodes that exchange their demand. It counts the last of 80 s.
func simulate(units int, senders ...*sender) {
	const tick, round, warmUp = 10 * time.Millisecond, 200 * time.Millisecond, 20 * time.Second
	var shares [3]Share
	demands, whole := make([]Amount, len(shares)), Worth(units)[cluster.Producing]
	for i := range shares {
		shares[i].SetWhole(epoch, whole)
	}
	for elapsed := time.Duration(0); elapsed < warmUp+time.Minute; elapsed += tick {
		now := epoch.Add(elapsed)
		for i := range shares {
			if (elapsed+time.Duration(i)*50*time.Millisecond)%round == 0 {
				demands[i], _ = shares[i].Report(now)
				shares[i].SetPart(now, Divide(whole, demands[i], slices.Delete(slices.Clone(demands), i, i+1)))
			}
		}
		for _, s := range senders {
			share := &shares[s.node]
			switch {
			case now.Before(s.next), s.queues && share.Wait(now, &s.turn) > 0:
				continue
			case s.queues:
				share.Charge(now, s.message, &s.turn)
			case share.Refusal(now) > 0:
				s.refused, s.next = s.refused+1, now.Add(100*time.Millisecond)
				continue
			default:
				share.Charge(now, s.message, nil)
			}
			if s.next = now.Add(s.every); elapsed >= warmUp {
				s.sent = s.sent.plus(s.message)
			}
		}
	}
}

func TestGreedySendersTogetherGetTheRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		senders := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *sender {
			return &sender{
				node: rapid.IntRange(0, 2).Draw(t, "node"), queues: rapid.Bool().Draw(t, "queues"),
				message: Amount{Bytes: float64(rapid.IntRange(30_000, 500_000).Draw(t, "bytes")), Events: 1},
			}
		}), 1, 6).Draw(t, "senders")
		simulate(2, senders...)
		var sum Amount
		for i, s := range senders {
			if sum = sum.plus(s.sent); s.sent.Bytes == 0 && s.queues {
				t.Fatalf("sender %d never had its turn", i)
			}
		}
		if rate := sum.Bytes / 60; math.Abs(rate/2e6-1) > 0.04 {
			t.Fatalf("they sent %.0f bytes a second", rate)
		}
	})
}

func TestSmallEventsMeetTheirOwnLimit(t *testing.T) {
	s := &sender{message: Amount{Bytes: 1000, Events: 100}, queues: true}
	if simulate(3, s); math.Abs(s.sent.Events/60-3000) > 30 {
		t.Errorf("it sent %.0f events a second", s.sent.Events/60)
	}
}

func TestSendersWithinTheRateAreNeverRefused(t *testing.T) {
	for name, senders := range map[string][]*sender{
		"95% at one node, in bursts": {{message: Amount{Bytes: 950_000, Events: 1}, every: time.Second}},
		"90% spread unevenly": {
			{message: Amount{Bytes: 7000, Events: 1}, every: 10 * time.Millisecond},
			{node: 2, message: Amount{Bytes: 100_000, Events: 1}, every: 500 * time.Millisecond},
		},
		"a tenth, beside floods at other nodes": {
			{message: Amount{Bytes: 1000, Events: 1}, every: 10 * time.Millisecond},
			{node: 1, message: Amount{Bytes: 1e6, Events: 1}, queues: true}, {node: 2, message: Amount{Bytes: 1e6, Events: 1}, queues: true},
		},
	} {
		if simulate(1, senders...); slices.ContainsFunc(senders, func(s *sender) bool { return s.refused > 0 }) {
			t.Errorf("%s: a sender was refused", name)
		}
	}
}

func TestAQueueDoesNotStarveThoseWhoAreRefused(t *testing.T) {
	small, large := &sender{message: Amount{Bytes: 10_000, Events: 1}}, Amount{Bytes: 1e6, Events: 1}
	simulate(1, small, &sender{message: large, queues: true}, &sender{message: large, queues: true}, &sender{message: large, queues: true})
	if rate := small.sent.Bytes / 60; rate < 50_000 || rate > 550_000 {
		t.Errorf("it sent %.0f bytes a second", rate)
	}
}

func TestATurnFollowsChangesOfTheRate(t *testing.T) {
	var share Share
	var turn, newcomer Turn
	share.SetWhole(epoch, Worth(1)[cluster.Producing])
	share.Charge(epoch, Amount{Bytes: 11e6}, &turn)
	for _, step := range []struct {
		units int
		want  time.Duration
	}{{1, 10 * time.Second}, {5, 2 * time.Second}, {0, 0}, {1, 0}} {
		share.SetWhole(epoch, Worth(step.units)[cluster.Producing])
		if own, others := share.Wait(epoch, &turn), share.Wait(epoch, &newcomer); own != step.want || others != step.want {
			t.Errorf("with %d units the waits are %v and %v, want %v", step.units, own, others, step.want)
		}
	}
}

func TestPartsAddUpToTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		demands, sum := rapid.SliceOfN(rapid.IntRange(0, 1500), 1, 7).Draw(t, "demands"), 0.0
		for i, own := range demands {
			var others []Amount
			for _, other := range slices.Delete(slices.Clone(demands), i, i+1) {
				others = append(others, Amount{Bytes: float64(other)})
			}
			part := Divide(Amount{Bytes: 1000}, Amount{Bytes: float64(own)}, others).Bytes
			if sum += part; part < min(float64(own), 1000/float64(len(demands)))-1e-6 {
				t.Fatalf("a demand of %d gets %f", own, part)
			}
		}
		if math.Abs(sum-1000) > 1e-6 {
			t.Fatalf("the parts add up to %f", sum)
		}
	})
}
