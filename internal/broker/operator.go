package broker

import (
	"context"

	"caudal/internal/cluster"
)

// Operator is what the holder of the operator's key may do. It sees no events.
// Package cluster documents the methods.
type Operator struct{ broker *Broker }

// Status describes the cluster.
func (o *Operator) Status(ctx context.Context) cluster.Status { return o.broker.cluster.Status(ctx) }

// Decommission starts or cancels the removal of a node.
func (o *Operator) Decommission(ctx context.Context, d cluster.Decommission, dryRun bool) error {
	err := o.broker.cluster.Decommission(ctx, d, dryRun)
	if err == nil && !dryRun {
		o.audit("decommission changed", "node", d.Node, "leaving", !d.Cancel)
	}
	return err
}

// Rebalance returns leadership to the preferred copies.
func (o *Operator) Rebalance(ctx context.Context, unpin bool) error {
	err := o.broker.cluster.Rebalance(ctx, unpin)
	if err == nil && unpin {
		o.audit("partitions unpinned")
	}
	return err
}

// Recover goes on without majorities that are lost.
func (o *Operator) Recover(ctx context.Context, r cluster.Recovery) (cluster.Recovered, error) {
	return o.broker.cluster.Recover(ctx, r)
}

// RenewKey replaces one of the operator's own keys.
func (o *Operator) RenewKey(ctx context.Context, slot cluster.KeySlot) (*cluster.Rule, error) {
	rule, err := o.broker.cluster.RenewKey(ctx, cluster.OperatorRule, slot)
	if err == nil {
		o.audit("operator's key renewed", "primary", slot == cluster.PrimaryKey)
	}
	return rule, err
}

func (o *Operator) audit(what string, details ...any) {
	o.broker.logger.Info(what, append(details, "by", cluster.OperatorRule.Name)...)
}
