package audit

import (
	"encoding/json"
	"time"

	"golang.org/x/time/rate"

	"caudal/internal/cluster"
)

// rationShare is the part of the changes' partition that one namespace's own changes can
// take through one node at once. As much again comes back over the retention.
const rationShare = 32

// rations keep one tenant's flood of changes from pushing out the others'.
type rations map[cluster.ID]*rate.Limiter

// spend reports whether the entry is within its namespace's ration.
func (r rations) spend(e *owned, o Options, view *cluster.View) bool {
	left := r[e.owner]
	if left == nil {
		if len(r) > 2*cluster.MaxNamespaces {
			r.forgetDeleted(view)
		}
		bytes := o.Size / partitions / rationShare
		left = rate.NewLimiter(rate.Limit(float64(bytes)/o.Retention.Seconds()), int(bytes))
		r[e.owner] = left
	}
	return left.AllowN(time.Now(), e.size())
}

func (r rations) forgetDeleted(view *cluster.View) {
	for id := range r {
		if !view.Has(id) {
			delete(r, id)
		}
	}
}

// size is about what the entry takes in the log.
func (e *Entry) size() int {
	const framing = 96
	value, _ := json.Marshal(e) // Escapes can make text six times as long.
	return framing + len(value)
}
