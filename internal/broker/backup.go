package broker

import (
	"context"

	"caudal/internal/cluster"
)

// Cut gives all that the cluster holds, for a backup.
func (o *Operator) Cut(ctx context.Context) (*cluster.Cut, error) {
	cut, err := o.broker.cluster.Cut(ctx)
	if err == nil {
		o.audit("backup begun")
	}
	return cut, err
}
