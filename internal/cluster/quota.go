package cluster

import (
	"context"
	"fmt"
	"iter"
	"unicode/utf8"
)

// Limits on client quotas.
const (
	MaxQuotas    = 10_000 // entities in one namespace
	MaxQuotaName = 512    // bytes of a user's name or a client id
)

// ErrInvalidQuota marks a change of a quota that makes no sense.
var ErrInvalidQuota = sentinel("invalid quota")

// Direction tells a quota's two rates apart.
type Direction int8

// The directions. Their values are stored.
const (
	Producing Direction = iota
	Consuming
)

func (d Direction) String() string { return [...]string{"producing", "consuming"}[d] }

// QuotaPart is a user or a client id in a QuotaEntity. The zero value leaves that
// out, and one that is Given without a Name is the default for all names.
type QuotaPart struct {
	Given bool   `json:"given,omitempty"`
	Name  string `json:"name,omitempty"`
}

func (a QuotaPart) String() string {
	if a.Given && a.Name == "" {
		return "<default>"
	}
	return a.Name
}

func (a QuotaPart) less(b QuotaPart) bool {
	if a.Given != b.Given {
		return b.Given
	}
	return a.Name < b.Name
}

// QuotaEntity says whom a quota is for.
type QuotaEntity struct {
	Namespace string    `json:"namespace"`
	User      QuotaPart `json:"user,omitzero"`
	Client    QuotaPart `json:"client,omitzero"`
}

func (a QuotaEntity) less(b QuotaEntity) bool {
	switch {
	case a.Namespace != b.Namespace:
		return a.Namespace < b.Namespace
	case a.User != b.User:
		return a.User.less(b.User)
	}
	return a.Client.less(b.Client)
}

// Quota bounds what Kafka clients send to and fetch from each node.
type Quota struct {
	QuotaEntity
	Rates [2]int64 `json:"rates"` // bytes per second, by Direction; 0 is not set
}

// Quotas yields those of a namespace.
func (p *policy) Quotas(namespace string) iter.Seq[*Quota] {
	return p.quotas.run(QuotaEntity{Namespace: namespace}, func(e QuotaEntity) bool { return e.Namespace == namespace })
}

// QuotaFor returns the most particular quota that has a rate for the direction, or
// nil. As in Kafka, the user counts before the client id.
func (p *policy) QuotaFor(namespace, user, clientID string, d Direction) *Quota {
	if p.quotas.empty() {
		return nil
	}
	for _, u := range [...]QuotaPart{{true, user}, {Given: true}, {}} {
		for _, c := range [...]QuotaPart{{true, clientID}, {Given: true}, {}} {
			if q := p.quotas.get(QuotaEntity{namespace, u, c}); q != nil && q.Rates[d] > 0 {
				return q
			}
		}
	}
	return nil
}

// AlterQuota sets the rates that it is given, of which 0 removes one.
func (c *Cluster) AlterQuota(ctx context.Context, entity QuotaEntity, rates map[Direction]int64, dryRun bool) error {
	_, err := c.change(ctx, command{AlterQuota: &alterQuota{entity, rates}}, dryRun)
	return err
}

type alterQuota struct {
	QuotaEntity
	Rates map[Direction]int64 `json:"rates"`
}

func (a *alterQuota) plan(v *View) (edit, error) {
	if !a.User.Given && !a.Client.Given {
		return edit{}, fmt.Errorf("%w: it must be for a user, a client id or both", ErrInvalidQuota)
	}
	for _, name := range []string{a.User.Name, a.Client.Name} {
		if len(name) > MaxQuotaName || !utf8.ValidString(name) {
			return edit{}, fmt.Errorf("%w: a name in it must be at most %d bytes of UTF-8", ErrInvalidQuota, MaxQuotaName)
		}
	}
	q, former := Quota{QuotaEntity: a.QuotaEntity}, v.quotas.get(a.QuotaEntity)
	for d := range q.Rates {
		if rate, given := a.Rates[Direction(d)]; given {
			q.Rates[d] = rate
		} else if former != nil {
			q.Rates[d] = former.Rates[d]
		}
	}
	if former == nil && q.Rates != [2]int64{} {
		if err := v.checkRoom(a.Namespace, quotaCount, 1); err != nil {
			return edit{}, err
		}
	}
	return edit{header: v.header, policy: policyEdit{quota: &q}}, nil
}

func (p *policy) putQuota(q *Quota) {
	p.count(q.Namespace, quotaCount, p.quotas.replace(q.QuotaEntity, q, q.Rates != [2]int64{}))
}
