package access

import (
	"cmp"
	"hash/maphash"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"caudal/internal/cluster"
)

const (
	// DefaultFailures is how many logins may fail at once from one address.
	DefaultFailures = 100
	// guessShare of those may be wrong passwords for one user.
	guessShare = 10
	// forgiveness is the time in which a spent allowance comes back.
	forgiveness = 20 * time.Second
	// remembered bounds each of the two tables.
	remembered = 20_000
)

// Failures limits the rate of failed logins on one node. A right key or token is never held up
// by it. A password is: its user's wrong ones from that address stop it, and so do the address's
// other failures, unless the user has logged in from there before.
type Failures struct {
	allowed int
	seed    maphash.Seed

	mu sync.Mutex
	// owing says when each source's failures will all be forgiven.
	owing *simplelru.LRU[source, time.Time]
	// proven is apart, so that a flood of failures cannot push its users out.
	proven *simplelru.LRU[source, struct{}]
}

// source is an address, or one account at an address.
type source struct {
	network netip.Prefix
	account uint64
}

// NewFailures takes 0 for DefaultFailures.
func NewFailures(allowed int) *Failures {
	f := &Failures{allowed: cmp.Or(allowed, DefaultFailures), seed: maphash.MakeSeed()}
	f.owing, _ = simplelru.NewLRU[source, time.Time](remembered, nil) // Only a size below 1 fails.
	f.proven, _ = simplelru.NewLRU[source, struct{}](remembered, nil)
	return f
}

// sourceAt takes a whole /64 for one address, since one machine often has that.
func sourceAt(from netip.Addr) source {
	network, _ := from.Prefix(min(from.BitLen(), 64)) // That length fits.
	return source{network: network}
}

func (f *Failures) accountAt(from netip.Addr, account cluster.CredentialKey) source {
	return source{sourceAt(from).network, maphash.Comparable(f.seed, account)}
}

// Wait is how long the address must pause before it may fail again, or 0.
func (f *Failures) Wait(from netip.Addr, now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	wait, _ := f.next(sourceAt(from), f.allowed, now)
	return wait
}

// Fail counts a failure or, if that is one too many, returns Wait.
func (f *Failures) Fail(from netip.Addr, now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	wait, until := f.next(sourceAt(from), f.allowed, now)
	if wait == 0 {
		f.owing.Add(sourceAt(from), until)
	}
	return wait
}

// WaitToGuess is how long the address must pause before it tries the account's password, or 0.
func (f *Failures) WaitToGuess(from netip.Addr, account cluster.CredentialKey, now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	own := f.accountAt(from, account)
	wait, _ := f.next(own, f.guesses(), now)
	if shared, _ := f.next(sourceAt(from), f.allowed, now); !f.proven.Contains(own) {
		wait = max(wait, shared)
	}
	return wait
}

// Guessed takes the outcome of such a try. Those that ran side by side all count, also past the limit.
func (f *Failures) Guessed(from netip.Addr, account cluster.CredentialKey, right bool, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	own := f.accountAt(from, account)
	if right {
		f.proven.Add(own, struct{}{})
		return
	}
	_, until := f.next(own, f.guesses(), now)
	f.owing.Add(own, until)
}

func (f *Failures) guesses() int { return max(f.allowed/guessShare, 1) }

// next returns what the source would owe after one more failure, and by how much that is too much.
func (f *Failures) next(s source, allowed int, now time.Time) (wait time.Duration, until time.Time) {
	if until, _ = f.owing.Get(s); until.Before(now) {
		until = now
	}
	until = until.Add(forgiveness / time.Duration(allowed))
	return max(until.Sub(now)-forgiveness, 0), until
}
