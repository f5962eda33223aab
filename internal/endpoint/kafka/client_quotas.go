package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// DescribeClientQuotas and AlterClientQuotas 0 and 1 (KIP-546).

const (
	userEntity   = "user"
	clientEntity = "client-id"
	ipEntity     = "ip"
)

var (
	quotaKeys = [...]string{cluster.Producing: "producer_byte_rate", cluster.Consuming: "consumer_byte_rate"}

	errEntityType = errors.New("the entity types are user, client-id and ip")
)

func describeClientQuotas(_ context.Context, c *client, req *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClientQuotasResponse()
	quotas, err := c.session.Quotas()
	if err == nil {
		err = checkQuotaFilter(req.Components)
	}
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = errorCode(err), errorMessage(err)
		return resp
	}
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{} // null is for errors
	for _, q := range quotas {
		if entry := quotaEntry(q); matchesQuotaFilter(entry.Entity, req) {
			resp.Entries = append(resp.Entries, entry)
		}
	}
	return resp
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	first := firstTimes[string]()
	for _, c := range components {
		switch {
		case c.EntityType == "" || !first(c.EntityType):
			return fmt.Errorf("%w: each part of the filter needs an entity type of its own", errNonsense)
		case c.EntityType != userEntity && c.EntityType != clientEntity && c.EntityType != ipEntity:
			return errEntityType
		case c.EntityType == ipEntity && len(components) > 1:
			return fmt.Errorf("%w: a filter for ip can have no other part", errNonsense)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny, (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return fmt.Errorf("%w: a filter matches an exact name, the default or any, and has a name only for the first", errNonsense)
		}
	}
	return nil
}

func quotaEntry(q *cluster.Quota) (entry kmsg.DescribeClientQuotasResponseEntry) {
	add := func(kind string, part cluster.QuotaPart) {
		if part.Given {
			entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind, Name: nullIfEmpty(part.Name)})
		}
	}
	add(userEntity, q.User)
	add(clientEntity, q.Client)
	for d, rate := range q.Rates {
		if rate > 0 {
			entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: quotaKeys[d], Value: float64(rate)})
		}
	}
	return entry
}

func matchesQuotaFilter(entity []kmsg.DescribeClientQuotasResponseEntryEntity, req *kmsg.DescribeClientQuotasRequest) bool {
	for _, c := range req.Components {
		if !slices.ContainsFunc(entity, func(part kmsg.DescribeClientQuotasResponseEntryEntity) bool {
			sameName := (part.Name == nil) == (c.Match == nil) && emptyIfNull(part.Name) == emptyIfNull(c.Match)
			return part.Type == c.EntityType && (sameName || c.MatchType == kmsg.QuotasMatchTypeAny)
		}) {
			return false
		}
	}
	return !req.Strict || len(entity) == len(req.Components)
}

func alterClientQuotas(ctx context.Context, c *client, req *kmsg.AlterClientQuotasRequest) kmsg.Response {
	type entity struct{ user, client cluster.QuotaPart }
	count := map[entity]int{}
	for _, e := range req.Entries {
		if change, err := quotaChangeOf(e); err == nil {
			count[entity{change.User, change.Client}]++
		}
	}
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	resp.Entries = changeEach(ctx, req.Entries, func(ctx context.Context, e kmsg.AlterClientQuotasRequestEntry) kmsg.AlterClientQuotasResponseEntry {
		change, err := quotaChangeOf(e)
		if change.DryRun = req.ValidateOnly; count[entity{change.User, change.Client}] > 1 {
			err = errNamedTwice
		} else if err == nil {
			err = c.session.AlterQuota(ctx, change)
		}
		answer := kmsg.AlterClientQuotasResponseEntry{ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}
		for _, part := range e.Entity {
			answer.Entity = append(answer.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
		}
		return answer
	})
	return resp
}

func quotaChangeOf(e kmsg.AlterClientQuotasRequestEntry) (broker.QuotaChange, error) {
	change := broker.QuotaChange{Rates: map[cluster.Direction]int64{}}
	parts := map[string]*cluster.QuotaPart{userEntity: &change.User, clientEntity: &change.Client}
	for _, given := range e.Entity {
		switch part := parts[given.Type]; {
		case part == nil:
			return broker.QuotaChange{}, fmt.Errorf("%w: Caudal has quotas for user and client-id, and none for %.64q", cluster.ErrInvalidQuota, given.Type)
		case part.Given || given.Name != nil && *given.Name == "":
			return broker.QuotaChange{}, fmt.Errorf("%w: it must name its %s once, and not as empty", cluster.ErrInvalidQuota, given.Type)
		default:
			*part = cluster.QuotaPart{Given: true, Name: emptyIfNull(given.Name)}
		}
	}
	first := firstTimes[string]()
	for _, op := range e.Ops {
		switch d := cluster.Direction(slices.Index(quotaKeys[:], op.Key)); {
		case !first(op.Key):
			return change, fmt.Errorf("%w: it changes %.64q more than once", cluster.ErrInvalidQuota, op.Key)
		case d < 0 && op.Remove: // it is not set
		case d < 0:
			return change, fmt.Errorf("%w: Caudal enforces %s and %s, and not %.64q", cluster.ErrInvalidQuota, quotaKeys[0], quotaKeys[1], op.Key)
		case op.Remove:
			change.Rates[d] = 0
		case op.Value < 1 || op.Value > math.MaxInt64 || op.Value != math.Trunc(op.Value):
			return change, fmt.Errorf("%w: %s must be a whole number from 1, not %v", cluster.ErrInvalidQuota, op.Key, op.Value)
		case op.Value == math.MaxInt64: // as a float, that is one too many
			change.Rates[d] = math.MaxInt64
		default:
			change.Rates[d] = int64(op.Value)
		}
	}
	return change, nil
}
