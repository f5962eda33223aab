package broker

import (
	"context"
	"errors"
	"time"

	"caudal/internal/cluster"
)

const (
	// spellGap is the quiet that ends a spell of throttling.
	spellGap      = 10 * time.Second
	resizeTimeout = 5 * time.Second
	unitsSubject  = "Service:units"
)

var errResized = errors.New("the units were changed meanwhile")

// auditSpells records when throttling begins and ends on this node, and reports whether it goes on.
func (b *Broker) auditSpells(now time.Time, t *tenant, n *cluster.Namespace) (lasting bool) {
	for d := range t.spells {
		s := &t.spells[d]
		audit := func(what string, details ...any) {
			details = append(details, "direction", cluster.Direction(d).String(), "units", n.Units.Capacity, "node", b.NodeID())
			b.Audit(AuditThrottle, n.Name, unitsSubject, "", what, details...)
		}
		switch more := s.throttled.Swap(0); {
		case more > 0 && s.requests == 0:
			s.began = now
			audit("throttling began")
			fallthrough
		case more > 0:
			s.last, s.requests = now, s.requests+more
		case s.requests > 0 && now.Sub(s.last) >= spellGap:
			audit("throttling ended", "requests", s.requests, "lasted", s.last.Sub(s.began).Round(time.Second).String())
			s.requests = 0
		}
		lasting = lasting || s.requests > 0
	}
	return lasting
}

// resize gives way to any other change of the units. The next window decides again after a failure.
func (b *Broker) resize(ctx context.Context, seen *cluster.Namespace, capacity int) {
	ctx, cancel := context.WithTimeout(ctx, resizeTimeout)
	defer cancel()
	_, err := b.cluster.UpdateNamespace(ctx, seen.Name, func(n *cluster.Namespace) error {
		if n.ID != seen.ID || n.Units != seen.Units || n.SKU != seen.SKU {
			return errResized
		}
		n.Units.Capacity = capacity
		return nil
	})
	if err != nil {
		b.logger.Debug("cannot change a namespace's units", "namespace", seen.Name, "error", err)
		return
	}
	what := "units inflated"
	if capacity < seen.Units.Capacity {
		what = "units deflated"
	}
	b.Audit(AuditChange, seen.Name, unitsSubject, "", what, "former", seen.Units.Capacity, "units", capacity)
}
