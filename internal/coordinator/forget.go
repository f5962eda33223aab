package coordinator

import (
	"context"

	"caudal/internal/cluster"
)

// Forget has a shard drop what it keeps under the name of a deleted namespace, in as
// many steps as that takes. It does nothing while the name is in use, since a late
// call must spare the next namespace of that name.
func Forget[M Machine](ctx context.Context, c *cluster.Cluster, s *Shard[M], namespace string, drop func(M, *Step, string) (done bool)) error {
	if err := c.Sync(ctx); err != nil {
		return unavailable(err)
	}
	for {
		done, err := Do(ctx, s, func(m M, step *Step) (bool, error) {
			return c.View().Namespace(namespace) != nil || drop(m, step, namespace), nil
		})
		if done || err != nil {
			return err
		}
	}
}
