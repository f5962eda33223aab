package arm

import (
	"errors"
	"fmt"
	"net/http"

	"caudal/internal/cluster"
	"caudal/internal/service/pair"
)

// A disasterRecoveryConfig is a pair, named by its alias. None is created here,
// since a resource id cannot name a namespace in another cluster.

type aliasProperties struct {
	ProvisioningState string `json:"provisioningState"`
	PartnerNamespace  string `json:"partnerNamespace"`
	Role              string `json:"role"`
	Pending           int64  `json:"pendingReplicationOperationsCount"`
}

func (c *call) showAlias(s pair.Status) resource[aliasProperties] {
	p := aliasProperties{ProvisioningState: "Succeeded", PartnerNamespace: s.Partner.Namespace, Role: "Secondary"}
	switch s.Role {
	case cluster.Draining, cluster.Promoting, cluster.Leaving:
		p.ProvisioningState = "Accepted"
	case cluster.Deposed:
		p.ProvisioningState = "Failed"
	}
	if s.Role.Serves() {
		if p.Role = "Primary"; s.Partner.Role != cluster.Secondary {
			p.Role = "PrimaryNotReplicating"
		}
	}
	if s.Lag != nil {
		p.Pending = s.Lag.Events
	}
	return wrap(c.namespace, p, "disasterRecoveryConfigs", s.Alias)
}

func (c *call) listAliases() (any, error) {
	status, err := c.Pairs.Describe(c.Context(), c.session)
	if errors.Is(err, cluster.ErrMissing) {
		return page(c, nil, c.showAlias)
	} else if err != nil {
		return nil, err
	}
	return page(c, []pair.Status{status}, c.showAlias)
}

func (c *call) getAlias() (any, error) {
	status, err := c.Pairs.Describe(c.Context(), c.session)
	if err == nil {
		err = c.checkAlias()
	}
	return c.showAlias(status), err
}

func (c *call) checkAlias() error {
	if alias := c.PathValue("alias"); c.namespace.Pair == nil || c.namespace.Pair.Alias != cluster.PlainHost(alias) {
		return fmt.Errorf("%w: the namespace has no alias %.300q", cluster.ErrMissing, alias)
	}
	return nil
}

// operated lets the operator into the namespace of the path, if that has the alias, before it calls h.
func operated(h handler) handler {
	return func(c *call) (any, error) {
		operator, err := c.Gate.Operator(c.Request)
		if err == nil {
			err = c.enter(operator.In(c.PathValue("namespace")))
		}
		if err == nil {
			err = c.checkAlias()
		}
		if err != nil {
			return nil, err
		}
		return h(c)
	}
}

// failOver is a planned one, since the request has no way to accept a loss. It ends within the time for an answer.
func (c *call) failOver() (any, error) {
	_, err := c.Pairs.FailOver(c.Context(), c.session, pair.Failover{MaxPauseMs: 10_000})
	return http.StatusOK, err
}

func (c *call) breakPairing() (any, error) {
	_, err := c.Pairs.Break(c.Context(), c.session, false)
	return http.StatusOK, err
}
