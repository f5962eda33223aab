package broker

import (
	"cmp"
	"context"
	"net/netip"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// Operator is what the holder of the operator's key may do. It sees no events but in a backup.
// Package cluster documents the methods.
type Operator struct {
	broker *Broker
	// subject is empty for the operator's key. For a token it is access.OperatorSubject, a colon and the token's subject.
	subject string
	host    netip.Addr
}

// Subject is the operator as the audit log names it.
func (o *Operator) Subject() string { return cmp.Or(o.subject, access.OperatorSubject) }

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
	if err == nil {
		o.audit("leadership rebalanced", "unpin", unpin)
	}
	return err
}

// Recover goes on without majorities that are lost.
func (o *Operator) Recover(ctx context.Context, r cluster.Recovery) (cluster.Recovered, error) {
	recovered, err := o.broker.cluster.Recover(ctx, r)
	if err == nil && !r.DryRun {
		o.audit("cluster recovered", "removed", recovered.Removed, "partitions", len(recovered.Partitions))
	}
	return recovered, err
}

// RenewKey replaces one of the operator's own keys.
func (o *Operator) RenewKey(ctx context.Context, slot cluster.KeySlot) (*cluster.Rule, error) {
	rule, err := o.broker.cluster.RenewKey(ctx, cluster.OperatorRule, slot)
	if err == nil {
		o.audit("operator's key renewed", "primary", slot == cluster.PrimaryKey)
	}
	return rule, err
}

func (o *Operator) audit(what string, details ...any) { o.auditIn("", what, details...) }

func (o *Operator) auditIn(namespace, what string, details ...any) {
	o.broker.Audit(AuditChange, namespace, o.Subject(), addressText(o.host), what, details...)
}
