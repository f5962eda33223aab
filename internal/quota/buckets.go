// Package quota measures traffic against rates, and says how long a client that has
// gone over must pause. Buckets are Kafka's client quotas. A Share is a node's part of
// a namespace's throughput units. Nothing here waits, or has a clock of its own.
package quota

import (
	"hash/maphash"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Burst is how much of its rate an idle account saves up.
	Burst = time.Second
	// MaxBuckets is the number of buckets past which new members of an account share one.
	MaxBuckets = 20_000
	// sweepPause keeps a flood of new names from paying for a sweep each.
	sweepPause = time.Second
)

// Buckets holds a token bucket for each member of each account. The number of
// accounts is the caller's to bound, while members may be whatever clients call
// themselves. The zero value is ready, and safe for concurrent use.
type Buckets[Account comparable] struct {
	mu      sync.Mutex
	buckets map[bucketKey[Account]]*rate.Limiter
	swept   time.Time
}

type bucketKey[Account comparable] struct {
	account Account
	member  uint64 // a hash, so that a long name costs no more
}

var memberSeed = maphash.MakeSeed()

// Charge takes n from a bucket that gains perSecond, and returns how long it will be in debt.
func (b *Buckets[Account]) Charge(now time.Time, account Account, member string, perSecond int64, n int) time.Duration {
	key, burst := bucketKey[Account]{account, maphash.String(memberSeed, member)}, Saved(perSecond)
	b.mu.Lock()
	defer b.mu.Unlock()
	bucket := b.buckets[key]
	if bucket == nil && !b.makeRoom(now) {
		key.member = 0
		bucket = b.buckets[key]
	}
	if bucket == nil {
		bucket = rate.NewLimiter(rate.Limit(perSecond), burst)
		b.buckets[key] = bucket
	} else if bucket.Limit() != rate.Limit(perSecond) {
		bucket.SetLimitAt(now, rate.Limit(perSecond))
		bucket.SetBurstAt(now, burst)
	}
	if n > burst {
		// A limiter lends no more than its burst, and these bytes have already travelled.
		bucket.SetBurstAt(now, n)
		defer bucket.SetBurstAt(now, burst)
	}
	return bucket.ReserveN(now, n).DelayFrom(now)
}

// Saved is what an idle bucket holds at that rate.
func Saved(perSecond int64) int {
	const most = 1 << 30
	return int(min(float64(perSecond)*Burst.Seconds(), most))
}

// makeRoom drops the buckets that are full, since a new one is no different.
func (b *Buckets[Account]) makeRoom(now time.Time) bool {
	if b.buckets == nil {
		b.buckets = map[bucketKey[Account]]*rate.Limiter{}
	}
	if len(b.buckets) >= MaxBuckets && now.Sub(b.swept) >= sweepPause {
		b.swept = now
		for key, bucket := range b.buckets {
			if bucket.TokensAt(now) >= float64(bucket.Burst()) {
				delete(b.buckets, key)
			}
		}
	}
	return len(b.buckets) < MaxBuckets
}
