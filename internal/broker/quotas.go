package broker

import (
	"context"
	"slices"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/quota"
)

// quotaAccount is what the clients that share a quota have in common, but for the client id.
type quotaAccount struct {
	entity    cluster.QuotaEntity
	user      string // empty if the quota is for a client id alone
	direction cluster.Direction
}

type quotas = quota.Buckets[quotaAccount]

// quotaUser is a user's name, ANONYMOUS, or Rule:NAME.
func (s *Session) quotaUser() string {
	return strings.TrimPrefix(s.principal.Subject(), cluster.UserPrefix)
}

func (s *Session) quota(d cluster.Direction, clientID string) *cluster.Quota {
	return s.broker.cluster.View().QuotaFor(s.Namespace(), s.quotaUser(), clientID, d)
}

// Rate is the bytes per second that a client of this session may move, or 0 for no limit.
func (s *Session) Rate(d cluster.Direction, clientID string) int64 {
	if q := s.quota(d, clientID); q != nil {
		return q.Rates[d]
	}
	return 0
}

// Allowance is the most that such a client should take at once, or 0 for no limit.
func (s *Session) Allowance(d cluster.Direction, clientID string) int {
	return quota.Saved(s.Rate(d, clientID))
}

// Charge counts bytes against the client's quota on this node, and returns how long
// the client must pause. A default quota is for each name apart.
func (s *Session) Charge(d cluster.Direction, clientID string, bytes int) time.Duration {
	q := s.quota(d, clientID)
	if q == nil {
		return 0
	}
	account := quotaAccount{entity: q.QuotaEntity, direction: d}
	if q.User.Given {
		account.user = s.quotaUser()
	}
	if !q.Client.Given {
		clientID = ""
	}
	return s.broker.quotas.Charge(time.Now(), account, clientID, q.Rates[d], bytes)
}

// Quotas returns those of the namespace.
func (s *Session) Quotas() ([]*cluster.Quota, error) {
	view, err := s.viewFor(access.DescribeQuotas, "")
	if err != nil {
		return nil, err
	}
	return slices.Collect(view.Quotas(s.Namespace())), nil
}

// QuotaChange sets the rates that it has, of which 0 removes one.
type QuotaChange struct {
	User, Client cluster.QuotaPart
	Rates        map[cluster.Direction]int64
	// DryRun checks everything and changes nothing.
	DryRun bool
}

// AlterQuota makes all of the change or none.
func (s *Session) AlterQuota(ctx context.Context, c QuotaChange) error {
	if err := s.authorize(access.AlterClusterSettings, ""); err != nil {
		return err
	}
	err := s.broker.cluster.AlterQuota(ctx, cluster.QuotaEntity{Namespace: s.Namespace(), User: c.User, Client: c.Client}, c.Rates, c.DryRun)
	if err == nil && !c.DryRun {
		details := []any{"user", c.User.String(), "client", c.Client.String()}
		for _, d := range []cluster.Direction{cluster.Producing, cluster.Consuming} {
			if rate, given := c.Rates[d]; given {
				details = append(details, d.String(), rate)
			}
		}
		s.audit("quota changed", details...)
	}
	return err
}
