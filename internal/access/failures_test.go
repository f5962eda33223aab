package access_test

import (
	"net/netip"
	"testing"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

func TestFailuresStayWithinTheirRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, at, counted := access.NewFailures(10), now, 0
		for i, gap := range rapid.SliceOfN(rapid.IntRange(0, 1500), 10, 200).Draw(t, "gaps") {
			at = at.Add(time.Duration(gap) * time.Millisecond)
			from := netip.AddrFrom16([16]byte{0: 0x20, 15: byte(i)}) // one /64
			wait := f.Fail(from, at)
			if wait == 0 {
				counted++
			}
			if i < 10 && wait > 0 || f.Wait(from, at.Add(wait)) > 0 && wait > 0 {
				t.Fatalf("failure %d must wait %s", i, wait)
			}
		}
		if most := 10 + int(at.Sub(now)/(2*time.Second)); counted > most {
			t.Fatalf("%d failures passed, where %d may", counted, most)
		}
	})
}

func TestWrongPasswordsHoldUpNoMoreThanTheyMust(t *testing.T) {
	f, office, home := access.NewFailures(0), netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	expect := func(from netip.Addr, user string, waits bool) {
		t.Helper()
		if wait := f.WaitToGuess(from, cluster.CredentialKey{User: user}, now); wait > 0 != waits {
			t.Errorf("%s at %s waits %s", user, from, wait)
		}
	}
	f.Guessed(office, cluster.CredentialKey{User: "regular"}, true, now)
	for range 10 {
		expect(office, "victim", false)
		f.Guessed(office, cluster.CredentialKey{User: "victim"}, false, now)
	}
	expect(office, "victim", true)
	expect(home, "victim", false)
	expect(office, "newcomer", false)
	for range access.DefaultFailures {
		f.Fail(office, now)
	}
	expect(office, "newcomer", true)
	expect(office, "regular", false)
}
