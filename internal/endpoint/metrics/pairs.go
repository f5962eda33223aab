package metrics

import (
	"context"
	"time"

	"caudal/internal/service/monitor"
)

var (
	pairPrimary    = &series{"caudal_pair_primary", "1 if the namespace is the primary of its pair. The label role says what it is."}
	pairTerm       = &series{"caudal_pair_term", "Term of the pair, which rises with each failover."}
	pairFailing    = &series{"caudal_pair_failing", "1 if the latest exchange with the other side has failed."}
	pairContactAge = &series{"caudal_pair_contact_age_seconds", "Time since the other side was last known to answer, up to 10 s too long."}
)

// addPairs gives what is the same on every node.
func (h *Handler) addPairs(ctx context.Context, p *page, scope monitor.Scope) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for n := range h.Gate.Broker.Cluster().View().Paired() {
		if scope.Namespace != "" && scope.Namespace != n.Name {
			continue
		}
		l := unlabelled.with("namespace", n.Name).with("alias", n.Pair.Alias)
		set(p, pairPrimary, l.with("role", string(n.Pair.Role)), oneIf(!n.Pair.Passive()))
		set(p, pairTerm, l, int64(n.Pair.Term))
		progress, err := h.Pairs.Progress(ctx, n)
		set(p, pairFailing, l, oneIf(err != nil || progress.Problem != ""))
		if !progress.LastContact.IsZero() {
			set(p, pairContactAge, l, time.Since(progress.LastContact).Seconds())
		}
	}
}
